package bind

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// resolve finds what a name stands for, and adds it to what is used.
func (b *binder) resolve(ref *syntax.Column, at place) {
	t := at.block.Setting.Text
	if len(ref.Qualifier) == 0 {
		at.scope.NotePossible(ref.Name)
	}
	for s := at.scope; s != nil; s = s.Outer {
		sources := s.Sources
		if len(ref.Qualifier) > 0 {
			sources = b.qualified(t, ref.Qualifier, s, ref.Start)
			if sources == nil {
				continue
			}
		}
		if c, settled := b.among(t, ref, sources); settled {
			if c.Source != nil {
				b.refer(ref, c, at)
				s.NoteShadowed(ref, c)
			}
			return
		}
		if b.resolveAsRowID(ref, sources, at) {
			return
		}
		if len(ref.Qualifier) > 0 {
			b.suspectColumn(t, ref, model.SQLError.Issue("%s has no column %q", sources[0], syntax.Excerpt(ref.Name)))
			return
		}
		if o := s.Labels[b.Dialect.Fold(ref.Name)]; o != nil {
			o.Referred = true
			at.uses.Include(o.Uses)
			at.block.Resolved[ref] = bound.Reference{Column: o.Column, Output: o}
			return
		}
	}
	switch {
	case len(ref.Qualifier) > 0:
		b.flagUnknownAlias(t, ref.Start, ref.Qualifier)
	case b.Dialect == query.Postgres && !b.Strict && b.readWholeRow(ref.Span, []string{ref.Name}, at):
	default:
		b.noteQuotedString(ref, at)
		b.suspectColumn(t, ref, model.SQLError.Issue("no table here has a column %q", syntax.Excerpt(ref.Name)).
			WithHint("Name a column that a table declares. A string goes between single quotes."))
	}
}

// suspectColumn reports a name that stands for no column.
func (b *binder) suspectColumn(t *bound.Text, ref *syntax.Column, issue model.Issue) {
	if b.Dialect == query.SQLite && isRowID(ref.Name) {
		issue = issue.WithHint("Name the table's INTEGER PRIMARY KEY, or give it one. Without that, VACUUM may change a rowid unseen.")
	}
	b.suspect(t, ref.Start, issue)
}

// refer records that a name stands for a column.
func (b *binder) refer(ref *syntax.Column, c bound.Column, at place) {
	t, source := at.block.Setting.Text, c.Source
	found := bound.Reference{Column: c, RolledUp: source.Block.RollsUp(ref)}
	if all := source.Coalesced[c.Index]; all != nil && len(ref.Qualifier) == 0 {
		found = bound.Reference{Coalesced: all}
		for _, other := range all[1:] {
			at.uses.Read(other)
		}
	}
	at.block.Resolved[ref] = found
	at.uses.Read(c)
	if inner := c.Output(); inner != nil && inner.Clock {
		b.clocks = append(b.clocks, t.Position(ref.Start))
	}
	if len(ref.Qualifier) > 1 {
		// A derived table that takes the place of a view or a table has no schema.
		t.Adapt(ref.Span, func(*bound.Renderer) string {
			if source.Replaced || source.Inner != nil && source.Inner.Setting.Text.Changed {
				return c.SQL()
			}
			return t.At(ref.Span)
		})
	}
}

func (b *binder) flagUnknownAlias(t *bound.Text, pos int, qualifier []string) {
	b.flag(t, pos, model.UnknownAlias.Issue("no table here is called %q", syntax.Excerpt(strings.Join(qualifier, "."))))
}

// among looks for a column in some sources. settled is true if the search must not go on to an outer scope. The column can
// then still be zero, if it is not clear which source has it.
func (b *binder) among(t *bound.Text, ref *syntax.Column, sources []*bound.Source) (found bound.Column, settled bool) {
	qualified := len(ref.Qualifier) > 0
	var open []*bound.Source
	for _, s := range sources {
		if s.Open {
			open = append(open, s)
			continue
		}
		c, ok := s.Find(ref.Name)
		if !ok && qualified && s.Function != nil && b.Dialect == query.Postgres {
			// The elements of an array may have fields.
			open = append(open, s)
		}
		if !ok || !qualified && s.Merged[c.Index] != nil && slices.Contains(sources, s.Merged[c.Index]) {
			continue
		}
		if found.Source != nil {
			b.flag(t, ref.Start, model.AmbiguousColumn.Issue("both %s and %s have a column %q", found.Source, s, syntax.Excerpt(ref.Name)))
			return bound.Column{}, true
		}
		found = c
	}
	if found.Source != nil || open == nil {
		return found, found.Source != nil
	}
	if len(open) > 1 && b.Catalog == nil {
		return bound.Column{}, true
	}
	if qualified && open[0].Name.Name == "" {
		b.checkFieldCall(t, ref)
	}
	if c, ok := open[0].Find(ref.Name); ok {
		return c, true
	}
	return open[0].AddColumn(ref.Name), true
}

// qualified gives the sources of one scope that a qualifier names.
func (b *binder) qualified(t *bound.Text, qualifier []string, s *bound.Scope, pos int) []*bound.Source {
	d, want := b.Dialect, query.NameOf(qualifier)
	exactly := func(source *bound.Source) bool { return source.Alias == want.Name }
	same := func(x, y string) bool {
		return x == y || d != query.Postgres && strings.EqualFold(x, y) && d.Fold(x) == d.Fold(y)
	}
	var sources []*bound.Source
	for _, source := range s.Sources {
		sameSchema := !source.Aliased && (source.Name.Schema == "" || same(source.Name.Schema, want.Schema))
		if same(source.Alias, want.Name) && (want.Schema == "" || sameSchema) {
			sources = append(sources, source)
		}
	}
	if d != query.TSQL || sources == nil {
		return sources
	}
	// Whether aliases are case-sensitive in SQL Server depends on the database's collation.
	if slices.ContainsFunc(sources, exactly) {
		return slices.DeleteFunc(sources, func(source *bound.Source) bool { return !exactly(source) })
	}
	for outer := s.Outer; outer != nil; outer = outer.Outer {
		if slices.ContainsFunc(outer.Sources, exactly) {
			b.flag(t, pos, model.AmbiguousColumn.Issue("the aliases %q and %q differ only in case", want.Name, sources[0].Alias).
				WithHint("Rename one of the aliases."))
		}
	}
	return sources
}

// checkFieldCall refuses f.name where PostgreSQL may read it as the call name(f).
func (b *binder) checkFieldCall(t *bound.Text, ref *syntax.Column) {
	if b.Dialect != query.Postgres {
		return
	}
	switch f, exists, _ := b.lookUpFunction(query.Name{Name: ref.Name}); {
	case !exists:
	case f.Deterministic && !f.BuiltIn && !f.ReadsNoTable && !b.Strict:
		b.flag(t, ref.Start, model.UserFunctionDependency.Issue("%q can be read as a call of a function that may read tables",
			syntax.Excerpt(ref.Name)).
			WithHint("If it is a column, write it without its alias. Otherwise write the function's expression in the statement."))
	case !f.Deterministic:
		b.flag(t, ref.Start, model.NonDeterministicQuery.Issue("%q can be read as a call of a function that is not deterministic",
			syntax.Excerpt(ref.Name)).
			WithHint("If it is a column, write it without its alias."))
	}
}
