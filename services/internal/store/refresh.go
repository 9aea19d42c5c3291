package store

import (
	"context"
	"time"
)

// A RefreshRequest asks for a refresh, which is a sweep that reads every document again because a change may bear on all of them.
// The refresh with a serial answers all the requests up to that serial.
type RefreshRequest struct {
	Serial uint64 `json:"serial"`
	// Removing is the serial of the last request whose change may have removed roots.
	Removing uint64 `json:"removing,omitempty"`
	// Since is when the oldest change was committed that no refresh had begun for.
	Since time.Time `json:"since,omitzero"`
}

// Refresh says how far the capture has come with the requests for a refresh. Swept.Refresh has the last that it has answered.
type Refresh struct {
	// Begun is the serial of the last refresh that has begun. It is stored before that refresh reads anything.
	Begun uint64 `json:"begun"`
	// Ended is the serial of the last refresh that has come to its end, even if its deletes are held.
	Ended uint64 `json:"ended,omitempty"`
	// Since is when the oldest change was committed that the unfinished refreshes have begun for.
	Since time.Time `json:"since,omitzero"`
}

// AskRefresh makes sure that a refresh begins after the call. committed is the time of the change that needs it, and mayRemove
// says whether that change may have removed roots. Any service may call it. It writes nothing if such a refresh is already asked for.
func (s *Store) AskRefresh(ctx context.Context, entityID string, committed time.Time, mayRemove bool) error {
	progress, _, err := s.Progress.GetOrZero(ctx, entityID)
	if err != nil {
		return err
	}
	if now := time.Now(); committed.IsZero() || committed.After(now) {
		committed = now
	}
	begun := progress.Refresh.Begun
	_, err = s.Requests.Upsert(ctx, entityID, func(requests *Requests) error {
		request := &requests.Refresh
		if request.Serial <= begun {
			request.Since = committed
		} else if !mayRemove || request.Removing > begun {
			return Unchanged
		}
		request.Serial = max(request.Serial, begun) + 1
		if mayRemove {
			request.Removing = request.Serial
		}
		return nil
	})
	return err
}

// BeginRefresh notes that the refresh for a request begins.
func (p *Progress) BeginRefresh(request RefreshRequest) {
	if !p.refreshing() {
		p.Refresh.Since = request.Since
	}
	p.Refresh.Begun = max(p.Refresh.Begun, request.Serial)
}

// refreshing reports whether a refresh has begun, and is running, interrupted or held.
func (p *Progress) refreshing() bool { return p.Refresh.Begun > p.Swept.Refresh }

// unrefreshedSince returns when the oldest change was committed that still awaits its refresh, or the zero time.
func (v View) unrefreshedSince(p *Progress) time.Time {
	switch {
	case p.refreshing():
		return p.Refresh.Since
	case v.Requests.Refresh.Serial > p.Swept.Refresh:
		return v.Requests.Refresh.Since
	}
	return time.Time{}
}
