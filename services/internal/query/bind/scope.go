package bind

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A scope is what a name can stand for at some place in a statement.
type scope struct {
	outer   *scope
	sources []*Source
	// labels holds the select list by label, in places where the dialect lets a name refer to a label if no column matches.
	labels map[string]*Output
}

// A reference is what a name stands for: a column, the first of several columns that is not NULL, or an output.
type reference struct {
	column    Column
	coalesced []Column
	output    *Output
	// rolledUp is set when a ROLLUP may put NULL in the column's place.
	rolledUp bool
}

// resolve finds what a name stands for, and adds it to what is used.
func (b *binder) resolve(ref *syntax.Column, at place) {
	t := at.block.setting.text
	if len(ref.Qualifier) == 0 {
		at.scope.notePossible(ref.Name)
	}
	for s := at.scope; s != nil; s = s.outer {
		sources := s.sources
		if len(ref.Qualifier) > 0 {
			sources = b.qualified(t, ref.Qualifier, s, ref.Start)
			if sources == nil {
				continue
			}
		}
		if c, settled := b.among(t, ref, sources); settled {
			if c.Source != nil {
				b.refer(ref, c, at)
				s.noteShadowed(ref, c)
			}
			return
		}
		if len(ref.Qualifier) > 0 {
			b.suspectColumn(t, ref, model.SQLError.Issue("%s has no column %q", sources[0], syntax.Excerpt(ref.Name)))
			return
		}
		if o := s.labels[b.Dialect.Fold(ref.Name)]; o != nil {
			o.Referred = true
			at.uses.Include(o.Uses)
			at.block.resolved[ref] = reference{column: o.Column, output: o}
			return
		}
	}
	switch {
	case len(ref.Qualifier) > 0:
		b.flagUnknownAlias(t, ref.Start, ref.Qualifier)
	case b.Dialect == query.Postgres && !b.Strict && b.readWholeRow(ref.Span, []string{ref.Name}, at):
	default:
		b.suspectColumn(t, ref, model.SQLError.Issue("no table here has a column %q", syntax.Excerpt(ref.Name)).
			WithHint("Name a column that a table declares. A string goes between single quotes."))
	}
}

// suspectColumn reports a name that stands for no column.
func (b *binder) suspectColumn(t *text, ref *syntax.Column, issue model.Issue) {
	if b.Dialect == query.SQLite && slices.Contains([]string{"rowid", "_rowid_", "oid"}, strings.ToLower(ref.Name)) {
		issue = issue.WithHint("Name the table's INTEGER PRIMARY KEY, or give it one. Without that, VACUUM may change a rowid unseen.")
	}
	b.suspect(t, ref.Start, issue)
}

// refer records that a name stands for a column.
func (b *binder) refer(ref *syntax.Column, c Column, at place) {
	t, source := at.block.setting.text, c.Source
	found := reference{column: c, rolledUp: source.Block.rollsUp(ref)}
	if all := source.coalesced[c.Index]; all != nil && len(ref.Qualifier) == 0 {
		found = reference{coalesced: all}
		for _, other := range all[1:] {
			at.uses.read(other)
		}
	}
	at.block.resolved[ref] = found
	at.uses.read(c)
	if inner := c.Output(); inner != nil && inner.clock {
		b.clocks = append(b.clocks, t.position(ref.Start))
	}
	if len(ref.Qualifier) > 1 {
		// A derived table that takes the place of a view or a table has no schema.
		t.adapt(ref.Span, func(*renderer) string {
			if source.replaced || source.Inner != nil && source.Inner.setting.text.changed {
				return c.sql()
			}
			return t.at(ref.Span)
		})
	}
}

// rollsUp reports whether a column of the block is read after a ROLLUP that may replace it by NULL.
func (b *Block) rollsUp(ref *syntax.Column) bool {
	if !b.HasRollup || b.filtering {
		return false
	}
	return !slices.ContainsFunc(b.Query.Select.GroupBy, func(term syntax.Expr) bool {
		plain, ok := term.(*syntax.Column)
		return ok && plain.Name == ref.Name && slices.Equal(plain.Qualifier, ref.Qualifier)
	})
}

func (b *binder) flagUnknownAlias(t *text, pos int, qualifier []string) {
	b.flag(t, pos, model.UnknownAlias.Issue("no table here is called %q", syntax.Excerpt(strings.Join(qualifier, "."))))
}

