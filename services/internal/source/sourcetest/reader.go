package sourcetest

import (
	"context"
	"maps"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A Reader stands for a pipeline's log reader, which saves the positions of its entities together. It is not safe for concurrent use.
type Reader struct {
	f  *Fixture
	ID string
	// Saved holds the saved positions by entity id.
	Saved map[string]source.Position
}

// Reader makes a reader with no entities. What the source keeps for it is freed when the test ends.
func (f *Fixture) Reader(id string) *Reader {
	f.T.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_ = f.Source.Unsubscribe(ctx, id)
	})
	return &Reader{f: f, ID: id, Saved: map[string]source.Position{}}
}

// Subscribe subscribes an entity and saves its position. Its log is not yet open, and is closed when the test ends.
func (p *Reader) Subscribe(entityID string, tables ...query.Tracked) *Follower {
	p.f.T.Helper()
	subscription := source.Subscription{ReaderID: p.ID, EntityID: entityID, Tables: tables}
	at, err := p.f.Source.Subscribe(p.f.T.Context(), subscription)
	p.f.Must(err)
	return p.Adopt(subscription, at)
}

// Adopt saves a position that the entity has from elsewhere, and gives a follower at it.
func (p *Reader) Adopt(subscription source.Subscription, at source.Position) *Follower {
	subscription.ReaderID = p.ID
	r := &Follower{f: p.f, reader: p, Subscription: subscription, At: at}
	p.Saved[subscription.EntityID] = at
	p.f.T.Cleanup(r.Close)
	return r
}

// Remove closes a follower's log, and retains the positions of the others.
func (p *Reader) Remove(r *Follower) {
	p.f.T.Helper()
	r.Close()
	delete(p.Saved, r.Subscription.EntityID)
	p.Retain()
}

// Retain tells the source the saved positions.
func (p *Reader) Retain() {
	p.f.T.Helper()
	p.f.Must(p.f.Source.Retain(p.f.T.Context(), p.ID, maps.Clone(p.Saved)))
}
