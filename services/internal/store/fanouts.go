package store

import (
	"context"
	"iter"
	"time"
	"unicode/utf8"
)

// These limits bound the fan-outs that one entity has pending. A link that does not fit is followed with its window.
const (
	maxFanOuts = 1_000
	// maxFanOutBytes is for the text of the links and their routes.
	maxFanOutBytes = 64 << 10
)

// FanOuts are the links that the deriver has set aside, because each leads to many roots. The capture reads their roots in passes,
// beside the live changes.
type FanOuts struct {
	// Generation is that of the links. Those of an older generation than the run's are void.
	Generation uint64 `json:"generation"`
	// Serial rises with each request and each pass.
	Serial uint64 `json:"serial"`
	// Routes has the pending fan-outs by the JSON of their route, and then by their link.
	Routes map[string]map[string]FanOut `json:"routes,omitempty"`
}

// A FanOutLink is a link with the JSON of its route.
type FanOutLink struct{ Route, Link string }

// A FanOut is the state of one link whose roots have yet to be read.
type FanOut struct {
	// Roots is a rough number of its roots, and may be far too low for a large fan-out.
	Roots int `json:"roots"`
	// Waiting stands for the changes that no pass has begun for, and Begun for those whose pass has not ended.
	Waiting FanOutRequest `json:"waiting,omitzero"`
	Begun   FanOutRequest `json:"begun,omitzero"`
	// Pass is the serial of the last pass that has begun. Only that pass may end Begun, so a capture that was frozen cannot end a
	// request that it has not seen.
	Pass uint64 `json:"pass,omitempty"`
}

// A FanOutRequest stands for any number of changes of one link. The zero value stands for none.
type FanOutRequest struct {
	// Serial and Since are those of the oldest change. Since is when it was committed.
	Serial uint64    `json:"serial"`
	Since  time.Time `json:"since"`
	// Removing is set if one of the changes may have removed roots.
	Removing bool `json:"removing,omitempty"`
	// Passed is the most deletes that the guard let through in the rest of such a change's window. They count together with the link's.
	Passed int64 `json:"passed,omitempty"`
}

// join adds a later request to this one.
func (r FanOutRequest) join(later FanOutRequest) FanOutRequest {
	if r.Serial == 0 {
		return later
	}
	r.Removing = r.Removing || later.Removing
	r.Passed = max(r.Passed, later.Passed)
	return r
}

// Pending stands for all the changes of the link that are not known to be in the target.
func (f FanOut) Pending() FanOutRequest { return f.Begun.join(f.Waiting) }

// Of returns the fan-outs that count in a generation.
func (f FanOuts) Of(generation uint64) FanOuts {
	if f.Generation != generation {
		return FanOuts{Generation: generation, Serial: f.Serial}
	}
	return f
}

// All yields each pending fan-out, in no particular order.
func (f FanOuts) All() iter.Seq2[FanOutLink, FanOut] {
	return func(yield func(FanOutLink, FanOut) bool) {
		for route, links := range f.Routes {
			for link, fanOut := range links {
				if !yield(FanOutLink{route, link}, fanOut) {
					return
				}
			}
		}
	}
}

// Len counts the pending fan-outs.
func (f FanOuts) Len() (count int) {
	for _, links := range f.Routes {
		count += len(links)
	}
	return count
}

// Oldest returns the oldest request that is pending, or the zero request.
func (f FanOuts) Oldest() (oldest FanOutRequest) {
	for _, fanOut := range f.All() {
		if pending := fanOut.Pending(); oldest.Serial == 0 || pending.Serial < oldest.Serial {
			oldest = pending
		}
	}
	return oldest
}

// FanOuts returns the entity's pending fan-outs.
func (v View) FanOuts() FanOuts {
	if v.Run == nil {
		return FanOuts{}
	}
	return v.Requests.FanOuts.Of(v.Run.Generation)
}

// put stores the state of a link, or removes a link that has nothing pending.
func (f *FanOuts) put(link FanOutLink, fanOut FanOut) {
	if fanOut.Pending().Serial == 0 {
		delete(f.Routes[link.Route], link.Link)
		if len(f.Routes[link.Route]) == 0 {
			delete(f.Routes, link.Route)
		}
		return
	}
	if f.Routes == nil {
		f.Routes = map[string]map[string]FanOut{}
	}
	if f.Routes[link.Route] == nil {
		f.Routes[link.Route] = map[string]FanOut{}
	}
	f.Routes[link.Route][link.Link] = fanOut
}

