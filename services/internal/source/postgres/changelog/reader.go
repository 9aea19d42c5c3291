package changelog

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jackc/pglogrepl"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
	"github.com/rootstream/rootstream/services/internal/source/postgres/stream"
)

// A reader is what the logs of one pipeline share.
type reader struct {
	follower *Follower
	// slot names the reader's slot, and its own publication.
	slot   string
	leaves stream.Leaves
	// snapshot is the latest that a log has taken. It spares the others a statement for the commits that it sees.
	snapshot atomic.Pointer[recentSnapshot]
	// retaining is held during Retain.
	retaining sync.Mutex

	mu sync.Mutex
	// readings has the reader's slot, and the slots of the entities that have yet to be taken over, by name.
	readings map[string]*stream.Reading
	logs     map[*Log]bool
	// saved holds the positions of the last Retain, by entity id.
	saved map[string]*savedPosition
	// since has the Since of each entity's last position in the reader's slot. outdated has those of a slot that has been replaced.
	since, outdated map[string]pglogrepl.LSN
	// lent names the entity's slot that others are moved to while the server has no slot to spare. It may be empty.
	lent string
	// former has the names of the slots and publications that entities may have had to themselves, and that may still exist.
	former map[string]bool
	// tidy is set while the server is known to keep nothing that the saved positions do not need.
	tidy bool
}

// A savedPosition is a parsed position, with the part of its text that follows the LSN.
type savedPosition struct {
	position.Position
	rest string
}

func newReader(f *Follower, id string) *reader {
	return &reader{
		follower: f, slot: publication.OwnName(id), readings: map[string]*stream.Reading{}, logs: map[*Log]bool{},
		saved: map[string]*savedPosition{}, since: map[string]pglogrepl.LSN{}, former: map[string]bool{},
	}
}

func (r *reader) reading(slotName string) *stream.Reading {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.readings[slotName] == nil {
		f := r.follower
		r.readings[slotName] = stream.NewReading(stream.Database{Pool: f.pool, Slots: f.slots, Types: f.types, Leaves: &r.leaves}, slotName)
	}
	return r.readings[slotName]
}

func (r *reader) add(l *Log) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logs[l] = true
	r.follower.openLogs.Add(1)
}

func (r *reader) remove(l *Log) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.logs[l] {
		return
	}
	delete(r.logs, l)
	r.follower.openLogs.Add(-1)
	if r.saved[l.subscription.EntityID] == nil {
		r.tidy = false
	}
}

// note remembers what a position says about the server.
func (r *reader) note(entityID string, at position.Position) {
	r.leaves.Note(at)
	r.mu.Lock()
	defer r.mu.Unlock()
	if at.Slot == r.slot {
		r.since[entityID] = at.Since
	}
}

func (r *reader) markUntidy() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tidy = false
}

// slotCreated makes the positions in the reader's previous slot gaps. The new slot is usually past them, but not on a restored server.
func (r *reader) slotCreated() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outdated = maps.Clone(r.since)
}

// checkCurrent fails for a position in a slot that has been replaced.
func (r *reader) checkCurrent(entityID string, at position.Position) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if since, known := r.outdated[entityID]; known && at.Slot == r.slot && at.Since == since {
		return model.RebuildRequired.Issue("replication slot %s was lost, and has been made again", r.slot).Fatal()
	}
	return nil
}

// shares reports whether a slot serves more than the entity that it is named after.
func (r *reader) shares(slotName string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slotName == r.slot || slotName == r.lent {
		return true
	}
	for id, at := range r.saved {
		if at.Slot == slotName && publication.OwnName(id) != slotName {
			return true
		}
	}
	return false
}

func (r *reader) retain(ctx context.Context, saved map[string]source.Position) error {
	r.retaining.Lock()
	defer r.retaining.Unlock()
	if err := r.readSaved(saved); err != nil {
		return err
	}
	r.mu.Lock()
	needed := r.needed()
	r.confirm(needed)
	// While this process reads no log, another may have been reading.
	tidy := r.tidy && len(r.logs) > 0
	r.tidy = true
	r.mu.Unlock()
	if tidy {
		return nil
	}
	err := r.dropUnneeded(ctx, needed)
	if err != nil {
		r.markUntidy()
	}
	return err
}

