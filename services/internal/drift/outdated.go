package drift

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/query"
)

// Outdated reports whether a plan's tables have a change that must be judged before more is written. It is always false
// for tables that have just been recorded.
func Outdated(planned []Table, lookUp func([]query.Name) (query.Catalog, error)) (bool, error) {
	now, err := catalogOf(planned, lookUp)
	return err == nil && slices.ContainsFunc(planned, func(t Table) bool { return t.differs(now[t.Name]) }), err
}

func (t *Table) differs(now *query.Table) bool {
	if now == nil {
		return true
	}
	rewritten := t.Marks.Storage != now.Marks.Storage
	return t.Marks.ID != now.Marks.ID || !slices.Equal(t.PrimaryKey, now.PrimaryKey) || t.lacksOldValues(now) || t.redefined(now) ||
		!slices.EqualFunc(t.Columns, now.Columns, func(was Column, is query.TableColumn) bool {
			// A new enum label is harmless, but it must be recorded before a document holds it. Otherwise a later rename of the label
			// would go unnoticed.
			return was.Column == is.Column && was.Marks.ID == is.Marks.ID && was.Marks.Labels == is.Marks.Labels && !was.recomputed(&is) &&
				(!rewritten || was.Marks.Version == is.Marks.Version)
		})
}

func (c *Column) relabelled(now *query.TableColumn) bool {
	return !strings.HasPrefix(now.Marks.Labels, c.Marks.Labels)
}

// recomputed reports whether a computed column's expression has changed. It is false if none was recorded.
func (c *Column) recomputed(now *query.TableColumn) bool {
	return c.Marks.Expression != "" && c.Marks.Expression != now.Marks.Expression
}

// lacksOldValues reports whether the log no longer gives the old value of a column that the entity links by.
func (t *Table) lacksOldValues(now *query.Table) bool {
	if now.Capture.CuresBeforeImage && now.Capture.Keyless {
		return false // The source gives them again by itself, and its log makes up for the changes until then.
	}
	return slices.ContainsFunc(t.Columns, func(column Column) bool {
		is := columnOf(now, column.Name)
		return column.Link && is != nil && is.Captured && !is.BeforeImage
	})
}
