package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

func (s *Session) visibleObject(id value.Value) *object {
	if o := s.db.objectByID(int(id.N)); o != nil && s.sees(o) {
		return o
	}
	return nil
}

// ofObject declares a function whose first argument is an object's id, and which gives NULL for an object that cannot be seen.
func ofObject(result value.Type, f func(s *Session, o *object, args row) value.Value, more ...value.Type) builtin {
	return fixed(result, 0, func(s *Session, v row) value.Value {
		if o := s.visibleObject(v[0]); o != nil {
			return f(s, o, v[1:])
		}
		return value.Null
	}, append([]value.Type{intType}, more...)...)
}

// property declares a function whose last argument names a property. The property
// decides the result's type, so the name must be a constant.
func property[T any](subject []value.Type, find func(*Session, row) (T, bool), properties func(T) map[string]any, sample T) builtin {
	return builtin{len(subject) + 1, len(subject) + 1, func(sc *scope, args []expr) expr {
		last := args[len(subject)]
		if last.reads != nil {
			panic(unsupported("a property name that is not a constant"))
		}
		name := strings.ToUpper(last.as(textType).eval().S)
		example, known := properties(sample)[name]
		if !known {
			panic(unsupported("the property %s", name))
		}
		_, isText := example.(string)
		return fixed(choose(isText, nameType, intType), 0, func(s *Session, v row) value.Value {
			if found, ok := find(s, v); ok {
				return record(properties(found)[name])[0]
			}
			return value.Null
		}, subject...).compile(sc, args[:len(subject)])
	}}
}

// varied makes a function give its result as a sql_variant.
func varied(f builtin) builtin {
	return builtin{f.least, f.most, func(sc *scope, args []expr) expr { return f.compile(sc, args).as(variantType) }}
}

func objectProperties(o *object) map[string]any {
	var deterministic, bound any
	if o.module != nil && o.kind != "P" {
		deterministic, bound = o.deterministic, o.module.SchemaBound
	}
	return map[string]any{
		"BASETYPE":    fmt.Sprintf("%-2s", o.kind),
		"ISTABLE":     o.kind == "U",
		"ISUSERTABLE": o.kind == "U",
		"ISVIEW":      o.kind == "V",
		"ISMSSHIPPED": o.shipped,
		"ISPROCEDURE": o.kind == "P", "ISSCALARFUNCTION": o.kind == "FN", "ISINLINEFUNCTION": o.kind == "IF", "ISTABLEFUNCTION": o.kind == "TF",
		"ISDETERMINISTIC":    deterministic,
		"ISSCHEMABOUND":      bound,
		"TABLEHASPRIMARYKEY": o.primaryKey() != nil,
		"TABLEHASIDENTITY":   o.identitySlot() >= 0,
		"USERDATAACCESS":     len(o.dependencies) > 0,
	}
}

type columnOf struct {
	slot int
	column
}

func columnProperties(c columnOf) map[string]any {
	return map[string]any{
		"COLUMNID": c.slot + 1, "ALLOWSNULL": c.nullable, "ISIDENTITY": c.identity, "ISCOMPUTED": c.computed != nil,
		"ISDETERMINISTIC": choose[any](c.computed != nil, !c.volatile, nil),
		"PRECISION":       cmp.Or(c.typ.Length, c.typ.Precision),
		"SCALE":           c.typ.Scale,
		"USERDATAACCESS":  choose[any](c.computed != nil, len(functionsIn(c.computed)) > 0, nil),
	}
}

func databaseProperties(db *database) map[string]any {
	return map[string]any{
		"UPDATEABILITY": choose(db.readOnly, "READ_ONLY", "READ_WRITE"), "COLLATION": db.collation.Name, "STATUS": db.state(),
		"RECOVERY": db.recovery, "USERACCESS": db.access(), "ISINSTANDBY": false,
	}
}

var serverProperties = map[string]any{
	"ENGINEEDITION":       3,
	"EDITION":             "Developer Edition (64-bit)",
	"PRODUCTVERSION":      productVersion,
	"PRODUCTMAJORVERSION": "16",
	"PRODUCTLEVEL":        "RTM",
	"SERVERNAME":          serverName,
	"MACHINENAME":         serverName,
	"COLLATION":           value.DefaultCollation.Name,
	"ISHADRENABLED":       false,
	"ISCLUSTERED":         false,
}

