package document_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

type fields = map[string]model.FieldMapping

var drop = model.FieldMapping{Drop: true}

// orders defines the levels of ordersPlan. Each given level replaces the one of its name.
func orders(given ...model.Level) model.Entity {
	level := func(name string, children ...model.Level) model.Level {
		found := model.Level{Name: name}
		if i := slices.IndexFunc(given, func(l model.Level) bool { return l.Name == name }); i >= 0 {
			found = given[i]
		}
		if found.Value == "" {
			found.Children = append(found.Children, children...)
		}
		if name == "shipment" {
			found.Cardinality = model.One
		}
		return found
	}
	return model.Entity{Model: model.Model{Root: level("root", level("lines", level("tags")), level("shipment"))}}
}

func nesting(entity model.Entity, root fields, static ...model.StaticField) model.Entity {
	entity.Model.Options.NestLabels, entity.Fields, entity.StaticFields = true, root, static
	return entity
}

// only makes the root drop all but one of its child levels, and its columns other than the key.
func only(child string, entity model.Entity) model.Entity {
	entity.Fields = fields{"total": drop, "note": drop, "lines": drop, "shipment": drop}
	delete(entity.Fields, child)
	return entity
}

func TestShapes(t *testing.T) {
	type tables = map[string][]string
	long := `"` + strings.Repeat("x", 400)
	skus := only("lines", orders(model.Level{Name: "lines", Value: "SKU"}))
	firstTwo := only("lines", orders(model.Level{Name: "lines", Limit: 2, Fields: fields{"id": drop, "sku": drop}}))
	firstTwo.Model.Options.MaxItemsPerLevel = 2
	numbers := only("lines", orders(model.Level{Name: "lines", Fields: fields{"id": drop, "sku": drop, "tags": drop}}))
	for name, c := range map[string]struct {
		entity model.Entity
		plan   func(root, lines *query.Level)
		tables tables
		want   string
	}{
		"values keep NULL and equal values of different items": {entity: skus,
			tables: tables{"lines": {`1 1 "a"`, `1 2 null`, `1 3 "a"`, `1 3 "a"`}}, want: `{"id":1,"lines":["a",null,"a"]}`},
		"no values": {entity: skus, want: `{"id":1,"lines":[]}`},
		"values of one key conflict in another column": {entity: only("lines", orders(model.Level{Name: "lines", Value: "no"})),
			tables: tables{"lines": {`1 1 "a"`, `1 1 "b"`}}, want: "KEY_NOT_UNIQUE lines"},
		"values as text": {entity: only("lines", orders(model.Level{Name: "lines", Value: "no", Fields: fields{"no": {Type: "string"}}})),
			tables: tables{"lines": {`1 1 "a"`, `1 2 "b"`}}, want: `{"id":1,"lines":["1","2"]}`},
		"a single value": {entity: only("shipment", orders(model.Level{Name: "shipment", Value: "by"})),
			tables: tables{"shipment": {`1 "DHL"`}}, want: `{"id":1,"shipment":"DHL"}`},
		"no single value": {entity: only("shipment", orders(model.Level{Name: "shipment", Value: "by"})), want: `{"id":1,"shipment":null}`},
		"two rows for a single value": {entity: only("shipment", orders(model.Level{Name: "shipment", Value: "id"})),
			tables: tables{"shipment": {`1 "DHL"`, `1 "UPS"`}}, want: "ONE_LEVEL_MULTIPLE_ROWS shipment"},
		"the first row": {entity: only("shipment", orders(model.Level{Name: "shipment", Limit: 1})),
			tables: tables{"shipment": {`1 "UPS"`, `1 "DHL"`}}, want: `{"id":1,"shipment":{"id":1,"by":"UPS"}}`},
		"only kept items count, here and below": {entity: firstTwo,
			tables: tables{"lines": {`1 9 "a"`, `1 9 "a"`, `1 8 "b"`, `1 7 "c"`, `1 7 "d"`}, "tags": {`"b" "x"`, `"c" "x"`, `"c" "y"`}},
			want:   `{"id":1,"lines":[{"no":9},{"no":8,"tags":[{"sku":"b","tag":"x"}]}]}`},
		"a limit does not hide a conflict of its last item": {entity: firstTwo,
			tables: tables{"lines": {`1 9 "a"`, `1 8 "b"`, `1 8 "c"`}}, want: "KEY_NOT_UNIQUE lines"},
		"fields on every level": {
			entity: only("lines", orders(
				model.Level{Name: "lines", Fields: fields{"ID": drop, "no": {Name: "n", Type: "string"}, "sku": drop, "tags": {Name: "labels"}}},
				model.Level{Name: "tags", Value: "tag"})),
			tables: tables{"lines": {`1 1 "a"`}, "tags": {`"a" "x"`, `"a" "y"`}}, want: `{"id":1,"lines":[{"n":"1","labels":["x","y"]}]}`},
		"a dropped key still tells items apart": {
			entity: only("lines", orders(model.Level{Name: "lines", Fields: fields{"id": drop, "no": drop, "sku": drop}})),
			tables: tables{"lines": {`1 1 "a"`, `1 2 "a"`}}, want: `{"id":1,"lines":[{},{}]}`},
		"long dropped values that are equal": {entity: numbers,
			tables: tables{"lines": {`1 1 ` + long + `a"`, `1 1 ` + long + `a"`}}, want: `{"id":1,"lines":[{"no":1}]}`},
		"long dropped values that differ": {entity: numbers,
			tables: tables{"lines": {`1 1 ` + long + `a"`, `1 1 ` + long + `b"`}}, want: "KEY_NOT_UNIQUE lines"},
		"a hidden column links, and is no field": {entity: only("lines", orders()),
			plan:   func(_, lines *query.Level) { lines.Hidden = []string{"id", "sku"} },
			tables: tables{"lines": {`1 1 "a"`}, "tags": {`"a" "x"`}}, want: `{"id":1,"lines":[{"no":1,"tags":[{"sku":"a","tag":"x"}]}]}`},
		"a hidden column of the root that links": {entity: only("shipment", orders(model.Level{Name: "shipment", Value: "by"})),
			plan: func(root, _ *query.Level) {
				root.Hidden = []string{"note"}
				root.Children[1].Match = []query.Match{{Column: root.Columns[0], Given: root.Columns[2]}}
			},
			tables: tables{"root": {`1 2 7`, `1 2 8`}}, want: "KEY_NOT_UNIQUE root"},
		"without a key every row is an item": {entity: skus, plan: func(_, lines *query.Level) { lines.Key = nil },
			tables: tables{"lines": slices.Repeat([]string{`1 1 7`}, 20)}, want: `{"id":1,"lines":[` + strings.Repeat("7,", 19) + `7]}`},
		"a limit without a key": {entity: firstTwo, plan: func(_, lines *query.Level) { lines.Key = nil },
			tables: tables{"lines": {`1 1 "a"`, `1 1 "a"`, `1 2 "a"`}}, want: `{"id":1,"lines":[{"no":1},{"no":1}]}`},
		"an object stands where its first field would": {
			entity: nesting(orders(), fields{"id": {Name: "a.b.id"}, "note": {Name: "a.note"}, "shipment": {Name: "a.b.sent"}},
				model.StaticField{Name: "a.kind", Value: []byte("1")}, model.StaticField{Name: "meta.v", Value: []byte("2")}),
			tables: tables{"shipment": {`1 "DHL"`}},
			want:   `{"a":{"b":{"id":1,"sent":{"id":1,"by":"DHL"}},"note":null,"kind":1},"total":24.9,"lines":[],"meta":{"v":2}}`},
		"an object of omitted levels is omitted": {
			entity: nesting(orders(model.Level{Name: "lines", Fields: fields{"id": drop, "sku": {Name: "p.sku"}}}), fields{"shipment": drop}),
			plan:   func(_, lines *query.Level) { lines.Children[0].Path = "more.of.tags" },
			tables: tables{"lines": {`1 1 "a"`, `1 2 "b"`}, "tags": {`"b" "x"`}},
			want: `{"id":1,"total":24.9,"note":null,"lines":[{"no":1,"p":{"sku":"a"}},` +
				`{"no":2,"p":{"sku":"b"},"more":{"of":{"tags":[{"sku":"b","tag":"x"}]}}}]}`},
		"dots stay without the option": {entity: only("lines", orders(model.Level{Name: "lines", Value: "no"})),
			plan: func(root, _ *query.Level) { root.Columns[2].Name = "a.b" }, want: `{"id":1,"a.b":null,"lines":[]}`},
	} {
		plan := ordersPlan()
		if c.entity.Model.Root.Children[0].Value != "" {
			plan.Root.Children[0].Children = nil
		}
		if c.plan != nil {
			c.plan(&plan.Root, &plan.Root.Children[0])
		}
		all := tables{"root": {`1 24.90 null`}}
		for level, rows := range c.tables {
			all[level] = rows
		}
		if got := buildBy(plan, &c.entity, all); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestANestedKeyOwnsItsID(t *testing.T) {
	entity := nesting(orders(), fields{"id": {Name: "order.id"}})
	layout := document.NewLayout(&entity, ordersPlan(), inDocuments)
	if key, owned := layout.Owner("7", []byte(`{"order":{"id":7}}`)); key != "[7]" || !owned {
		t.Errorf("the owner is %q, %t", key, owned)
	}
	for _, body := range []string{`{"order.id":7}`, `{"order":7}`, `{"order":[7]}`, `{"id":7}`} {
		if key, ok := layout.KeyOfBody([]byte(body)); ok {
			t.Errorf("%s has the key %s", body, key)
		}
	}
}

func TestMistakesInShapes(t *testing.T) {
	lines := func(level model.Level) model.Entity {
		level.Name = "lines"
		return orders(level)
	}
	for want, entity := range map[string]model.Entity{
		"":                                 nesting(lines(model.Level{Limit: 3, Fields: fields{"NO": {Name: "n.o"}}}), nil),
		"root level cannot have a value":   orders(model.Level{Name: "root", Value: "id"}),
		"root level cannot have a limit":   orders(model.Level{Name: "root", Limit: 1}),
		"must be from 1":                   lines(model.Level{Limit: -1}),
		"its limit cannot be 2":            orders(model.Level{Name: "shipment", Limit: 2}),
		`value names "nope"`:               lines(model.Level{Value: "nope"}),
		"no object to hold the level tags": lines(model.Level{Value: "no", Children: []model.Level{{Name: "tags"}}}),
		"which is the value of level":      lines(model.Level{Value: "no", Fields: fields{"no": drop}}),
		"no column or child level of":      lines(model.Level{Fields: fields{"nope": drop}}),
		`fields names "no" twice`:          lines(model.Level{Fields: fields{"no": drop, "NO": drop}}),
		`are called "tags"`:                lines(model.Level{Fields: fields{"no": {Name: "tags"}}}),
		`cannot be written as "number"`:    lines(model.Level{Fields: fields{"sku": {Type: "number"}}}),
		`cannot be written as "string"`:    lines(model.Level{Fields: fields{"tags": {Type: "string"}}}),
		`an object called "sku"`:           nesting(lines(model.Level{Fields: fields{"no": {Name: "sku.no"}}}), nil),
		`an object called "lines"`:         nesting(orders(), nil, model.StaticField{Name: "lines.kind"}),
		`"a..b" has a dot with no name`:    nesting(orders(), fields{"note": {Name: "a..b"}}),
	} {
		plan := ordersPlan()
		issues := append(document.CheckLevels(&entity, document.ColumnsIn(plan)), document.CheckRoot(&entity, plan.Root.Columns)...)
		if want == "" && len(issues) == 0 {
			continue
		}
		if want == "" || len(issues) != 1 || !strings.Contains(issues[0].Message, want) || issues[0].Hint == "" {
			t.Errorf("want one issue with %q, got %+v", want, issues)
		}
	}
}
