package couchbase

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/couchbase/gocb/v2"
	"github.com/couchbase/gocbcore/v10"
)

// A history is a vBucket and the UUID by which Couchbase identifies its sequence of writes. A crash or failover gives the vBucket a new
// UUID, and keeps the old ones in its failover log. A flush creates the vBucket again, without the old UUIDs.
//
// A user who has roles on just a collection can learn a UUID only from a write or from a stored document.
type history struct {
	VBucket uint16 `json:"vBucket"`
	UUID    uint64 `json:"uuid"`
}

// errForgotten means that a vBucket's failover log does not have the history's UUID.
var errForgotten = errors.New("the vBucket was made anew")

// observe asks the server for the current state of a history's vBucket. It returns errForgotten if the UUID is unknown there.
func (c *collection) observe(ctx context.Context, h history) (state *gocbcore.ObserveVbResult, err error) {
	err = c.link.read(ctx, func(ctx context.Context, s *session) (err error) {
		state, err = call(ctx, func(done func(*gocbcore.ObserveVbResult, error)) (gocbcore.PendingOp, error) {
			return s.agent.ObserveVb(gocbcore.ObserveVbOptions{VbID: h.VBucket, VbUUID: gocbcore.VbUUID(h.UUID), Deadline: s.readDeadline()}, done)
		})
		return err
	})
	if errors.Is(err, gocb.ErrDocumentNotFound) || errors.Is(err, gocbcore.ErrInvalidVBucket) {
		return nil, errForgotten
	}
	return state, c.explain(ctx, reading, err)
}

// histories holds what this process has seen of each vBucket. met has the latest history.
type histories struct {
	mu    sync.Mutex
	count uint64
	met   map[uint16]sighting
	// firsts holds, for each vBucket, when each of its last few histories was first seen.
	firsts map[uint16][]firstSighting
}

const keptFirsts = 4

type firstSighting struct {
	history
	at time.Time
}

type sighting struct {
	history
	// order is higher for a later sighting.
	order uint64
}

func (h *histories) note(met history) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.met == nil {
		h.met = map[uint16]sighting{}
		h.firsts = map[uint16][]firstSighting{}
	}
	if firsts := h.firsts[met.VBucket]; !slices.ContainsFunc(firsts, func(f firstSighting) bool { return f.history == met }) {
		h.firsts[met.VBucket] = append(firsts[max(len(firsts)+1-keptFirsts, 0):], firstSighting{met, time.Now()})
	}
	h.count++
	h.met[met.VBucket] = sighting{met, h.count}
}

// latestOn gives the last sighting of a vBucket that is active on the node.
func (h *histories) latestOn(node int, in layout) (latest sighting, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, met := range h.met {
		if in.nodeOf(met.VBucket) == node && met.order > latest.order {
			latest = met
		}
	}
	return latest, latest.order > 0
}

// firstOn gives the earliest history of the node's vBuckets that was not seen before a time.
func (h *histories) firstOn(node int, in layout, since time.Time) (_ history, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var earliest firstSighting
	for vBucket, firsts := range h.firsts {
		for _, first := range firsts {
			if in.nodeOf(vBucket) == node && !first.at.Before(since) && (!ok || first.at.Before(earliest.at)) {
				earliest, ok = first, true
			}
		}
	}
	return earliest.history, ok
}

// forgetUpTo drops a sighting that is out of date, and all earlier sightings on the same node.
func (h *histories) forgetUpTo(stale sighting, in layout) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.met, func(vBucket uint16, met sighting) bool {
		return met.order <= stale.order && in.nodeOf(vBucket) == in.nodeOf(stale.VBucket)
	})
}

func (h *histories) all() []history {
	h.mu.Lock()
	defer h.mu.Unlock()
	var all []history
	for _, met := range h.met {
		all = append(all, met.history)
	}
	return all
}
