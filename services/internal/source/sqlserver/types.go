package sqlserver

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/tsql"
)

// A declaration is a type as the catalog gives it.
type declaration struct {
	name string
	// bytes is -1 for a (max) type.
	bytes, precision, scale int
	collation               sql.NullString
}

func (d declaration) typeOf() model.Type {
	name, _, _ := strings.Cut(strings.ToLower(d.name), "(")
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
		t.Name, t.Precision, t.Scale = fmt.Sprintf("%s(%d,%d)", name, d.precision, d.scale), d.precision, d.scale
	case "money":
		t.Precision, t.Scale = 19, 4
	case "smallmoney":
		t.Precision, t.Scale = 10, 4
	case "real":
		t.Precision = 24
	case "float":
		t.Precision = 53
	case "datetime":
		t.Scale = 3
	case "time", "datetime2", "datetimeoffset":
		t.Name, t.Scale = fmt.Sprintf("%s(%d)", name, d.scale), d.scale
	case "timestamp", "rowversion":
		t.Name, t.Length = "binary(8)", 8
	case "char", "varchar", "binary", "varbinary", "nchar", "nvarchar":
		if t.Length = max(d.bytes, 0); name[0] == 'n' {
			t.Length /= 2
		}
		if t.Name = name + "(max)"; t.Length > 0 {
			t.Name = fmt.Sprintf("%s(%d)", name, t.Length)
		}
	}
	if t.Family == model.Text {
		t.Collation = d.collation.String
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

// isLarge reports whether a type's values can be stored outside their row.
func isLarge(t model.Type) bool {
	return strings.HasSuffix(t.Name, "(max)") ||
		slices.Contains([]string{"text", "ntext", "image", "xml", "json", "geography", "geometry"}, t.Name)
}

// inCodePage reports whether a type holds text in its collation's code page.
func inCodePage(t model.Type) bool { return t.Family == model.Text && t.Name[0] != 'n' }

// isPrinted reports whether a type is read as its tsql.Printed text.
func isPrinted(t model.Type) bool { return t.Family == model.Other || t.Family == model.Dynamic }

// fetched is the expression by which a column is read.
func fetched(column string, t model.Type) string {
	if isPrinted(t) {
		return tsql.Printed(column, t.Name)
	}
	return column
}

// typeSent is the type of a result's column, as far as the protocol tells.
func typeSent(column *sql.ColumnType) model.Type {
	d := declaration{name: strings.ToLower(column.DatabaseTypeName())}
	switch familyOf(d.name) {
	case model.Text, model.Binary:
		length, _ := column.Length()
		if d.name[0] == 'n' {
			length *= 2
		}
		if d.bytes = -1; length <= 8000 {
			d.bytes = int(length)
		}
	default:
		precision, scale, _ := column.DecimalSize()
		d.precision, d.scale = int(precision), int(scale)
	}
	return d.typeOf()
}

// sentAs reports whether a column of the planned type arrives in the type that was sent.
func sentAs(planned, sent model.Type) bool {
	switch {
	case isPrinted(planned):
		return sent.Family == model.Text
	case inCodePage(planned) && strings.HasSuffix(strings.ToUpper(planned.Collation), "_UTF8"):
		// The server recodes UTF-8 for a client that has not asked for it.
		return sent.Family == model.Text
	}
	// The driver calls numeric decimal.
	return strings.Replace(planned.Name, "numeric", "decimal", 1) == sent.Name
}

// render appends the JSON of a value that is not NULL.
func render(dst []byte, value driver.Value, column *model.Column) ([]byte, error) {
	switch v := value.(type) {
	case bool:
		return strconv.AppendBool(dst, v), nil
	case int64:
		return strconv.AppendInt(dst, v, 10), nil
	case float64:
		if column.Type.Name == "real" {
			return document.AppendFloat(dst, v, 32), nil
		}
		return document.AppendFloat(dst, v, 64), nil
	case string:
		if column.Type.Family != model.Dynamic {
			return document.AppendString(dst, v), nil
		}
		if typed, ok := tsql.AppendVariant(dst, v); ok {
			return typed, nil
		}
	case time.Time:
		return document.AppendTime(dst, v, column.Type.Family), nil
	case []byte:
		switch column.Type.Family {
		case model.Decimal:
			return document.AppendDecimal(dst, v), nil
		case model.UUID:
			if len(v) == guidBytes {
				return appendGUID(dst, v), nil
			}
		default:
			return document.AppendBinary(dst, v), nil
		}
	}
	return dst, model.SourceShapeChanged.Issue("column %q of type %s arrived as a %T", column.Name, column.Type.Name, value).Transient()
}

const guidBytes = 16

// appendGUID appends a uniqueidentifier, whose first three groups are stored with their bytes reversed.
func appendGUID(dst, stored []byte) []byte {
	const digits = "0123456789ABCDEF"
	dst = append(dst, '"')
	for place, i := range [guidBytes]int{3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15} {
		if place == 4 || place == 6 || place == 8 || place == 10 {
			dst = append(dst, '-')
		}
		dst = append(dst, digits[stored[i]>>4], digits[stored[i]&0xf])
	}
	return append(dst, '"')
}
