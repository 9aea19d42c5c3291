package couchbase

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/couchbase/gocb/v2"
	"github.com/couchbase/gocbcore/v10"
	"github.com/rootstream/rootstream/streams"
)

// The attempts at one fetch, with doubling pauses between them, wait out a
// reconnect or the move of a vBucket.
const (
	scanAttempts = 8
	firstPause   = 25 * time.Millisecond
)

var errNodeAway = errors.New("a data node is not connected")

// A scanner lists ids by range scan, one vBucket at a time. gocb's own Scan
// fails as a whole when the server expires one vBucket's scan, and cannot resume.
//
// It has a client to itself. gocbcore v10.8.1 panics, with its locks held, if a
// scan goes on while any node is disconnected, and that client never works again.
type scanner struct {
	*collection
	client *session
}

// A span is a range of ids in one vBucket, both ends included.
type span struct {
	collectionID uint32
	vBucket      uint16
	start, end   string
}

func (c *collection) scanIDs(ctx context.Context, collectionID uint32, prefix string, found func(id string) error) error {
	topology, err := c.agent.ConfigSnapshot()
	if err != nil {
		return c.explain(ctx, reading, err)
	}
	vBuckets, err := topology.NumVbuckets()
	if err != nil {
		return c.explain(ctx, reading, err)
	}
	// No UTF-8 text holds the byte 0xff, so it sorts after all that can follow the prefix.
	end := prefix + "\xff"
	if len(prefix) == c.idLimit() {
		end = prefix
	}
	s := &scanner{collection: c}
	defer func() {
		if s.client != nil {
			s.client.cluster.Close(nil)
		}
	}()
	for vBucket := range vBuckets {
		if err := s.scan(ctx, span{collectionID, uint16(vBucket), cmp.Or(prefix, "\x00"), end}, found); err != nil {
			return err
		}
	}
	return nil
}

// scan goes on from the last id after each fetch and each failure.
func (s *scanner) scan(ctx context.Context, left span, found func(id string) error) (err error) {
	var last string
	for failures := 0; ; {
		if s.client == nil {
			if s.client, err = dial(ctx, s.settings); err != nil {
				return err
			}
		}
		ids, more, err := s.fetch(ctx, left)
		if err != nil {
			if failures++; failures == scanAttempts || errors.Is(err, gocb.ErrAuthenticationFailure) || errors.Is(err, gocb.ErrTimeout) {
				return s.explain(ctx, reading, err)
			}
			if err := streams.Sleep(ctx, firstPause<<failures); err != nil {
				return err
			}
			continue
		}
		for _, id := range ids {
			if id == last {
				continue
			}
			if err := found(id); err != nil {
				return err
			}
			last, left.start, failures = id, id, 0
		}
		if !more {
			return nil
		}
	}
}

// fetch gives the first ids of the span in order, from a scan that it then ends.
func (s *scanner) fetch(ctx context.Context, of span) (ids []string, more bool, err error) {
	deadline := time.Now().Add(requestTimeout)
	scan, err := call(ctx, func(done func(gocbcore.RangeScanCreateResult, error)) (gocbcore.PendingOp, error) {
		return s.client.agent.RangeScanCreate(of.vBucket, gocbcore.RangeScanCreateOptions{
			Deadline: deadline, CollectionID: of.collectionID, KeysOnly: true,
			Range: &gocbcore.RangeScanCreateRangeScanConfig{Start: []byte(of.start), End: []byte(of.end)},
		}, done)
	})
	if errors.Is(err, gocb.ErrDocumentNotFound) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	// Items arrive on the client's own goroutine, also after the request has timed out.
	items := make(chan string, fetchSize)
	collect := func(batch []gocbcore.RangeScanItem) {
		for _, item := range batch[:min(len(batch), cap(items)-len(items))] {
			items <- string(item.Key)
		}
	}
	end, err := call(ctx, func(done func(*gocbcore.RangeScanContinueResult, error)) (gocbcore.PendingOp, error) {
		return s.guarded(func() (gocbcore.PendingOp, error) {
			return scan.RangeScanContinue(gocbcore.RangeScanContinueOptions{Deadline: deadline, MaxCount: fetchSize}, collect, done)
		})
	})
	if err != nil {
		return nil, false, err
	}
	for range len(items) {
		ids = append(ids, <-items)
	}
	if !end.Complete {
		// A scan that cannot be cancelled expires by itself.
		_, _ = call(ctx, func(done func(*gocbcore.RangeScanCancelResult, error)) (gocbcore.PendingOp, error) {
			return s.guarded(func() (gocbcore.PendingOp, error) {
				return scan.RangeScanCancel(gocbcore.RangeScanCancelOptions{Deadline: time.Now().Add(requestTimeout)}, done)
			})
		})
	}
	return ids, !end.Complete || len(ids) == fetchSize, nil
}

// guarded starts a request on an open scan if every node is connected. Should
// one drop in the instant after the check, it gives the broken client up.
func (s *scanner) guarded(start func() (gocbcore.PendingOp, error)) (op gocbcore.PendingOp, err error) {
	report, err := s.client.agent.Diagnostics(gocbcore.DiagnosticsOptions{})
	if err != nil || slices.ContainsFunc(report.MemdConns, func(conn gocbcore.MemdConnInfo) bool { return conn.LocalAddr == "" }) {
		return nil, errNodeAway
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case runtime.Error:
			// Closing stops what it can, and then waits for ever on the held locks.
			go s.client.cluster.Close(nil)
			s.client, err = nil, errNodeAway
		default:
			panic(cause)
		}
	}()
	return start()
}