// among looks for a column in some sources. settled is true if the search must not go on to an outer scope. The column can
// then still be zero, if it is not clear which source has it.
func (b *binder) among(t *text, ref *syntax.Column, sources []*Source) (found Column, settled bool) {
	qualified := len(ref.Qualifier) > 0
	var open []*Source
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
		if !ok || !qualified && s.merged[c.Index] != nil && slices.Contains(sources, s.merged[c.Index]) {
			continue
		}
		if found.Source != nil {
			b.flag(t, ref.Start, model.AmbiguousColumn.Issue("both %s and %s have a column %q", found.Source, s, syntax.Excerpt(ref.Name)))
			return Column{}, true
		}
		found = c
	}
	if found.Source != nil || open == nil {
		return found, found.Source != nil
	}
	if len(open) > 1 && b.Catalog == nil {
		return Column{}, true
	}
	if qualified && open[0].Name.Name == "" {
		b.checkFieldCall(t, ref)
	}
	if c, ok := open[0].Find(ref.Name); ok {
		return c, true
	}
	return open[0].addColumn(ref.Name), true
}

// qualified gives the sources of one scope that a qualifier names.
func (b *binder) qualified(t *text, qualifier []string, s *scope, pos int) []*Source {
	d, want := b.Dialect, query.NameOf(qualifier)
	exactly := func(source *Source) bool { return source.Alias == want.Name }
	same := func(x, y string) bool {
		return x == y || d != query.Postgres && strings.EqualFold(x, y) && d.Fold(x) == d.Fold(y)
	}
	var sources []*Source
	for _, source := range s.sources {
		sameSchema := !source.aliased && (source.Name.Schema == "" || same(source.Name.Schema, want.Schema))
		if same(source.Alias, want.Name) && (want.Schema == "" || sameSchema) {
			sources = append(sources, source)
		}
	}
	if d != query.TSQL || sources == nil {
		return sources
	}
	// Whether aliases are case-sensitive in SQL Server depends on the database's collation.
	if slices.ContainsFunc(sources, exactly) {
		return slices.DeleteFunc(sources, func(source *Source) bool { return !exactly(source) })
	}
	for outer := s.outer; outer != nil; outer = outer.outer {
		if slices.ContainsFunc(outer.sources, exactly) {
			b.flag(t, pos, model.AmbiguousColumn.Issue("the aliases %q and %q differ only in case", want.Name, sources[0].Alias).
				WithHint("Rename one of the aliases."))
		}
	}
	return sources
}

// plain returns the column that an expression refers to, if the expression is only a column reference.
func (b *Block) plain(e syntax.Expr) (Column, bool) {
	ref, _ := e.(*syntax.Column)
	c := b.resolved[ref].column
	return c, c.Source != nil
}

// checkFieldCall refuses f.name where PostgreSQL may read it as the call name(f).
func (b *binder) checkFieldCall(t *text, ref *syntax.Column) {
	if b.Dialect != query.Postgres {
		return
	}
	if f, exists, _ := b.lookUpFunction(query.Name{Name: ref.Name}); exists && !f.Deterministic {
		b.flag(t, ref.Start, model.NonDeterministicQuery.Issue("%q can be read as a call of a function that is not deterministic",
			syntax.Excerpt(ref.Name)).
			WithHint("If it is a column, write it without its alias."))
	}
}

// noteShadowed marks the columns of the outer scopes that an unqualified name stands for if the database does not give the
// column that was found this name. That depends on the type of a function's rows, and on whether names ignore case.
func (s *scope) noteShadowed(ref *syntax.Column, found Column) {
	certain := found.Source.Function == nil && !found.Source.unnamed[found.Index] && found.Name() == ref.Name
	if inner := found.Output(); inner != nil && !inner.Plain {
		certain = false // Its label may be our guess at the name that the database gives an expression.
	}
	if certain || len(ref.Qualifier) > 0 {
		return
	}
	for outer := s.outer; outer != nil; outer = outer.outer {
		for _, source := range outer.sources {
			if c, ok := source.Find(ref.Name); ok {
				source.Shadowed = append(source.Shadowed, c)
			}
		}
	}
}

// notePossible records an unqualified name as a possible column of every source in scope. It does so only if the columns
// of one of those sources are unknown.
func (s *scope) notePossible(name string) {
	inDoubt := false
	for at := s; at != nil; at = at.outer {
		inDoubt = inDoubt || slices.ContainsFunc(at.sources, func(source *Source) bool { return source.Open })
	}
	for at := s; at != nil && inDoubt; at = at.outer {
		for _, source := range at.sources {
			source.Possible = append(source.Possible, name)
		}
	}
}
