package changelog

import (
	"cmp"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// ALTER COLUMN converts a column's values without logging the new ones. A second ALTER can restore the old type before
// Rootstream notices the first. CDC records both statements. Under Change Tracking only the table's modify_date moves, as it
// does for any ALTER of the table or its indexes, and nothing says which column it was.

// A tableHistory is what the catalog shows of the statements that have altered a table.
type tableHistory struct {
	// Altered is the table's modify_date, in milliseconds.
	Altered int64 `json:"altered"`
	// Retypes counts the changes of a captured column's type under CDC. In a table's position, it counts those that a comparison
	// has covered.
	Retypes int `json:"retypes,omitempty"`
}

// retypesSQL is tableHistory.Retypes of the table o. Each capture instance has its own row for a statement.
const retypesSQL = `(SELECT COUNT(DISTINCT h.ddl_lsn) FROM cdc.ddl_history AS h
    WHERE h.source_object_id = o.object_id AND h.required_column_update = 1)`

// checkConversions asks for a comparison if a type may have been changed and changed back since the position.
func (l *log) checkConversions(state *captureState, tracked query.Tracked) {
	name := quoteTable(tracked.Name)
	saved, hasSaved := l.at.Tables[name]
	if !hasSaved {
		return
	}
	before := saved.History
	table := state.captures[tracked.Name][0]
	now := table.history
	var doubted bool
	switch underCDC := table.instance != ""; {
	case before == tableHistory{}:
		// A position of format 1 has no history. Its time is rounded down to the minute.
		doubted = !underCDC && !l.at.Time.IsZero() && now.Altered >= l.at.Time.Add(time.Minute).UnixMilli()
	case underCDC:
		// A single change shows in the column's type, so it needs no comparison. It is not marked as covered, since its reversal may
		// be recorded later.
		doubted = now.Retypes >= before.Retypes+2
		if !doubted {
			now.Retypes = min(now.Retypes, before.Retypes)
		}
	default:
		// The layout of Change Tracking is the primary key, whose values the server does not let an ALTER convert.
		readsOnlyKey := l.layouts[table.captureID].count(tracked.Watch) == len(tracked.Watch)
		opaque := slices.ContainsFunc(tracked.Nodes, func(n query.Node) bool { return n.Opaque })
		doubted = now.Altered != before.Altered && (!readsOnlyKey || opaque)
	}
	if doubted {
		l.doubt = cmp.Or(l.doubt, source.ErrConverted)
	}
	saved.History = now
	l.at.Tables[name] = saved
}
