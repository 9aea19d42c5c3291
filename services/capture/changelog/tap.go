package changelog

import (
	"context"
	"slices"
	"sync"

	"github.com/rootstream/rootstream/messages"
)

// tappedLinks is the most links that one Tap remembers.
const tappedLinks = 1_000_000

// A Tap remembers the links that a follower publishes while it is attached.
type Tap struct {
	mu      sync.Mutex
	byRoute map[string][]string
	size    int
	// refreshed is the serial of the last refresh that had ended when the tap was attached.
	refreshed uint64
}

// Attach makes the tap record the links of every published window, until detach is called.
func (f *Follower) Attach(t *Tap) (detach func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	t.refreshed = f.progress.Read().Refresh.Ended
	f.taps = append(f.taps, t)
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.taps = slices.DeleteFunc(f.taps, func(other *Tap) bool { return other == t })
	}
}

// SawRefresh reports whether a refresh has been due at any time since the tap was attached. No link names the roots that it changes.
func (f *Follower) SawRefresh(ctx context.Context, t *Tap) (bool, error) {
	requests, _, err := f.job.Env.Store.Requests.GetOrZero(ctx, f.job.View.ID())
	if err != nil {
		return false, err
	}
	return requests.Refresh.Serial > t.refreshed, nil
}

func (f *Follower) show(links []messages.Links) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, t := range f.taps {
		t.Add(links)
	}
}

// Add records links as if the follower had just published them.
func (t *Tap) Add(window []messages.Links) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byRoute == nil {
		t.byRoute = map[string][]string{}
	}
	for _, links := range window {
		t.size += len(links.Keeping) + len(links.Removing)
		if t.size <= tappedLinks {
			t.byRoute[links.Route] = append(append(t.byRoute[links.Route], links.Keeping...), links.Removing...)
		}
	}
}

// Take returns the links recorded since the last call. whole is false once the tap has exceeded tappedLinks and dropped some.
func (t *Tap) Take() (byRoute map[string][]string, whole bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	byRoute = t.byRoute
	t.byRoute = nil
	return byRoute, t.size <= tappedLinks
}
