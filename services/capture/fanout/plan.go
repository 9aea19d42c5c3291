package fanout

import (
	"cmp"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/internal/store"
)

const (
	// largeRoots is the size from which a fan-out has a pass of its own. Smaller ones share passes of up to that size.
	largeRoots = 10_000
	// Each running pass holds a page of keys in memory, so their number is bounded. Small passes have places of their own, so that
	// they never wait for the end of a large one.
	maxLargePasses = 12
	maxSmallPasses = 4
)

// A group is the links of one pass. They have the same route, and either all or none of them may have removed roots.
type group struct {
	route    string
	removing bool
	links    []store.FanOutLink
	roots    int
	// since is when the oldest of their changes was committed.
	since time.Time
}

func (g *group) large() bool { return g.roots >= largeRoots }

// nextGroups picks the passes to begin beside those that are running. The links that have waited longest go first.
func nextGroups(pending store.FanOuts, running []*group) (next []*group) {
	places := map[bool]int{true: maxLargePasses, false: maxSmallPasses}
	busy := map[store.FanOutLink]bool{}
	for _, g := range running {
		places[g.large()]--
		for _, link := range g.links {
			busy[link] = true
		}
	}
	type waiting struct {
		store.FanOutLink
		store.FanOutRequest
		roots int
	}
	var queue []waiting
	for link, fanOut := range pending.All() {
		if !busy[link] {
			queue = append(queue, waiting{link, fanOut.Pending(), fanOut.Roots})
		}
	}
	slices.SortFunc(queue, func(a, b waiting) int { return cmp.Or(cmp.Compare(a.Serial, b.Serial), cmp.Compare(a.Link, b.Link)) })
	for _, w := range queue {
		fits := func(g *group) bool {
			return g.route == w.Route && g.removing == w.Removing && g.roots+w.roots < largeRoots
		}
		if at := slices.IndexFunc(next, fits); at >= 0 {
			next[at].links = append(next[at].links, w.FanOutLink)
			next[at].roots += w.roots
			continue
		}
		g := &group{route: w.Route, removing: w.Removing, links: []store.FanOutLink{w.FanOutLink}, roots: w.roots, since: w.Since}
		if places[g.large()] > 0 {
			places[g.large()]--
			next = append(next, g)
		}
	}
	return next
}
