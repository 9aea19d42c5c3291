package analyze

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// foreignKeys judges the pairing of two columns by the declared foreign keys. It looks a table up when a key leads out of the model.
type foreignKeys struct {
	// tables has a nil entry for a table that could not be looked up.
	tables map[model.TableName]*query.Table
	lookUp func(tables, functions []query.Name) (query.Catalog, error)
}

// maxReferences bounds a chain of foreign keys.
const maxReferences = 16

func (f foreignKeys) table(name model.TableName) *query.Table {
	if _, asked := f.tables[name]; !asked {
		found, _ := f.lookUp([]query.Name{query.Name(name)}, nil) // Without the table there is no warning.
		f.tables[name] = found.Tables[query.Name(name)]
	}
	return f.tables[name]
}

// referredTo gives the columns that a column refers to directly.
func (f foreignKeys) referredTo(c query.ColumnRef) (columns []query.ColumnRef) {
	table := f.table(c.Table)
	if table == nil {
		return nil
	}
	for _, key := range table.ForeignKeys {
		if i := slices.Index(key.Columns, c.Column); i >= 0 && i < len(key.References) {
			columns = append(columns, query.ColumnRef{Table: key.Table, Column: key.References[i]})
		}
	}
	return columns
}

// chain gives a column and all that it refers to, directly or not. whole is false if some of those are not known.
func (f foreignKeys) chain(c query.ColumnRef) (columns []query.ColumnRef, whole bool) {
	columns = []query.ColumnRef{c}
	for i := 0; i < len(columns); i++ {
		if i == maxReferences || f.table(columns[i].Table) == nil {
			return nil, false
		}
		columns = lists.AppendNew(columns, f.referredTo(columns[i])...)
	}
	return columns, true
}

// agree reports whether two columns may hold the values of one key. Two of the same name are taken to, unless that is only "id".
func (f foreignKeys) agree(a, b query.ColumnRef) bool {
	meet := func(these, those []query.ColumnRef) bool {
		return slices.ContainsFunc(these, func(x query.ColumnRef) bool {
			return slices.ContainsFunc(those, func(y query.ColumnRef) bool {
				return x == y || strings.EqualFold(x.Column, y.Column) && !strings.EqualFold(x.Column, "id")
			})
		})
	}
	if meet(append(f.referredTo(a), a), append(f.referredTo(b), b)) {
		return true
	}
	these, whole := f.chain(a)
	those, alsoWhole := f.chain(b)
	return !whole || !alsoWhole || meet(these, those)
}

func (f foreignKeys) isPrimaryKey(c query.ColumnRef) bool {
	return slices.Equal(f.table(c.Table).PrimaryKey, []string{c.Column})
}

// contradiction says how the foreign keys contradict the pairing of two columns. It is empty if they do not. A column that is neither
// a key nor a foreign key may be a reference that nobody has declared, so it counts only if the pairing is a guess.
func (f foreignKeys) contradiction(a, b query.ColumnRef, guessed bool) string {
	// against gives what x refers to, if y is known to hold a key.
	against := func(x, y query.ColumnRef) string {
		referred := f.referredTo(x)
		inSameTable := func(c query.ColumnRef) bool {
			return c.Table == y.Table && slices.Contains(f.table(y.Table).PrimaryKey, y.Column)
		}
		if referred == nil || !f.isPrimaryKey(y) && f.referredTo(y) == nil && !slices.ContainsFunc(referred, inSameTable) {
			return ""
		}
		return fmt.Sprintf("%s refers to %s", spell(x), spell(referred[0]))
	}
	reason := against(a, b)
	if reason == "" {
		reason = against(b, a)
	}
	if reason == "" && (guessed || f.isPrimaryKey(a) && f.isPrimaryKey(b)) && a.Table != b.Table && f.likelyLink(a.Table, b.Table) != "" {
		reason = "no foreign key joins those columns"
	}
	if reason == "" || f.agree(a, b) {
		return ""
	}
	return reason
}

// likelyLink gives the join that the foreign keys declare between two tables, directly or through a third. It may be empty.
func (f foreignKeys) likelyLink(a, b model.TableName) string {
	between := func(from, to model.TableName) (joins []string) {
		for _, key := range f.table(from).ForeignKeys {
			if key.Table == to && len(key.References) == len(key.Columns) {
				joins = append(joins, spellKey(from, key))
			}
		}
		return joins
	}
	if joins := lists.AppendNew(between(a, b), between(b, a)...); len(joins) > 0 {
		return strings.Join(joins, ", or ")
	}
	for _, ends := range [][2]model.TableName{{a, b}, {b, a}} {
		for _, key := range f.table(ends[0]).ForeignKeys {
			if key.Table == ends[0] || ends[0] == ends[1] || len(key.References) != len(key.Columns) || f.table(key.Table) == nil {
				continue
			}
			if onward := between(key.Table, ends[1]); onward != nil {
				return fmt.Sprintf("%s, after a join of %s on %s", onward[0], key.Table, spellKey(ends[0], key))
			}
		}
	}
	return ""
}

func spell(c query.ColumnRef) string { return c.Table.Name + "." + c.Column }

func spellKey(from model.TableName, key query.ForeignKey) string {
	pairs := make([]string, len(key.Columns))
	for i, column := range key.Columns {
		pairs[i] = from.Name + "." + column + " = " + key.Table.Name + "." + key.References[i]
	}
	return strings.Join(pairs, " AND ")
}
