package query

import (
	"fmt"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Dialect is a database's flavour of SQL.
type Dialect string

// The dialects.
const (
	TSQL     Dialect = "tsql"
	Postgres Dialect = "postgres"
	SQLite   Dialect = "sqlite"
)

// DialectOf is the dialect that a source speaks.
func DialectOf(source *model.SourceKind) Dialect { return Dialect(source.Dialect) }

// Known reports whether the dialect is TSQL, Postgres or SQLite. There is no default, and a connector with any other dialect is refused.
func (d Dialect) Known() bool { return d == TSQL || d == Postgres || d == SQLite }

// Syntax is the dialect's grammar.
func (d Dialect) Syntax() *syntax.Dialect {
	switch d {
	case Postgres:
		return syntax.Postgres
	case SQLite:
		return syntax.SQLite
	case TSQL:
		return syntax.TSQL
	}
	panic(fmt.Sprintf("the dialect %q is unknown", string(d)))
}

// Quote makes an identifier of any text.
func (d Dialect) Quote(identifier string) string {
	if d == TSQL {
		return "[" + strings.ReplaceAll(identifier, "]", "]]") + "]"
	}
	return `"` + strings.ReplaceAll(identifier, `"`, `""`) + `"`
}

// QuoteTable spells a table for a statement.
func (d Dialect) QuoteTable(table model.TableName) string {
	return spellTable(table, d.Quote)
}

// Literal makes a string constant of any text.
func (d Dialect) Literal(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	switch {
	case d == TSQL:
		return "N" + quoted
	case d == SQLite:
		// A statement cannot hold a zero byte.
		return strings.ReplaceAll(quoted, "\x00", "'||char(0)||'")
	case strings.Contains(text, `\`):
		// This form means the same whatever standard_conforming_strings is.
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}

func spellTable(table model.TableName, spell func(string) string) string {
	name := spell(table.Name)
	switch {
	case table.Database != "" && table.Schema == "":
		return spell(table.Database) + ".." + name
	case table.Database != "":
		return spell(table.Database) + "." + spell(table.Schema) + "." + name
	case table.Schema != "":
		return spell(table.Schema) + "." + name
	}
	return name
}

// Spell is Quote for SQL that people read: it leaves out quotes that are not needed.
func (d Dialect) Spell(identifier string) string {
	if d.Syntax().IsBare(identifier) {
		return identifier
	}
	return d.Quote(identifier)
}

// SpellTable is QuoteTable for SQL that people read.
func (d Dialect) SpellTable(table model.TableName) string { return spellTable(table, d.Spell) }

// Fold normalises a name's case, so that two names that the database may treat as the same are equal.
func (d Dialect) Fold(name string) string {
	switch d {
	case Postgres:
		return name
	case SQLite:
		return syntax.Upper(name)
	}
	return strings.ToUpper(name)
}

// ParseTableName reads "table" or "schema.table" as a statement would spell
// it: dbo.[My Table]. PostgreSQL folds the parts that are not quoted.
func ParseTableName(d Dialect, text string) (model.TableName, error) {
	parts, ok := syntax.ParseName(d.Syntax(), text)
	if !ok || len(parts) > 2 {
		return model.TableName{}, fmt.Errorf("%q is not a table name: "+
			"write table or schema.table, and quote a part with spaces or signs, as in %s",
			syntax.Excerpt(text), d.Quote("My Table"))
	}
	name := NameOf(parts)
	return model.TableName{Schema: name.Schema, Name: name.Name}, nil
}

// NameOf makes a name of its dotted parts.
func NameOf(parts []string) Name {
	var last [3]string
	n := min(3, len(parts))
	copy(last[3-n:], parts[len(parts)-n:])
	return Name{Database: last[0], Schema: last[1], Name: last[2]}
}

// String is the name for people. It is not quoted, and never goes into SQL.
func (n Name) String() string { return strings.TrimLeft(n.Database+"."+n.Schema+".", ".") + n.Name }

// TableModel generates the single level of a table entity.
func TableModel(d Dialect, table *model.TableSource) model.Level {
	columns := make([]string, len(table.Columns))
	for i, column := range table.Columns {
		columns[i] = "t." + d.Quote(column.Name)
	}
	return model.Level{
		Name:  model.RootName,
		Query: "SELECT " + strings.Join(columns, ", ") + " FROM " + d.QuoteTable(table.Name) + " t",
		Key:   table.Key,
	}
}

// Redact replaces the literals of a statement by ? and drops its comments. The text need not be valid.
func Redact(d Dialect, sql string) string { return syntax.Redact(d.Syntax(), sql) }

// LineComments gives the offsets at which each -- comment of a statement begins and ends. The text need not be valid.
func LineComments(d Dialect, sql string) (found [][2]int) {
	for _, comment := range syntax.Comments(d.Syntax(), sql) {
		if sql[comment.Start] == '-' {
			found = append(found, [2]int{comment.Start, comment.End})
		}
	}
	return found
}
