package deriver

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/streams"
)

// A windowLinks follows the links of one window. It sets aside each that leads to many roots, as a fan-out. The capture reads
// those roots beside the live changes, once for any number of changes.
type windowLinks struct {
	*deriver
	// rest is the window without the links that were pending fan-outs already. Those cost no query here.
	rest *messages.Window
	// whole is set if nothing may be set aside.
	whole bool
	aside []store.FanOutChange
}

// linksOf takes the links of pending fan-outs out of a window. It does not change the window, which may be tried again.
func (d *deriver) linksOf(w *messages.Window) *windowLinks {
	l := &windowLinks{deriver: d, rest: w, whole: true}
	if len(w.Links) == 0 {
		return l
	}
	view, _ := d.job.Now()
	// A hold and its release count every link of the windows that they cover.
	counting := d.holding || view.Held != nil || d.release.Version != "" || view.Requests.Released.Version != ""
	l.whole = w.Origin == messages.FromFanOut || counting || d.job.TargetKind().AppendOnly()
	pending := view.Requests.FanOuts.Of(d.job.View.Run.Generation)
	if l.whole || pending.Len() == 0 {
		return l
	}
	l.rest = new(*w)
	l.rest.Links = slices.Clone(w.Links)
	for i := range l.rest.Links {
		links := &l.rest.Links[i]
		if known := pending.Routes[links.Route]; known != nil {
			links.Removing = l.withoutPending(links.Route, links.Removing, true, known)
			links.Keeping = l.withoutPending(links.Route, links.Keeping, false, known)
		}
	}
	return l
}

func (l *windowLinks) withoutPending(route string, links []string, removing bool, pending map[string]store.FanOut) (rest []string) {
	for _, link := range links {
		if fanOut, ok := pending[link]; ok {
			id := store.FanOutLink{Route: route, Link: link}
			l.aside = append(l.aside, store.FanOutChange{FanOutLink: id, Roots: fanOut.Roots, Removing: removing, Repeated: true})
		} else {
			rest = append(rest, link)
		}
	}
	return rest
}

// collect gives the roots of the links that stay in the window to the collector. When it returns, the other links are durable.
// passed is the delete guard's verdict on the rest of the window.
func (l *windowLinks) collect(ctx context.Context, passed verdict, into *rootCollector) error {
	removable, kept := into.adder(l.permits(l.rest, passed)), into.adder(always(neverDelete))
	deletes, err := l.deletesBesidePending(ctx)
	if err != nil {
		return err
	}
	if err := l.collectRemoving(ctx, passed, removable); err != nil {
		return err
	}
	for _, links := range l.rest.Links {
		found, err := l.separate(ctx, links.Route, links.Keeping, false, kept)
		if err != nil {
			return err
		}
		l.aside = append(l.aside, found...)
	}
	refused, err := l.setAside(ctx, deletes)
	if err != nil {
		return err
	}
	for _, links := range byRoute(refused) {
		if err := l.follow(ctx, links.Route, links.Removing, true, removable); err != nil {
			return err
		}
		if err := l.follow(ctx, links.Route, links.Keeping, false, kept); err != nil {
			return err
		}
	}
	return nil
}

// deletesBesidePending counts what the rest of the window deletes, if the guard has not seen some links that may have removed roots.
// The capture counts those later, and has to add this number.
func (l *windowLinks) deletesBesidePending(ctx context.Context) (int64, error) {
	if !l.guarded() || !slices.ContainsFunc(l.aside, func(c store.FanOutChange) bool { return c.Removing }) {
		return 0, nil
	}
	_, deletes, err := l.findGone(ctx, l.rest, countOptions{exact: true})
	return deletes, err
}

