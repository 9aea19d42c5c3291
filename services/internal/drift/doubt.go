package drift

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
)

// A Doubt says which values may have changed in the source without appearing in the log. The catalog cannot show whether they did
// change, so the target has to be compared with the source.
type Doubt struct {
	// Columns lists a table entity's columns whose values may have changed.
	Columns []string `json:"columns,omitempty"`
	// Whole is set if any part of a document may differ, and roots may have been added or removed.
	Whole bool `json:"whole,omitempty"`
}

// Any reports whether something is in doubt.
func (d Doubt) Any() bool { return d.Whole || len(d.Columns) > 0 }

// And merges two doubts into one that covers both.
func (d Doubt) And(other Doubt) Doubt {
	if d.Whole || other.Whole {
		return Doubt{Whole: true}
	}
	return Doubt{Columns: slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.Columns, other.Columns))))}
}

// Doubt returns a doubt about each column that the entity reads, unless the catalog proves that its values were not
// rewritten. A view that was defined again puts whole documents in doubt.
func (e Entity) Doubt(now Catalog) (doubt Doubt) {
	if e.Definition.SnapshotOnly {
		return doubt // The entity does not follow changes of values anyway.
	}
	for _, planned := range e.Planned {
		table := now[planned.Name]
		if planned.definedAgain(table) {
			doubt.Whole = true
		}
		if table == nil || table.Marks.ID != planned.Marks.ID {
			continue
		}
		rewritten := planned.Marks.Storage != table.Marks.Storage
		for _, was := range planned.Columns {
			is := find(table.Columns, func(is query.TableColumn) bool { return is.Marks.ID == was.Marks.ID })
			switch {
			case is == nil:
			case was.Link && was.Marks.TypeVersion != "" && was.Marks.TypeVersion != is.Marks.TypeVersion:
				// The log has an enum's label as it was at the time of the change. If the label was renamed since, the link leads
				// to no root.
				doubt.Whole = true
			case was.Read && rewritten && was.Marks.Version != is.Marks.Version:
				// A statement can filter, join and compute with any column that it reads.
				doubt = doubt.And(Doubt{Columns: []string{is.Name}, Whole: was.Key || e.Definition.Table == nil})
			}
		}
	}
	return doubt
}
