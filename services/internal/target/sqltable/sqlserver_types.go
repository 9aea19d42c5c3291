package sqltable

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/tsql"
)

// sqlServerTypes has the sizes that a declaration without any gives.
var sqlServerTypes = map[string]model.Type{
	"bit":              {Family: model.Boolean},
	"tinyint":          {Family: model.Integer, Precision: 3},
	"smallint":         {Family: model.Integer, Precision: 5},
	"int":              {Family: model.Integer, Precision: 10},
	"integer":          {Family: model.Integer, Precision: 10},
	"bigint":           {Family: model.Integer, Precision: 19},
	"decimal":          {Family: model.Decimal, Precision: 18},
	"numeric":          {Family: model.Decimal, Precision: 18},
	"money":            {Family: model.Decimal, Precision: 19, Scale: 4},
	"smallmoney":       {Family: model.Decimal, Precision: 10, Scale: 4},
	"real":             {Family: model.Float, Precision: 24},
	"float":            {Family: model.Float, Precision: 53},
	"char":             {Family: model.Text, Length: 1},
	"varchar":          {Family: model.Text, Length: 1},
	"nchar":            {Family: model.Text, Length: 1},
	"nvarchar":         {Family: model.Text, Length: 1},
	"text":             {Family: model.Text},
	"ntext":            {Family: model.Text},
	"binary":           {Family: model.Binary, Length: 1},
	"varbinary":        {Family: model.Binary, Length: 1},
	"image":            {Family: model.Binary},
	"date":             {Family: model.Date},
	"time":             {Family: model.Time, Scale: 7},
	"smalldatetime":    {Family: model.DateTime},
	"datetime":         {Family: model.DateTime, Scale: 3},
	"datetime2":        {Family: model.DateTime, Scale: 7},
	"datetimeoffset":   {Family: model.DateTimeOffset, Scale: 7},
	"uniqueidentifier": {Family: model.UUID},
}

// sqlServerOpaque are the other types that can be written, each from a column of the same type.
var sqlServerOpaque = []string{"xml", "hierarchyid", "geography", "geometry", tsql.VariantType}

const (
	// binaryCollation tells all characters apart, as PostgreSQL and SQLite do.
	binaryCollation = "Latin1_General_100_BIN2"
	maxKeyBytes     = 900
	maxInRowBytes   = 8000
	maxPrecision    = 38
)

var collationName = regexp.MustCompile(`^\w+$`)

func sqlServerType(declaration string) columnType {
	base, sizes := splitDeclaration(declaration)
	t := columnType{Type: sqlServerTypes[base], engine: query.TSQL, base: base}
	t.Name, t.Family = declaration, cmp.Or(t.Family, model.Other)
	switch {
	case strings.HasSuffix(strings.ToLower(declaration), "(max)"):
		t.Length = 0
	case len(sizes) == 0:
	case t.Length > 0:
		t.Length = sizes[0]
	case t.Family == model.Decimal:
		t.Precision, t.Scale = sizes[0], append(sizes, 0)[1]
	case t.Family == model.Float && sizes[0] <= 24:
		t.Precision = 24
	case t.Scale > 0:
		t.Scale = sizes[0]
	}
	return t
}

func (*sqlServer) dialect() query.Dialect { return query.TSQL }

func (*sqlServer) typeNamed(declaration string) columnType { return sqlServerType(declaration) }

func (*sqlServer) typeFor(from columnType, key bool) columnType {
	_, usual := sqlServerTypes[from.base]
	own := from.engine == query.TSQL && (usual || slices.Contains(sqlServerOpaque, from.base)) && declaration.MatchString(from.Name)
	t := sqlServerType(sqlServerNameFor(from, key))
	if own {
		t = sqlServerType(from.Name)
	}
	switch {
	case t.Family != model.Text:
	case own && collationName.MatchString(from.Collation):
		t.Collation = from.Collation
	case key && !own:
		t.Collation = binaryCollation
	}
	return t
}

func sqlServerNameFor(from columnType, key bool) string {
	sized := func(base string, length, unit int) string {
		switch {
		case key && (length == 0 || length*unit > maxKeyBytes):
			length = maxKeyBytes / unit
		case length == 0 || length*unit > maxInRowBytes:
			return base + "(max)"
		}
		return fmt.Sprintf("%s(%d)", base, length)
	}
	switch from.Family {
	case model.Boolean:
		return "bit"
	case model.Integer:
		return integerName(from, "smallint", "int")
	case model.Decimal:
		scale := max(from.Scale, 0)
		if from.Precision == 0 {
			return "decimal(38,18)"
		} else if precision := max(from.Precision-from.Scale, 0) + scale; precision <= maxPrecision {
			return fmt.Sprintf("decimal(%d,%d)", precision, scale)
		}
	case model.Float:
		if from.Precision == 24 {
			return "real"
		}
		return "float"
	case model.Text:
		return sized("nvarchar", textLength(query.TSQL, from), 2)
	case model.Binary:
		return sized("varbinary", from.Length, 1)
	case model.Date:
		return "date"
	case model.Time, model.DateTimeOffset:
		return fmt.Sprintf("%s(%d)", from.Family, from.Scale)
	case model.DateTime:
		return fmt.Sprintf("datetime2(%d)", from.Scale)
	case model.UUID:
		return "uniqueidentifier"
	}
	return sized("nvarchar", 0, 2)
}

func (*sqlServer) createSchema(name string) string { return "CREATE SCHEMA " + query.TSQL.Quote(name) }

func (*sqlServer) declare(c column) string {
	text := query.TSQL.Quote(c.name) + " " + c.Name + c.collate()
	if c.nullable {
		return text + " NULL"
	}
	return text + " NOT NULL"
}

func (s *sqlServer) retype(c column) string { return "ALTER COLUMN " + s.declare(c) }

// collate is the COLLATE clause of a SQL Server type, if it needs one.
func (t columnType) collate() string {
	if t.Family != model.Text || t.Collation == "" {
		return ""
	}
	return " COLLATE " + t.Collation
}