// compileObjectID looks a name up once, though a filter asks for it in every row.
func compileObjectID(sc *scope, args []expr) expr {
	var asked row
	var id value.Value
	return fixed(intType, 1, func(s *Session, v row) value.Value {
		if !slices.Equal(v, asked) {
			id, asked = objectID(s, v), v
		}
		return id
	}, textType, textType).compile(sc, args)
}

func objectID(s *Session, v row) value.Value {
	name := tsql.ParseName(v[0].S)
	if len(name) == 0 || len(name) > 3 {
		return value.Null
	}
	wanted := func(kind string) bool { return len(v) == 1 || strings.EqualFold(strings.TrimSpace(v[1].S), kind) }
	if o := cmp.Or(s.lookup(name), s.systemView(name)); o != nil {
		s.waitFor(o.redefinedBy)
		inTempdb := !strings.HasPrefix(o.name, "#") || strings.EqualFold(name.Part(2), "tempdb")
		return choose((o.public || s.sees(o)) && wanted(o.kind) && inTempdb, value.FromInt(o.id), value.Null)
	}
	for _, o := range s.db.objects {
		for _, c := range o.constraints {
			if s.db.sameName(c.name, name.Part(0)) && s.db.sameName(o.schema, schemaOf(name)) && s.sees(o) && wanted(c.kind) {
				return value.FromInt(c.id)
			}
		}
	}
	return value.Null
}

// objectName names an object or a constraint, or gives its schema.
func objectName(ofSchema bool) builtin {
	return fixed(nameType, 0, func(s *Session, v row) value.Value {
		if o := s.visibleObject(v[0]); o != nil {
			return value.FromString(choose(ofSchema, o.schema, o.name))
		}
		for _, o := range s.db.objects {
			if i := slices.IndexFunc(o.constraints, func(c constraint) bool { return c.id == int(v[0].N) }); i >= 0 && s.sees(o) {
				return value.FromString(choose(ofSchema, o.schema, o.constraints[i].name))
			}
		}
		return value.Null
	}, intType)
}

// lookupIn declares the pair of functions between ids and names, which without an argument describe the current one.
func lookupIn(all func(*Session) []schema, current func(*Session) string) (id, name builtin) {
	find := func(s *Session, v row) schema {
		wanted := append(v, value.FromString(current(s)))[0]
		for _, each := range all(s) {
			if wanted.S == "" && each.id == int(wanted.N) || strings.EqualFold(each.name, wanted.S) {
				return each
			}
		}
		return schema{}
	}
	id = fixed(intType, 1, func(s *Session, v row) value.Value {
		found := find(s, v)
		return value.Value{N: int64(found.id), Valid: found.id != 0}
	}, nameType)
	return id, fixed(nameType, 1, func(s *Session, v row) value.Value { return orNull(find(s, v).name) }, intType)
}

