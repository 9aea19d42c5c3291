package query

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
)

// CanFollow reports whether a hop compares two columns as the statement does.
// A hop sends one side as values of its column's type and collation, or joins
// the two columns again, so the database converts as it did before.
func (d Dialect) CanFollow(a, b model.Type) bool {
	switch {
	case d == SQLite:
		// The left side's collation and the affinities decide, and a hop keeps both.
		return true
	case a.Collation != b.Collation && a.Collation != "" && b.Collation != "":
		return false
	case a.Family == model.Other || b.Family == model.Other:
		return a.Name == b.Name
	}
	return isScalar(a) && isScalar(b)
}

func isScalar(t model.Type) bool {
	return t.Family != model.Array && t.Family != model.Object && t.Family != model.JSON && t.Family != model.Dynamic
}

// FindsRowsBy reports whether a row can be looked up by a key of this type. SQL Server has no equality for most of the
// types listed, and comparing a sql_variant needs its base type.
func (d Dialect) FindsRowsBy(t model.Type) bool {
	return d != TSQL || !slices.Contains([]string{"text", "ntext", "image", "xml", "geography", "geometry", "sql_variant"}, t.Name)
}

// GroupsWithin reports whether all values of the type grouped that fall into one group compare the same way with a value
// of the type other. That value is on the left of the comparison.
func (d Dialect) GroupsWithin(grouped, other model.Type) bool {
	switch d {
	case SQLite:
		return grouped.Collation == "" || grouped.Collation == other.Collation
	case Postgres:
		return !strings.HasSuffix(grouped.Name, "citext") || grouped.Name == other.Name
	}
	return true
}

// Interchangeable reports whether a value of one column can stand for an equal one of the other.
func (d Dialect) Interchangeable(a, b model.Type) bool {
	return a.OneSpelling() && a.Family == b.Family && a.Collation == "" && b.Collation == "" &&
		(d != SQLite || isNumericAffinity(a) == isNumericAffinity(b))
}

// IgnoresSpelling reports whether a text type is known to ignore case or accents in comparisons.
func (d Dialect) IgnoresSpelling(t model.Type) bool {
	collation := strings.ToUpper(t.Collation)
	switch d {
	case TSQL:
		return strings.Contains(collation, "_CI") || strings.Contains(collation, "_AI")
	case SQLite:
		return collation == "NOCASE"
	}
	return strings.HasSuffix(t.Name, "citext")
}

// isNumericAffinity applies SQLite's rules for the affinity of a declared type.
func isNumericAffinity(t model.Type) bool {
	name := strings.ToUpper(t.Name)
	has := func(part string) bool { return strings.Contains(name, part) }
	return has("INT") || name != "" && !has("CHAR") && !has("CLOB") && !has("TEXT") && !has("BLOB")
}

// CanCompare reports whether the database has an equality for the two types.
func (d Dialect) CanCompare(a, b model.Type) bool {
	class := func(t model.Type) model.Family {
		switch t.Family {
		case model.Decimal, model.Float:
			return model.Integer
		case model.DateTime, model.DateTimeOffset:
			return model.Date
		case model.Boolean:
			if d == TSQL {
				return model.Integer
			}
		}
		return t.Family
	}
	converts := func(t model.Type) bool {
		return t.Family == model.Other || t.Family == model.Dynamic || d == TSQL && t.Family == model.Text
	}
	return d == SQLite || class(a) == class(b) || converts(a) || converts(b)
}

// ComparesAlike reports whether a value compares the same way in a column of either type. It then makes no difference to a
// comparison which of the two a set operation or a COALESCE gives its result.
func (d Dialect) ComparesAlike(a, b model.Type) bool {
	if a.Collation != b.Collation {
		return false
	}
	if d == SQLite {
		return isNumericAffinity(a) == isNumericAffinity(b) && hasAffinity(a) == hasAffinity(b)
	}
	exact := func(t model.Type) bool { return t.Family == model.Integer || t.Family == model.Decimal }
	switch {
	case exact(a) && exact(b):
		return true
	case a.Family != b.Family:
		return false
	case a.Family == model.Text:
		return d == TSQL || isPadded(a) == isPadded(b) && d.IgnoresSpelling(a) == d.IgnoresSpelling(b)
	}
	return a.Name == b.Name
}

func hasAffinity(t model.Type) bool {
	return t.Name != "" && !strings.Contains(strings.ToUpper(t.Name), "BLOB")
}

func isPadded(t model.Type) bool {
	return t.Name == "bpchar" || strings.HasPrefix(t.Name, "char") && !strings.Contains(t.Name, "varying")
}

// GroupsExactly reports whether the values that fall into one group are the same for every function and comparison.
func (d Dialect) GroupsExactly(t model.Type) bool {
	if t.Family != model.Text && t.Family != model.Dynamic {
		return true
	}
	return d != TSQL && (t.Collation == "" || t.Collation == `"C"`) && !d.IgnoresSpelling(t)
}

// Orders reports whether ORDER BY accepts a type.
func (d Dialect) Orders(t model.Type) bool {
	if d == Postgres {
		unordered := []string{"json", "xml", "point", "line", "lseg", "box", "path", "polygon", "circle"}
		return !slices.Contains(unordered, strings.TrimSuffix(t.Name, "[]"))
	}
	return t.Name == "sql_variant" || d.FindsRowsBy(t)
}