// readSaved parses the positions, as far as they have changed.
func (r *reader) readSaved(saved map[string]source.Position) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, text := range saved {
		lsn, rest, split := position.Split(text)
		was := r.saved[id]
		if split && was != nil && was.rest == rest {
			was.LSN = lsn
			continue
		}
		at, err := position.ParseFor(id, text)
		if err != nil {
			return err
		}
		r.saved[id] = &savedPosition{Position: at, rest: rest}
		r.leaves.Note(at)
		if at.Slot == r.slot {
			r.since[id] = at.Since
		}
		if was == nil || was.Slot != at.Slot || was.Since != at.Since {
			r.former[publication.OwnName(id)] = true
			r.former[at.Slot] = true
			r.tidy = false
		}
	}
	for id := range r.saved {
		if _, kept := saved[id]; !kept {
			delete(r.saved, id)
			r.tidy = false
		}
	}
	return nil
}

// needed gives the positions that the server has to keep changes for, by entity id. The caller holds the lock.
func (r *reader) needed() map[string]*position.Position {
	needed := make(map[string]*position.Position, len(r.saved))
	for id, at := range r.saved {
		needed[id] = &at.Position
	}
	for l := range r.logs {
		// A log may be open before its first position has been saved.
		opened := l.opened.Load()
		if id := l.subscription.EntityID; needed[id] == nil && (len(r.saved) > 0 || opened.Slot != r.slot) {
			needed[id] = opened
		}
	}
	return needed
}

// confirm moves each slot up to the positions in it. One that entities are moved to is also held by those who have yet to move. The
// caller holds the lock.
func (r *reader) confirm(needed map[string]*position.Position) {
	holds := map[string][]stream.Hold{}
	for id, at := range needed {
		holds[at.Slot] = append(holds[at.Slot], stream.Hold{EntityID: id, Since: at.Since, LSN: at.LSN})
		if at.Slot == r.slot {
			continue
		}
		for _, destination := range []string{r.slot, r.lent} {
			if destination != at.Slot {
				holds[destination] = append(holds[destination], stream.Hold{EntityID: id, Since: at.LSN, LSN: at.LSN})
			}
		}
	}
	for name, reading := range r.readings {
		reading.Confirm(holds[name])
	}
}

// dropUnneeded drops the slots, the publications and the published tables that none of the positions needs.
func (r *reader) dropUnneeded(ctx context.Context, needed map[string]*position.Position) error {
	usedSlots, usedPublications := map[string]bool{}, map[string]bool{}
	var published []uint32
	takingOver := false
	for _, at := range needed {
		usedSlots[at.Slot] = true
		takingOver = takingOver || at.Slot != r.slot
		for _, table := range at.Tables {
			usedPublications[table.Publication] = true
			// A takeover may have published the table already.
			moving := at.Slot != r.slot && table.Publication != publication.TableName(table.Name)
			if moving || table.Publication == r.slot {
				published = append(published, table.OID)
			}
		}
	}

	r.mu.Lock()
	if !takingOver {
		r.lent = ""
	}
	usedSlots[r.lent] = true
	delete(r.former, r.slot)
	former := slices.Collect(maps.Keys(r.former))
	r.mu.Unlock()
	slots := slices.DeleteFunc(slices.Clone(former), func(name string) bool { return usedSlots[name] })
	publications := slices.DeleteFunc(slices.Clone(former), func(name string) bool { return usedPublications[name] })

	sub := r.follower.subscriber
	var err error
	switch {
	case len(needed) == 0:
		err = sub.DropOwn(ctx, r.slot)
	case len(published) == 0:
		publications = append(publications, r.slot)
	default:
		err = sub.KeepPublished(ctx, r.slot, published)
	}
	if err := errors.Join(sub.DropUnneeded(ctx, slots, publications), err); err != nil {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range former {
		if !usedSlots[name] && !usedPublications[name] {
			delete(r.former, name)
			delete(r.readings, name)
		}
	}
	return nil
}
