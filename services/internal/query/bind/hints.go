package bind

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A hint such as NOLOCK would let a row into a document that is then rolled back, which no log reports. Others would lock the
// application's rows, or skip them. So such hints are left out, and a view that has one is read through its definition.

func (b *binder) dropLockHints(written *syntax.Table, t *bound.Text) {
	if !hasLockHints(written) {
		return
	}
	t.Change(written.LockHints, bound.InFrom, bound.Fixed(""))
	if !b.toldOfHints {
		b.toldOfHints = true
		issue := model.DirtyReadHint.Issue("table hints such as NOLOCK are left out, so that only committed rows are read")
		b.warn(t, written.LockHints.Start, issue.WithHint("Nothing needs doing. The option readConsistency sets the isolation."))
	}
}

func hasLockHints(written *syntax.Table) bool { return written.LockHints != syntax.Span{} }

// readsWithLockHints reports whether a view has such a hint, or a view under it does. seen holds the views that have been looked at.
func (b *binder) readsWithLockHints(view *query.Table, seen map[model.TableName]bool) bool {
	if view == nil || seen[view.Name] || len(seen) > MaxObjects {
		return false
	}
	seen[view.Name] = true
	tables := b.tablesIn(view)
	return slices.ContainsFunc(tables, hasLockHints) || slices.ContainsFunc(tables, func(written *syntax.Table) bool {
		_, inner, _ := b.findTable(query.NameOf(written.Name), &bound.Source{Table: view})
		return b.readsWithLockHints(inner, seen)
	})
}

// tablesIn lists what the definition of a T-SQL view names.
func (b *binder) tablesIn(view *query.Table) []*syntax.Table {
	if b.Dialect != query.TSQL || view.Definition == "" {
		return nil
	}
	if q, _ := syntax.ParseView(b.Dialect.Syntax(), view.Definition); q != nil {
		return q.Tables
	}
	return nil
}
