package compare

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/capture/changelog"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
)

// Changes tracks which roots changed in the source while their documents were being compared. Such a document may differ only
// because its update has not arrived yet.
type Changes struct {
	log    *changelog.Follower
	reader *assemble.Assembler
	plan   *query.Plan
	tap    changelog.Tap
}

// WatchChanges records the log's changes until stop is called. log is nil for an entity that follows no log.
func WatchChanges(log *changelog.Follower, reader *assemble.Assembler, plan *query.Plan) (c *Changes, stop func()) {
	c = &Changes{log: log, reader: reader, plan: plan}
	if log == nil {
		return c, func() {}
	}
	return c, log.Attach(&c.tap)
}

// AddFanOuts counts the roots of pending fan-outs as changed, although their changes may be older than the watch.
func (c *Changes) AddFanOuts(pending store.FanOuts) {
	for route, links := range pending.Routes {
		c.tap.Add([]messages.Links{{Route: route, Keeping: slices.Collect(maps.Keys(links))}})
	}
}

// Part splits the findings in two. certain has those whose roots have not changed since the watch began, and changed has the
// rest. While a refresh is due, or if a search fails, every root counts as changed.
//
// A link is followed through the rows as they are now, so it misses its root if a row on the route has changed since. That later
// change is recorded too, and its route is shorter. Part therefore makes one more round for each hop.
func (c *Changes) Part(ctx context.Context, findings []Finding) (certain, changed []Finding, err error) {
	if c.log == nil || len(findings) == 0 {
		return findings, nil, nil
	}
	touched := make(map[string]bool, len(findings))
	for _, f := range findings {
		touched[f.ID] = false
	}
	touch := func(keys []model.Key) error {
		for _, key := range keys {
			id := c.reader.Layout.ID(key)
			if _, suspect := touched[id]; suspect {
				touched[id] = true
			}
		}
		return nil
	}
	for range Rounds(c.plan) {
		if err := c.log.PublishCommitted(ctx); err != nil {
			return nil, nil, err
		}
		byRoute, whole := c.tap.Take()
		if !whole {
			return nil, findings, nil
		}
		if len(byRoute) == 0 {
			break
		}
		for route, links := range byRoute {
			if err := c.reader.Linked(ctx, route, links, touch); errors.Is(err, source.ErrSearchFailed) {
				return nil, findings, nil
			} else if err != nil {
				return nil, nil, failure.OfSource(err)
			}
		}
	}
	if everyRoot, err := c.log.SawRefresh(ctx, &c.tap); err != nil || everyRoot {
		return nil, findings, err
	}
	for _, f := range findings {
		if touched[f.ID] {
			changed = append(changed, f)
		} else {
			certain = append(certain, f)
		}
	}
	return certain, changed, nil
}

// Rounds is the most times that Part catches up with the log: once, and once more for each hop of the longest route.
func Rounds(plan *query.Plan) int {
	longest := 0
	for _, table := range plan.Tables {
		for _, node := range table.Nodes {
			longest = max(longest, hops(node.Route))
		}
	}
	if plan.Clock != nil {
		for _, route := range plan.Clock.Routes {
			longest = max(longest, hops(route))
		}
	}
	return longest + 1
}

// hops counts the tables on a route.
func hops(route query.Route) int {
	count := len(route.Hops)
	for _, search := range route.Searches {
		count += len(search.Tables)
	}
	return count
}
