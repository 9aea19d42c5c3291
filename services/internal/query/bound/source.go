package bound

import (
	"maps"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Source is one entry of a FROM clause: a table, a derived table, a view, a CTE or a function. The rows of a subquery and
// those of a whole statement have a source too, which is in no FROM clause.
type Source struct {
	// Block is the block that it stands in.
	Block *Block
	// Pos is a position in the level's statement.
	Pos   int
	Alias string
	// Name is empty unless the source is a table or view. Table is nil unless the catalog has it.
	Name  query.Name
	Table *query.Table
	// Inner gives the source's rows. It is nil for a function, a table, and a view that is not unfolded.
	Inner *Block
	// Recurs is set when Inner is the recursive CTE that the source stands in.
	Recurs bool
	// View is the innermost view whose definition has the source. Untracked is set if changes inside it are not followed.
	View      *Source
	Untracked bool
	// Function is set for a function that gives rows.
	Function *Function

	// Columns are the names of its columns. If Open is set they are not known, and any name that is looked up is added.
	Columns []string
	Open    bool
	// Optional is set when an outer join may fill its columns with NULL.
	Optional bool
	// Starred is set when a star may stand for columns that are not marked as read.
	Starred bool
	// Possible are the unqualified names that may be its columns, where an open source leaves that in doubt.
	Possible []string
	// Shadowed are its columns that the database may read, under a name that was taken for a column of an inner query.
	Shadowed []Column

	Dialect query.Dialect
	Aliased bool
	Folded  map[string][]int
	// Unnamed holds the columns whose names are made up, since their expressions have no label.
	Unnamed map[int]bool
	// Mentions counts how often each column is named. NotNull holds the columns that WHERE requires to be NOT NULL.
	Mentions map[int]int
	NotNull  map[int]bool
	// Merged has the columns that USING hides behind those of another source. Coalesced has, for a column that a FULL JOIN's
	// USING merges, all the columns that its unqualified name stands for.
	Merged    map[int]*Source
	Coalesced map[int][]Column
	// Written is the table as the text has it. Replaced is set once a derived table has taken its place.
	Written  *syntax.Table
	Replaced bool
}

// IsTable reports whether the source is a table of the catalog, or a view that is treated as one.
func (s *Source) IsTable() bool { return s.Table != nil && s.Inner == nil }

// IsSubquery reports whether the source stands for the rows of a subquery in an expression.
func (s *Source) IsSubquery() bool { return s.Inner != nil && s.Inner.Usage >= AsExists }

// Within reports whether the source is inside a subquery of this usage.
func (s *Source) Within(usage Usage) bool {
	for b := s.Block; b != nil; b = b.Parent {
		if b.Usage == usage {
			return true
		}
	}
	return false
}

func (s *Source) AddColumn(name string) Column {
	folded := s.Dialect.Fold(name)
	s.Folded[folded] = append(s.Folded[folded], len(s.Columns))
	s.Columns = append(s.Columns, name)
	return Column{s, len(s.Columns) - 1}
}

// Find looks up a column by name. It prefers the exact spelling, since a database may distinguish names by case.
func (s *Source) Find(name string) (Column, bool) {
	candidates := s.Folded[s.Dialect.Fold(name)]
	for _, i := range candidates {
		if s.Columns[i] == name {
			return Column{s, i}, true
		}
	}
	if len(candidates) == 0 {
		return Column{}, false
	}
	return Column{s, candidates[0]}, true
}

// ReadColumns returns the columns that the statement reads, in the table's order.
func (s *Source) ReadColumns() []Column {
	var columns []Column
	for _, i := range slices.Sorted(maps.Keys(s.Mentions)) {
		columns = append(columns, Column{s, i})
	}
	return columns
}

func (s *Source) AllColumns() []Column {
	columns := make([]Column, len(s.Columns))
	for i := range columns {
		columns[i] = Column{s, i}
	}
	return columns
}

// String names the source for a message.
func (s *Source) String() string {
	if s.Table == nil {
		return syntax.Excerpt(s.Alias)
	}
	name := s.Table.Name.String()
	if s.Aliased {
		name += " (" + syntax.Excerpt(s.Alias) + ")"
	}
	if s.View != nil {
		name += " in view " + s.View.Table.Name.String()
	}
	return name
}

// A Column is a column of a source. The zero column is none.
type Column struct {
	Source *Source
	Index  int
}

// Name is the column's name in its source.
func (c Column) Name() string { return c.Source.Columns[c.Index] }

func (c Column) String() string { return c.Source.Alias + "." + c.Name() }

// SQL spells the column for the block that its source stands in.
func (c Column) SQL() string {
	d := c.Source.Dialect
	if c.Source.Alias == "" {
		return d.Spell(c.Name())
	}
	return d.Spell(c.Source.Alias) + "." + d.Spell(c.Name())
}

// Stored is the catalog's entry. The source must have a Table.
func (c Column) Stored() *query.TableColumn { return &c.Source.Table.Columns[c.Index] }

// Output is the output that a column of a derived table is, or nil.
func (c Column) Output() *Output {
	if c.Source == nil || c.Source.Inner == nil || c.Index >= len(c.Source.Inner.Outputs) {
		return nil
	}
	return c.Source.Inner.Outputs[c.Index]
}

// Types lists the types of the tables' columns that the column passes on unchanged.
func (c Column) Types() []model.Type {
	switch {
	case c.Source == nil, c.Source.Recurs:
		return nil
	case c.Source.IsTable():
		return []model.Type{c.Stored().Type}
	case c.Output() != nil:
		return c.Output().Types()
	}
	return nil
}

// Mentions counts how often the statement names the column.
func (c Column) Mentions() int { return c.Source.Mentions[c.Index] }

// Nullable reports whether the column can be NULL in a row of its SELECT.
func (c Column) Nullable() bool {
	s := c.Source
	switch {
	case s.NotNull[c.Index]:
		return false
	case s.Optional:
		return true
	case s.IsTable():
		return c.Stored().Nullable
	}
	inner := c.Output()
	if inner == nil || s.Recurs || s.IsSubquery() {
		return true
	}
	return inner.Nullable()
}

// Nullable reports whether the output can be NULL.
func (o *Output) Nullable() bool {
	if o.Branches != nil {
		return slices.ContainsFunc(o.Branches, (*Output).Nullable)
	}
	if o.Term != nil && o.Term.Kind == Constant {
		return !o.Term.isLiteral || o.Term.IsNull
	}
	return o.Column.Source == nil || o.Column.Nullable() || o.Block.Aggregated && !o.Block.GroupsBy(o.Column)
}

// Uses are the columns that something depends on, and the sources of its subqueries.
type Uses struct {
	Columns map[Column]bool
	Sources map[*Source]bool
}

// NewUses makes an empty set.
func NewUses() Uses { return Uses{Columns: map[Column]bool{}, Sources: map[*Source]bool{}} }

// Include adds all that other holds.
func (u Uses) Include(other Uses) {
	maps.Copy(u.Columns, other.Columns)
	maps.Copy(u.Sources, other.Sources)
}

// Read notes that the column is read, and with it all that it is made of.
func (u Uses) Read(c Column) {
	u.Columns[c] = true
	c.Source.Mentions[c.Index]++
	if inner := c.Output(); inner != nil && inner.Block.Effort.Spend(2*len(inner.Uses.Columns)) {
		u.Include(inner.Uses)
	}
	if c.Source.Function != nil {
		u.Include(c.Source.Function.Uses)
	}
}
