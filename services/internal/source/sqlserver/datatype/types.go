package datatype

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/tsql"
)

// A Declaration is a type as the catalog gives it.
type Declaration struct {
	Name string
	// Bytes is -1 for a (max) type.
	Bytes, Precision, Scale int
	Collation               sql.NullString
}

// Type is the declared type as a model knows it.
func (d Declaration) Type() model.Type {
	name, _, _ := strings.Cut(strings.ToLower(d.Name), "(")
	t := model.Type{Name: name, Family: familyOf(name)}
	switch name {
	case "tinyint":
		t.Precision = 3
	case "smallint":
		t.Precision = 5
	case "int":
		t.Precision = 10
	case "bigint":
		t.Precision = 19
	case "decimal", "numeric":
		t.Name = fmt.Sprintf("%s(%d,%d)", name, d.Precision, d.Scale)
		t.Precision = d.Precision
		t.Scale = d.Scale
	case "money":
		t.Precision = 19
		t.Scale = 4
	case "smallmoney":
		t.Precision = 10
		t.Scale = 4
	case "real":
		t.Precision = 24
	case "float":
		t.Precision = 53
	case "datetime":
		t.Scale = 3
	case "time", "datetime2", "datetimeoffset":
		t.Name = fmt.Sprintf("%s(%d)", name, d.Scale)
		t.Scale = d.Scale
	case "timestamp", "rowversion":
		t.Name = "binary(8)"
		t.Length = 8
	case "char", "varchar", "binary", "varbinary", "nchar", "nvarchar":
		t.Length = max(d.Bytes, 0)
		if name[0] == 'n' {
			t.Length /= 2
		}
		t.Name = name + "(max)"
		if t.Length > 0 {
			t.Name = fmt.Sprintf("%s(%d)", name, t.Length)
		}
	}
	if t.Family == model.Text {
		t.Collation = d.Collation.String
	}
	return t
}

func familyOf(base string) model.Family {
	switch base {
	case "bit":
		return model.Boolean
	case "tinyint", "smallint", "int", "bigint":
		return model.Integer
	case "decimal", "numeric", "money", "smallmoney":
		return model.Decimal
	case "real", "float":
		return model.Float
	case "char", "varchar", "text", "nchar", "nvarchar", "ntext":
		return model.Text
	case "binary", "varbinary", "image", "timestamp", "rowversion":
		return model.Binary
	case "date":
		return model.Date
	case "time":
		return model.Time
	case "smalldatetime", "datetime", "datetime2":
		return model.DateTime
	case "datetimeoffset":
		return model.DateTimeOffset
	case "uniqueidentifier":
		return model.UUID
	case tsql.VariantType:
		return model.Dynamic
	}
	return model.Other
}

// baseOf is a type's name without its length, precision or scale.
func baseOf(t model.Type) string {
	base, _, _ := strings.Cut(t.Name, "(")
	return base
}

// IsLarge reports whether a type's values can be stored outside their row.
func IsLarge(t model.Type) bool {
	return IsMax(t) || slices.Contains([]string{"text", "ntext", "image", "xml", "json", "geography", "geometry"}, t.Name)
}

// IsMax reports whether a type is varchar(max), nvarchar(max) or varbinary(max).
func IsMax(t model.Type) bool { return strings.HasSuffix(t.Name, "(max)") }

// InCodePage reports whether a type holds text in its collation's code page.
func InCodePage(t model.Type) bool { return t.Family == model.Text && t.Name[0] != 'n' }
