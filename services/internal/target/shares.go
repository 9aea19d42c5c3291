package target

import (
	"context"
	"sync"
)

// Shares bound the requests in flight on a connection that a pipeline's entities
// have in common, so that one whose requests are stuck cannot take every place.
// Each entity may hold an eighth of the places, and all together another half.
// So it takes four stuck entities to hold up a fifth.
type Shares struct {
	all, spare chan struct{}

	mu       sync.Mutex
	entities map[string]*Share
}

// NewShares allows that many requests in flight.
func NewShares(places int) *Shares {
	return &Shares{all: make(chan struct{}, places), spare: make(chan struct{}, places/2), entities: map[string]*Share{}}
}

// A Share is one entity's claim on the places, for all its lanes.
type Share struct{ all, spare, own chan struct{} }

// Of gives an entity's share.
func (s *Shares) Of(entity string) *Share {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entities[entity] == nil {
		s.entities[entity] = &Share{all: s.all, spare: s.spare, own: make(chan struct{}, max(cap(s.all)/8, 1))}
	}
	return s.entities[entity]
}

// Most is the most places that the entity can hold.
func (s *Share) Most() int { return cap(s.own) + cap(s.spare) }

// Do runs a request once it has a place, or gives ctx's error.
func (s *Share) Do(ctx context.Context, request func() error) error {
	claim := s.own
	select {
	case s.own <- struct{}{}:
	default:
		select {
		case s.own <- struct{}{}:
		case s.spare <- struct{}{}:
			claim = s.spare
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer func() { <-claim }()
	select {
	case s.all <- struct{}{}:
		defer func() { <-s.all }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return request()
}
