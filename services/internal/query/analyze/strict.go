package analyze

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query/bound"
)

// This file has what only the strict rules ask of a level's keys, groups and windows.

// checkKeyIsPlain refuses a key with an expression, and a root key or parent link with columns of several tables.
func (l *level) checkKeyIsPlain() {
	for _, o := range l.key {
		if !o.Plain {
			l.flag(o.Pos, model.KeyNotPlainColumn.Issue("%q is part of the key or the parent link, and is an expression", o.Label))
		}
	}
	var first *bound.Source
	for _, o := range l.matched {
		s := o.Column.Source
		first = cmp.Or(first, s)
		if s != nil && s != first {
			l.flag(o.Pos, model.KeyNotPlainColumn.Issue("%q comes from %s, and the rest of the %s from %s", o.Label, s, l.matchedAs(), first))
		}
	}
}

// checkLinkIdentifies checks that the link's parent columns identify exactly one item of the parent level.
func (l *level) checkLinkIdentifies() {
	parent := l.parent
	covers := func(outputs []*bound.Output) bool {
		return !slices.ContainsFunc(outputs, func(o *bound.Output) bool { return !slices.Contains(l.given, o) })
	}
	itemKey := parent.itemKey()
	switch {
	case covers(parent.key) && (parent.parent != nil || len(l.given) == len(parent.key)):
		return
	case parent.parent != nil && covers(itemKey) && l.linksUniqueKey(itemKey):
		return
	}
	l.flag(l.matched[0].Pos, model.ParentLinkMissing.Issue("parentLink pairs %s of level %s, whose key is %s",
		strings.Join(labelsOf(l.given), ", "), parent.name, strings.Join(labelsOf(parent.key), ", ")).
		WithHint("Pair every column of the parent's key and no other, or set options.lookupLinks to hang the level on any plain column."))
}

// linksUniqueKey reports whether the link includes a unique key of the table that the parent's items come from. It
// returns true if the table is unknown or is a view.
func (l *level) linksUniqueKey(itemKey []*bound.Output) bool {
	items := l.parent.anchor()
	if len(itemKey) > 0 {
		items = itemKey[len(itemKey)-1].Column.Source
	}
	if items == nil || items.Table == nil || items.Table.View {
		return true
	}
	return items.HasUniqueKey(func(c bound.Column) bool {
		return slices.ContainsFunc(l.given, func(o *bound.Output) bool { return o.Column == c })
	})
}

// checkRootsStayApart looks for groups and windows that mix the rows of several roots.
func (l *level) checkRootsStayApart() {
	top := l.statement.Top
	if slices.ContainsFunc(l.matched, func(o *bound.Output) bool { return o.Column.Source == nil }) {
		return // It is a column that the USING of a FULL JOIN merges, and that join is reported.
	}
	confines := func(terms []*bound.Term) bool {
		has := func(c bound.Column) bool {
			return slices.ContainsFunc(terms, func(t *bound.Term) bool { return t.Kind == bound.ColumnTerm && !t.Picked && t.Column == c })
		}
		return !slices.ContainsFunc(l.matched, func(o *bound.Output) bool { return !has(o.Column) }) ||
			l.anchor().HasUniqueKey(func(c bound.Column) bool { return has(c) && !c.Stored().Nullable })
	}
	names := strings.Join(lists.Map(l.matched, func(o *bound.Output) string { return o.Column.String() }), ", ")
	if top.Aggregated && !confines(top.Groups) {
		l.flag(l.tree.Start, model.NoLineagePath.Issue("a group can hold rows of several roots, since GROUP BY lacks the %s", l.matchedAs()).
			WithHint("Group by %s, or run snapshot-only.", names))
	}
	for _, w := range top.Windows {
		if !confines(w.Partition) {
			l.flag(w.Pos, model.NoLineagePath.Issue("this window can hold rows of several roots, since PARTITION BY lacks the %s", l.matchedAs()).
				WithHint("Partition by %s, or run snapshot-only.", names))
		}
	}
}
