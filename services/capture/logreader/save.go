package logreader

import (
	"context"
	"errors"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/changestream"
	"github.com/rootstream/rootstream/streams/timing"
)

const (
	// saveEvery is how often the positions of a busy pipeline are saved, and so bounds what is replayed after a crash.
	saveEvery = time.Second
	// storeAfter is how long changes wait in memory for their entity to take them. storeTakenAfter is how long they wait after that for
	// it to publish them, which is longer than an entity gathers the windows of a backlog.
	storeAfter      = time.Second
	storeTakenAfter = 15 * time.Second
	// savePauseFactor stretches the time between two rounds to a multiple of how long the last one took. The changes of many
	// stopped entities are then stored in fewer and larger messages.
	savePauseFactor = 4
)

// keepSaved stores the changes that have waited too long, and then saves the positions, until ctx ends.
func (r *Reader) keepSaved(ctx context.Context) error {
	pause := timing.UntilTick(saveEvery)
	for {
		select {
		case <-time.After(pause):
		case <-r.saveSoon:
		case <-ctx.Done():
			return ctx.Err()
		}
		began := time.Now()
		// The positions are saved even if no changes can be stored, since that may be what makes room.
		err := errors.Join(r.storeOverdue(ctx), r.saveIfDue(ctx))
		if errors.Is(err, streams.ErrTakenOver) || ctx.Err() != nil {
			return err
		}
		r.noteSaveFailure(err)
		if err != nil {
			if err := r.changes.Check(ctx); errors.Is(err, changestream.ErrLost) {
				return err
			}
		}
		pause = max(timing.UntilTick(saveEvery), min(savePauseFactor*time.Since(began), r.env.Bus.AckWait()/3))
	}
}

func (r *Reader) noteSaveFailure(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && r.saveFailure == nil {
		r.saveFailedSince = time.Now()
		r.log.Warn().Err(err).Msg("could not write the change stream, and will try again")
	}
	r.saveFailure = err
}

// storeOverdue moves changes from memory to the change stream, the oldest of each entity first.
func (r *Reader) storeOverdue(ctx context.Context) error {
	r.mu.Lock()
	crowded := r.queued > queueBytes
	var waiting []*member
	for _, m := range r.members {
		if len(m.queue) > 0 {
			waiting = append(waiting, m)
		}
	}
	through, exists := r.serial, r.saved != nil
	r.mu.Unlock()
	if !exists {
		return nil // The first save is still to come.
	}
	for _, m := range waiting {
		for changes := r.overdue(m, through, crowded); changes != nil; changes = r.overdue(m, through, crowded) {
			if err := r.store(ctx, m, changes); err != nil {
				return err
			}
		}
	}
	return nil
}

// overdue gives a member's oldest changes in memory if it is time to store them, and if they are no newer than a serial.
func (r *Reader) overdue(m *member, through uint64, crowded bool) *messages.Changes {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(m.queue) == 0 || m.queue[0].Serial > through {
		return nil
	}
	oldest, after := m.queue[0], storeAfter
	if oldest.taken && m.open != nil {
		after = storeTakenAfter
	}
	if !crowded && time.Since(oldest.read) < after {
		return nil
	}
	oldest.sealed = true
	changes := oldest.Changes
	changes.After = m.Stored.Serial
	return &changes
}

func (r *Reader) store(ctx context.Context, m *member, changes *messages.Changes) error {
	encoded, err := r.changes.Encode(changes)
	if err != nil {
		return err
	}
	if !r.makeRoom(m, encoded.Size()) {
		return nil
	}
	if _, listed := r.trimmed[m.id]; !listed {
		r.trimmed[m.id] = 0
	}
	sequence, err := r.changes.Store(ctx, m.id, encoded)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	m.Stored = messages.Place{Serial: changes.Serial, Sequence: sequence, Bytes: m.Stored.Bytes + encoded.Size()}
	r.free(m.dropThrough(changes.Serial))
	r.free(m.publish(m.Published)) // The entity may have published these changes meanwhile.
	m.announce()
	return nil
}

// news says how the members differ from the saved positions.
type news int

const (
	nothingNew news = iota
	// onlyPositions means that some positions have moved past the changes of other tables.
	onlyPositions
	someChanges
)

func (r *Reader) unsaved() news {
	r.mu.Lock()
	defer r.mu.Unlock()
	var saved map[string]messages.EntityPosition
	if r.saved != nil {
		saved = r.saved.Entities
	}
	if r.nextSave != nil || len(saved) != len(r.members) {
		return someChanges
	}
	found := nothingNew
	for id, m := range r.members {
		was, known := saved[id]
		now := m.record()
		if now.Position != was.Position {
			found = onlyPositions
			was.Position = now.Position
		}
		if !known || now != was {
			return someChanges
		}
	}
	return found
}

// saveIfDue saves the positions of an idle pipeline too, though less often. Otherwise the source would keep its log for ever, or
// its cleanup would overtake the saved positions.
func (r *Reader) saveIfDue(ctx context.Context) error {
	switch r.unsaved() {
	case nothingNew:
		return nil
	case onlyPositions:
		if time.Since(r.saved.Saved) < r.env.Bus.AckWait()/3 {
			return nil
		}
	case someChanges:
	}
	return r.save(ctx)
}

// save saves every member's position. Only then is the change stream trimmed, and the source told what it may forget. One goroutine
// calls it at a time.
func (r *Reader) save(ctx context.Context) error {
	r.mu.Lock()
	positions := &messages.Positions{Serial: r.serial, Saved: time.Now(), Entities: make(map[string]messages.EntityPosition, len(r.members))}
	for id, m := range r.members {
		positions.Entities[id] = m.record()
	}
	awaited := r.nextSave
	r.nextSave = nil
	r.mu.Unlock()

	sequence, err := r.changes.Save(ctx, positions)
	if err == nil {
		// This comes before a Subscribe that waits may return, or the source could be told the position that it has replaced.
		r.mu.Lock()
		r.saved = positions
		r.mu.Unlock()
	}
	if awaited != nil {
		awaited.err = err
		close(awaited.done)
	}
	if err != nil {
		return err
	}
	wake(r.retainSoon)
	for id := range r.trimmed {
		if err := r.trim(ctx, id, positions.Entities[id], sequence); err != nil {
			return err
		}
	}
	return nil
}

// trim removes the messages that an entity has published, by its record in the positions that were saved at a sequence. The record is
// zero if the entity has left.
func (r *Reader) trim(ctx context.Context, id string, record messages.EntityPosition, savedAt uint64) error {
	drained := record.Published.Serial >= record.Stored.Serial
	through := record.Published.Sequence
	if drained {
		through = savedAt
	}
	if through <= r.trimmed[id] {
		return nil
	}
	if err := r.changes.Trim(ctx, id, through); err != nil {
		return err
	}
	r.trimmed[id] = through
	if drained {
		delete(r.trimmed, id)
	}
	return nil
}

// A pendingSave is a save that somebody waits for. err is set before done is closed.
type pendingSave struct {
	done chan struct{}
	err  error
}

// awaitSave returns once the members are saved as they are now. Callers that wait together share one save.
func (r *Reader) awaitSave(ctx context.Context) error {
	r.mu.Lock()
	if r.nextSave == nil {
		r.nextSave = &pendingSave{done: make(chan struct{})}
	}
	save := r.nextSave
	r.mu.Unlock()
	wake(r.saveSoon)
	select {
	case <-save.done:
		return save.err
	case <-ctx.Done():
		return ctx.Err()
	}
}
