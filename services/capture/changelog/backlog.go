package changelog

import (
	"cmp"
	"slices"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/capture/logreader"
)

const (
	backlogFor   = 10 * time.Second
	backlogBytes = 8 << 20
)

// A backlog gathers the links of several windows while the log has more changes ready, so that a root which those windows share
// is read once. It never keeps links that may have removed a root, because the delete guard counts them window by window.
type backlog struct {
	links []messages.Links
	bytes int
	// began is when the first gathered window was read. It is zero while the backlog is empty.
	began time.Time
	// window represents all the gathered windows. It has the commit time of the first and the end position of the last.
	window logreader.Window
}

func (b *backlog) empty() bool { return b.began.IsZero() }

func (b *backlog) full() bool {
	return b.bytes >= backlogBytes || !b.empty() && time.Since(b.began) >= backlogFor
}

// keep adds a window to the backlog. It returns the links that may have removed a root, which must be published now.
func (b *backlog) keep(window logreader.Window, links []messages.Links) (removing []messages.Links) {
	if b.empty() {
		b.began = time.Now()
	}
	window.Committed = cmp.Or(b.window.Committed, window.Committed, b.began)
	b.window = window
	for _, route := range links {
		if len(route.Removing) > 0 {
			atOnce := messages.Links{Route: route.Route, Removing: route.Removing, Deleted: route.Deleted, Inserted: route.Inserted}
			removing = append(removing, atOnce)
		}
		if len(route.Keeping) > 0 {
			kept := b.route(route.Route)
			kept.Keeping = append(kept.Keeping, route.Keeping...)
		}
		for _, link := range route.Keeping {
			b.bytes += len(link) + 32
		}
	}
	return removing
}

func (b *backlog) route(route string) *messages.Links {
	at := slices.IndexFunc(b.links, func(l messages.Links) bool { return l.Route == route })
	if at < 0 {
		at = len(b.links)
		b.links = append(b.links, messages.Links{Route: route})
	}
	return &b.links[at]
}

// release empties the backlog. It returns the gathered links and those of the given window, merged into one window.
func (b *backlog) release(window logreader.Window, links []messages.Links) (logreader.Window, []messages.Links) {
	if b.empty() {
		return window, links
	}
	for _, route := range b.keep(window, links) {
		kept := b.route(route.Route)
		kept.Removing = route.Removing
		kept.Deleted = route.Deleted
		kept.Inserted = route.Inserted
	}
	window, links = b.window, b.links
	for i := range links {
		slices.Sort(links[i].Keeping)
		links[i].Keeping = slices.Compact(links[i].Keeping)
	}
	*b = backlog{}
	return window, links
}
