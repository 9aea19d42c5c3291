package changelog

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A refresh is what a change asks for beyond its links. A greater one includes the lesser.
type refresh uint8

const (
	noRefresh refresh = iota
	// refreshDocuments has every root read again.
	refreshDocuments
	// refreshRoots also has the documents deleted whose roots are gone.
	refreshRoots
)

// A refresher is the query.Node.RefreshesAll of one node, with its columns turned into indexes into the table's Watch.
type refresher struct {
	query.Changes
	asks refresh
	// updates are the columns whose update counts, and reads all the columns that the node reads.
	updates, reads []int
	// net says whether a net change (see source.Change.Net) that leaves the row in place counts.
	net bool
}

// refreshersOf returns a refresher for each of a table's nodes that can ask for a refresh.
func refreshersOf(plan *query.Plan, table *query.Tracked) (refreshers []refresher) {
	// A net change that leaves the row in place cannot alter the Carry columns, except for the spelling of text.
	mayChange := func(name string) bool {
		return !slices.ContainsFunc(table.Carry, func(c model.Column) bool { return c.Name == name && c.Type.Family != model.Text })
	}
	for _, node := range table.Nodes {
		r := refresher{Changes: node.RefreshesAll, asks: refreshDocuments}
		if !r.Insert && !r.Delete && !r.AnyUpdate && len(r.Update) == 0 {
			continue
		}
		if node.Level == plan.Root.Name {
			r.asks = refreshRoots // Only the root level's statement decides which roots there are.
		}
		for w, name := range table.Watch {
			if slices.Contains(r.Update, name) {
				r.updates = append(r.updates, w)
			}
			if slices.Contains(node.Reads, name) {
				r.reads = append(r.reads, w)
			}
		}
		r.net = r.Insert || r.AnyUpdate || slices.ContainsFunc(r.Update, mayChange)
		refreshers = append(refreshers, r)
	}
	return refreshers
}

func (r *refresher) selects(change *source.Change) bool {
	switch {
	case change.Op == source.Delete:
		return r.Delete
	case change.Op == source.Insert:
		return r.Insert || change.Net && r.net
	case change.Net:
		// The row may have been deleted and inserted again, which the log shows as a change of every column.
		everyColumn := !slices.Contains(change.Changed, false)
		return r.net && (r.AnyUpdate || everyColumn || changed(change, r.reads))
	}
	return r.AnyUpdate || changed(change, r.updates)
}

// refreshFor returns what a change asks of the refreshers of its table.
func refreshFor(refreshers []refresher, change *source.Change) refresh {
	asked := noRefresh
	for i := range refreshers {
		if refreshers[i].selects(change) {
			asked = max(asked, refreshers[i].asks)
		}
	}
	return asked
}