// textBytes is the size that counts against maxFanOutBytes.
func (f FanOuts) textBytes() (size int) {
	for route, links := range f.Routes {
		size += len(route)
		for link := range links {
			size += len(link)
		}
	}
	return size
}

// A FanOutChange is a change of a link that is to be set aside.
type FanOutChange struct {
	FanOutLink
	Roots    int
	Removing bool
	// Repeated is set if the link was pending a moment ago. It is then taken even if its place has been filled since.
	Repeated bool
}

// Ask makes sure that a pass begins for each of one window's changes. committed is the window's time, and passed is for
// FanOutRequest.Passed. It returns the changes that do not fit, and reports whether there is anything new to store.
func (f *FanOuts) Ask(changes []FanOutChange, committed time.Time, passed int64) (refused []FanOutChange, changed bool) {
	serial, count, size := f.Serial+1, f.Len(), f.textBytes()
	for _, change := range changes {
		fanOut, pending := f.Routes[change.Route][change.Link]
		if !pending {
			added := len(change.Link)
			if f.Routes[change.Route] == nil {
				added += len(change.Route)
			}
			// The record is JSON, which would alter a link that is not UTF-8.
			fits := count < maxFanOuts && size+added <= maxFanOutBytes && utf8.ValidString(change.Link)
			if !fits && !change.Repeated {
				refused = append(refused, change)
				continue
			}
			count++
			size += added
			fanOut.Roots = change.Roots
		}
		request := FanOutRequest{Serial: serial, Since: committed, Removing: change.Removing}
		if change.Removing {
			request.Passed = passed
		}
		if joined := fanOut.Waiting.join(request); joined != fanOut.Waiting {
			fanOut.Waiting = joined
			f.put(change.FanOutLink, fanOut)
			f.Serial, changed = serial, true
		}
	}
	return refused, changed
}

// Begin notes that a pass begins for some pending links, and returns its serial. It has to be stored before the pass reads anything.
func (f *FanOuts) Begin(links []FanOutLink) (pass uint64) {
	f.Serial++
	for _, link := range links {
		fanOut := f.Routes[link.Route][link.Link]
		f.put(link, FanOut{Roots: fanOut.Roots, Begun: fanOut.Pending(), Pass: f.Serial})
	}
	return f.Serial
}

// End notes that all the roots of a pass are in the target. A link that has changed meanwhile stays pending.
func (f *FanOuts) End(pass uint64) {
	for link, fanOut := range f.All() {
		if fanOut.Pass == pass {
			f.put(link, FanOut{Roots: fanOut.Roots, Waiting: fanOut.Waiting})
		}
	}
}

// Withdraw removes a link's requests up to a serial, because a window is about to read its roots.
func (f *FanOuts) Withdraw(link FanOutLink, serial uint64) {
	fanOut := f.Routes[link.Route][link.Link]
	if fanOut.Begun.Serial <= serial {
		fanOut.Begun = FanOutRequest{}
	}
	if fanOut.Waiting.Serial <= serial {
		fanOut.Waiting = FanOutRequest{}
	}
	f.put(link, fanOut)
}

// LoadFanOuts reads an entity's pending fan-outs of a generation. Unlike a View, it shows all that was stored before the call.
func (s *Store) LoadFanOuts(ctx context.Context, entityID string, generation uint64) (FanOuts, error) {
	requests, _, err := s.Requests.GetOrZero(ctx, entityID)
	if err != nil {
		return FanOuts{}, err
	}
	return requests.FanOuts.Of(generation), nil
}

// UpdateFanOuts applies change to an entity's fan-outs of a generation, and stores them if it reports true. It may call change
// several times. If a later generation has begun the work is void, so it does not call change at all.
func (s *Store) UpdateFanOuts(ctx context.Context, entityID string, generation uint64, change func(*FanOuts) bool) error {
	_, err := s.Requests.Upsert(ctx, entityID, func(requests *Requests) error {
		stored := requests.FanOuts
		if stored.Generation > generation {
			return Unchanged
		}
		requests.FanOuts = stored.Of(generation)
		dropsVoid := stored.Generation < generation && len(stored.Routes) > 0
		if !change(&requests.FanOuts) && !dropsVoid {
			return Unchanged
		}
		return nil
	})
	return err
}