// collectRemoving follows the links that may have removed roots. Fan-outs that really delete documents stay in the window. Otherwise
// the capture would count them together with those of other windows, which the guard has passed one by one.
func (l *windowLinks) collectRemoving(ctx context.Context, passed verdict, page func([]model.Key) error) error {
	mayFanOut := func(links messages.Links) bool { return len(links.Removing) > 0 && l.mayFanOut(links.Route) }
	if passed.all != nil && (len(passed.all) <= l.job.Limits().MaxBatchSize || !slices.ContainsFunc(l.rest.Links, mayFanOut)) {
		return page(passed.all)
	}
	var found []store.FanOutChange
	for _, links := range l.rest.Links {
		more, err := l.separate(ctx, links.Route, links.Removing, true, page)
		if err != nil {
			return err
		}
		found = append(found, more...)
	}
	noneGone := passed.gone != nil && len(passed.gone) == 0
	if len(found) > 0 && l.guarded() && !noneGone {
		fanOuts := &messages.Window{Links: byRoute(found)}
		_, deletes, err := l.findGone(ctx, fanOuts, countOptions{limit: 0})
		if err != nil {
			return err
		}
		if deletes > 0 {
			return l.removing(ctx, fanOuts, page)
		}
	}
	l.aside = append(l.aside, found...)
	return nil
}

// separate calls page with the roots of a route's ordinary links, and returns the links that lead to many roots.
func (l *windowLinks) separate(
	ctx context.Context, route string, links []string, removing bool, page func([]model.Key) error,
) (found []store.FanOutChange, err error) {
	follow := func(links []string, page func([]model.Key) error) error {
		return l.follow(ctx, route, links, removing, page)
	}
	if len(links) == 0 || !l.mayFanOut(route) {
		return nil, follow(links, page)
	}
	s := separator{follow: follow, batch: l.job.Limits().MaxBatchSize, ordinary: page}
	s.fanOut = func(link string, roots int) {
		found = append(found, store.FanOutChange{FanOutLink: store.FanOutLink{Route: route, Link: link}, Roots: roots, Removing: removing})
	}
	err = s.separate(links)
	return found, err
}

// mayFanOut reports whether links of a route may be set aside. The link of a direct route is itself the key of its one root.
func (l *windowLinks) mayFanOut(route string) bool {
	if l.whole {
		return false
	}
	direct, known := l.direct[route]
	if !known {
		var parsed struct{ Direct bool }
		_ = json.Unmarshal([]byte(route), &parsed) // following the route reports an error in it
		direct = parsed.Direct
		l.direct[route] = direct
	}
	return !direct
}

// setAside stores the fan-outs, and returns those for which there is no room.
func (l *windowLinks) setAside(ctx context.Context, deletes int64) (refused []store.FanOutChange, err error) {
	if len(l.aside) == 0 {
		return nil, nil
	}
	// If there is no room for all, the largest go first.
	slices.SortStableFunc(l.aside, func(a, b store.FanOutChange) int { return cmp.Compare(b.Roots, a.Roots) })
	committed := cmp.Or(l.rest.Committed, time.Now())
	err = l.job.Env.Store.UpdateFanOuts(ctx, l.job.View.ID(), l.job.View.Run.Generation, func(f *store.FanOuts) (changed bool) {
		refused, changed = f.Ask(l.aside, committed, deletes)
		return changed
	})
	return refused, err
}

// takeBack ends the pending fan-outs whose links the capture has put into a window for the delete guard. That window reads their
// roots, and they must not be counted a second time.
func (d *deriver) takeBack(ctx context.Context, delivery *streams.Delivery, w *messages.Window) error {
	records, generation := d.job.Env.Store, d.job.View.Run.Generation
	before, err := records.LoadFanOuts(ctx, d.job.View.ID(), generation)
	if err != nil {
		return err
	}
	// While this deriver has the window no other can ask for a pass, so all the requests so far are older than the window's read.
	if err := delivery.BeginEffect(ctx); err != nil {
		return err
	}
	return records.UpdateFanOuts(ctx, d.job.View.ID(), generation, func(f *store.FanOuts) bool {
		for _, links := range w.Links {
			for _, link := range links.Removing {
				f.Withdraw(store.FanOutLink{Route: links.Route, Link: link}, before.Serial)
			}
		}
		return true
	})
}

// byRoute puts changes into the form that a window has.
func byRoute(changes []store.FanOutChange) (routes []messages.Links) {
	for _, change := range changes {
		at := slices.IndexFunc(routes, func(links messages.Links) bool { return links.Route == change.Route })
		if at < 0 {
			at = len(routes)
			routes = append(routes, messages.Links{Route: change.Route})
		}
		if change.Removing {
			routes[at].Removing = append(routes[at].Removing, change.Link)
		} else {
			routes[at].Keeping = append(routes[at].Keeping, change.Link)
		}
	}
	return routes
}