func metadataFunctions() map[string]builtin {
	findObject := func(s *Session, v row) (*object, bool) { o := s.visibleObject(v[0]); return o, o != nil }
	objectProperty := property([]value.Type{intType}, findObject, objectProperties, &object{})
	caught := func(t value.Type, f func(*value.Error) any) builtin {
		return fixed(t, 0, func(s *Session, _ row) value.Value {
			if s.caught == nil {
				return value.Null
			}
			return record(f(s.caught))[0]
		})
	}
	functions := map[string]builtin{
		"OBJECT_ID":   {1, 2, compileObjectID},
		"OBJECT_NAME": objectName(false), "OBJECT_SCHEMA_NAME": objectName(true),
		"OBJECT_DEFINITION": ofObject(textType, func(s *Session, o *object, _ row) value.Value { return s.definitionFor(o, o.definition) }),
		"COL_NAME": ofObject(nameType, func(_ *Session, o *object, v row) value.Value {
			if slot := int(v[0].N) - 1; slot >= 0 && slot < len(o.columns) && !o.columns[slot].dropped {
				return value.FromString(o.columns[slot].name)
			}
			return value.Null
		}, intType),
		"STATS_DATE": ofObject(datetimeType, statisticsDate, intType),
		"COL_LENGTH": fixed(value.Of(value.SmallInt), 0, func(s *Session, v row) value.Value {
			if o := s.visibleObject(objectID(s, v[:1])); o != nil && o.slot(v[1].S) >= 0 {
				return value.FromInt(o.columns[o.slot(v[1].S)].typ.MaxBytes())
			}
			return value.Null
		}, textType, nameType),
		"PARSENAME": fixed(nameType, 0, func(_ *Session, v row) value.Value {
			return orNull(choose(v[1].N >= 1, tsql.ParseName(v[0].S), nil).Part(max(0, int(v[1].N)-1)))
		}, textType, intType),
		"OBJECTPROPERTY": objectProperty, "OBJECTPROPERTYEX": varied(objectProperty),
		"COLUMNPROPERTY": property([]value.Type{intType, nameType}, func(s *Session, v row) (columnOf, bool) {
			if o := s.visibleObject(v[0]); o != nil && o.slot(v[1].S) >= 0 {
				return columnOf{o.slot(v[1].S), o.columns[o.slot(v[1].S)]}, true
			}
			return columnOf{}, false
		}, columnProperties, columnOf{}),
		"DATABASEPROPERTYEX": varied(property([]value.Type{nameType}, func(s *Session, v row) (*database, bool) {
			db := s.server.database(v[0].S)
			return db, db != nil
		}, databaseProperties, &database{collation: value.DefaultCollation})),
		"COLLATIONPROPERTY": varied(property([]value.Type{nameType}, func(_ *Session, v row) (c *value.Collation, known bool) {
			known = value.Try(func() { c = value.CollationNamed(v[0].S) }) == nil
			return c, known
		}, func(*value.Collation) map[string]any { return map[string]any{"CODEPAGE": 1252, "LCID": 1033} }, nil)),
		"SERVERPROPERTY": varied(property(nil, func(s *Session, _ row) (map[string]any, bool) { return s.server.platform.properties(), true },
			func(all map[string]any) map[string]any { return all }, serverProperties)),
		"SQL_VARIANT_PROPERTY": fixed(variantType, 0, variantProperty, variantType, nameType),
		"SCOPE_IDENTITY":       fixed(value.DecimalOf(38, 0), 0, func(s *Session, _ row) value.Value { return s.frame.identity }),
		"ROWCOUNT_BIG":         fixed(bigintType, 0, func(s *Session, _ row) value.Value { return value.FromInt(s.rowCount) }),
		"XACT_STATE": fixed(value.Of(value.SmallInt), 0, func(s *Session, _ row) value.Value {
			return value.FromInt(choose(s.tx.doomed, -1, min(s.depth, 1)))
		}),
		"ERROR_NUMBER":   caught(intType, func(err *value.Error) any { return err.Number }),
		"ERROR_SEVERITY": caught(intType, func(err *value.Error) any { return err.Class }),
		"ERROR_STATE":    caught(intType, func(err *value.Error) any { return err.State }),
		"ERROR_LINE":     caught(intType, func(err *value.Error) any { return err.Line }),
		"ERROR_MESSAGE":  caught(value.Sized(value.NVarChar, 4000), func(err *value.Error) any { return err.Message }),
	}
	schemas := func(s *Session) []schema { return s.db.schemas }
	functions["SCHEMA_ID"], functions["SCHEMA_NAME"] = lookupIn(schemas, func(*Session) string { return "dbo" })
	functions["DB_ID"], functions["DB_NAME"] = lookupIn(func(s *Session) []schema {
		return mapped(s.server.databases, func(db *database) schema { return schema{db.id, db.name} })
	}, func(s *Session) string { return s.db.name })
	types := []schema{{sysnameID, "sysname"}}
	for k := value.Binary; k <= value.LastKind; k++ {
		types = append(types, schema{k.ID(), k.String()})
	}
	functions["TYPE_ID"], functions["TYPE_NAME"] = lookupIn(func(*Session) []schema { return types }, func(*Session) string { return "" })
	return functions
}
