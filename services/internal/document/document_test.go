package document_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

var (
	inDocuments = &model.TargetKind{Holds: model.Documents}
	inRows      = &model.TargetKind{Holds: model.Rows}
)

func column(name string, family model.Family) model.Column {
	return model.Column{Name: name, Type: model.Type{Family: family}}
}

func TestValues(t *testing.T) {
	at := time.Date(2024, 2, 29, 13, 5, 0, 123456700, time.FixedZone("", 3600))
	for want, got := range map[string][]byte{
		`"a\"\\\n\u0001<é😀` + "\ufffd" + `"`:  document.AppendString(nil, "a\"\\\n\x01<é😀\xff"),
		`"AP8="`:                              document.AppendBinary(nil, []byte{0, 255}),
		`0.1`:                                 document.AppendFloat(nil, float64(float32(0.1)), 32),
		`1.5e+300`:                            document.AppendFloat(nil, 1.5e300, 64),
		`"-Infinity"`:                         document.AppendFloat(nil, math.Inf(-1), 64),
		`-0.50`:                               document.AppendDecimal(nil, []byte("-.50")),
		`"NaN"`:                               document.AppendDecimal(nil, []byte("NaN")),
		`24.9`:                                document.TrimDecimal([]byte("24.900")),
		`100`:                                 document.TrimDecimal([]byte("100.00")),
		`2000`:                                document.TrimDecimal([]byte("2000")),
		`1.5e10`:                              document.TrimDecimal([]byte("1.5e10")),
		`"2024-02-29"`:                        document.AppendTime(nil, at, model.Date),
		`"2024-02-29T13:05:00.1234567"`:       document.AppendTime(nil, at, model.DateTime),
		`"2024-02-29T13:05:00.1234567+01:00"`: document.AppendTime(nil, at, model.DateTimeOffset),
	} {
		if string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnyTextSurvivesAKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a,\"\\[]\n\x00é😀"))), 1, 3).Draw(t, "texts")
		var values [][]byte
		for _, text := range texts {
			values = append(values, document.AppendString(nil, text))
		}
		key, _ := model.NewKey(values...)
		var split, decoded []string
		for _, value := range key.Values() {
			split = append(split, value.Text())
		}
		if err := json.Unmarshal([]byte(key), &decoded); err != nil || !slices.Equal(split, texts) || !slices.Equal(decoded, texts) {
			t.Fatalf("%s splits into %q and decodes to %q, %v", key, split, decoded, err)
		}
	})
}

func TestIDs(t *testing.T) {
	key := []model.Column{column("region", model.Text), column("amount", model.Decimal)}
	for _, c := range []struct {
		mapping  model.KeyMapping
		key, id  string
		backward string
	}{
		{model.KeyMapping{Prefix: "P", Separator: "::"}, `[" eu ",5.00]`, "P::eu::5.00", `["eu",5.00]`},
		{model.KeyMapping{Suffix: "v1", Separator: "/", Keys: []string{"AMOUNT", "region"}}, `["eu",-1.50]`, "-1.50/eu/v1", `["eu",-1.50]`},
		{model.KeyMapping{Separator: "_", ValueRendering: model.RenderGS1}, `["7.0",5.00]`, "7.0_5", `["7.0",5]`},
		{model.KeyMapping{Separator: "_", ValueRendering: model.RenderGS1DropNulls}, `["",5.50]`, "_5.50", `["",5.50]`},
		{model.KeyMapping{Prefix: "P"}, `["eu",5]`, "Peu5", ""},
		{model.KeyMapping{Separator: "-"}, `["a-b",5]`, "a-b-5", ""},
	} {
		ids := document.NewIDs(key, c.mapping, inDocuments)
		backward, _ := ids.KeyOfID(c.id)
		if got := ids.ID(model.Key(c.key)); got != c.id || string(backward) != c.backward {
			t.Errorf("%+v renders %s as %q, want %q; and reads it back as %s, want %s", c.mapping, c.key, got, c.id, backward, c.backward)
		}
	}

	ids := document.NewIDs([]model.Column{column("id", model.Integer)}, model.KeyMapping{Prefix: "P", Separator: "::"}, inDocuments)
	for _, id := range []string{"P::x", "P::007", "P::", "P:: 1", "Q::1", "P::1::2"} {
		if key, ok := ids.KeyOfID(id); ok {
			t.Errorf("%q is read as %s", id, key)
		}
	}
	if ids.Ambiguous() {
		t.Error("an integer's id is taken for ambiguous")
	}
}

func TestATableHasOneRowForAllSpellingsButText(t *testing.T) {
	ids := document.NewIDs([]model.Column{column("code", model.Text), column("n", model.Decimal)}, model.KeyMapping{}, inRows)
	if !ids.Renders(`["abc",1.0]`, `["abc",1.000]`) || ids.Renders(`["abc",1.0]`, `["ABC",1.0]`) {
		t.Error("Renders is wrong")
	}
	if a, b := ids.LaneName(`["Café ",1.0]`, nil), ids.LaneName(`["CAFE",1.00]`, nil); a != b || a == ids.LaneName(`["cafe",2]`, nil) {
		t.Errorf("the lanes are hashed from %q and %q", a, b)
	}
}

func ordersPlan() *query.Plan {
	id := column("id", model.Integer)
	byID := []query.Match{{Column: id, Given: id}}
	sku := column("sku", model.Text)
	return &query.Plan{Root: query.Level{
		Name: "root", Columns: []model.Column{id, column("total", model.Decimal), column("note", model.Text)}, Key: []string{"id"}, Match: byID,
		Children: []query.Level{
			{Name: "lines", Path: "lines", Cardinality: model.Many, Columns: []model.Column{id, column("no", model.Integer), sku},
				Key: []string{"id", "no"}, Match: byID,
				Children: []query.Level{{Name: "tags", Path: "tags", Cardinality: model.Many, EmptyArray: model.EmptyOmit,
					Columns: []model.Column{sku, column("tag", model.Text)}, Key: []string{"sku", "tag"},
					Match: []query.Match{{Column: sku, Given: sku}}}}},
			{Name: "shipment", Path: "shipment", Cardinality: model.One, Columns: []model.Column{id, column("by", model.Text)},
				Key: []string{"id"}, Match: byID},
		},
	}}
}

// buildBy plays the database: a row belongs to the key that its first value is.
func buildBy(plan *query.Plan, entity *model.Entity, tables map[string][]string) string {
	layout := document.NewLayout(entity, plan, inDocuments)
	root := layout.NewRows([]model.Key{"[1]"}, entity.Model.Options)
	var fill func(*document.Rows)
	fill = func(rows *document.Rows) {
		for _, row := range tables[rows.Shape.Level.Name] {
			var values [][]byte
			for value := range strings.FieldsSeq(row) {
				values = append(values, []byte(value))
			}
			if i := slices.Index(rows.Keys, model.Key("["+string(values[0])+"]")); i >= 0 {
				rows.Add(i, values)
			}
		}
		for _, child := range rows.Children {
			fill(child)
		}
	}
	fill(root)
	built := layout.Build(root, 0)
	if built.Problem != nil {
		return string(built.Problem.Code) + " " + built.Problem.Level
	}
	return string(built.Body)
}

func TestNesting(t *testing.T) {
	order := []string{`1 24.90 null`}
	var many []string
	for n := range 40 {
		many = append(many, fmt.Sprintf(`1 %d "a"`, n))
	}
	for name, c := range map[string]struct {
		entity model.Entity
		tables map[string][]string
		want   string
	}{
		"no root":     {tables: map[string][]string{"lines": {`1 1 "a"`}}},
		"no children": {tables: map[string][]string{"root": order}, want: `{"id":1,"total":24.9,"note":null,"lines":[],"shipment":null}`},
		"identical rows collapse, and the order is the database's": {
			tables: map[string][]string{"root": {order[0], order[0]}, "lines": {`1 2 "a"`, `1 1 null`, `1 2 "a"`, `1 3 "a"`}, "tags": {`"a" "x"`},
				"shipment": {`1 "DHL"`, `1 "DHL"`}},
			want: `{"id":1,"total":24.9,"note":null,"lines":[{"id":1,"no":2,"sku":"a","tags":[{"sku":"a","tag":"x"}]},{"id":1,"no":1,"sku":null},` +
				`{"id":1,"no":3,"sku":"a","tags":[{"sku":"a","tag":"x"}]}],"shipment":{"id":1,"by":"DHL"}}`,
		},
		"mapped": {
			entity: model.Entity{
				Fields: map[string]model.FieldMapping{"TOTAL": {Name: `sum "€"`, Type: "string"}, "note": {Drop: true}, "lines": {Drop: true},
					"shipment": {Name: "parcel"}},
				StaticFields: []model.StaticField{{Name: "kind", Value: []byte(`"order"`)}},
			},
			tables: map[string][]string{"root": order, "lines": {`1 1 "a"`, `1 1 "b"`}},
			want:   `{"id":1,"sum \"€\"":"24.9","parcel":null,"kind":"order"}`,
		},
		"two roots": {tables: map[string][]string{"root": {order[0], `1 5 null`}}, want: "KEY_NOT_UNIQUE root"},
		"two items": {tables: map[string][]string{"root": order, "lines": {`1 1 "a"`, `1 2 "a"`, `1 1 "b"`}},
			want: "KEY_NOT_UNIQUE lines"},
		"two items, far apart": {tables: map[string][]string{"root": order, "lines": append(slices.Clip(many), `1 3 "b"`)},
			want: "KEY_NOT_UNIQUE lines"},
		"two objects": {tables: map[string][]string{"root": order, "shipment": {`1 "DHL"`, `1 "UPS"`}},
			want: "ONE_LEVEL_MULTIPLE_ROWS shipment"},
		"one item too many": {entity: withOptions(model.Options{MaxItemsPerLevel: 39}),
			tables: map[string][]string{"root": order, "lines": many}, want: "AGGREGATE_TOO_LARGE lines"},
		"too many, all counted": {entity: withOptions(model.Options{MaxItemsPerLevel: 40}),
			tables: map[string][]string{"root": order, "lines": many, "tags": {`"a" "x"`, `"a" "y"`}}, want: "AGGREGATE_TOO_LARGE tags"},
		"one byte too many": {entity: withOptions(model.Options{MaxDocumentBytes: 59}), tables: map[string][]string{"root": order},
			want: "AGGREGATE_TOO_LARGE "},
		"just small enough": {entity: withOptions(model.Options{MaxDocumentBytes: 60}), tables: map[string][]string{"root": order},
			want: `{"id":1,"total":24.9,"note":null,"lines":[],"shipment":null}`},
	} {
		if got := buildBy(ordersPlan(), &c.entity, c.tables); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func withOptions(o model.Options) model.Entity { return model.Entity{Model: model.Model{Options: o}} }

func TestTheKeyInABodyOwnsItsID(t *testing.T) {
	code := column("code", model.Text)
	plan := &query.Plan{Root: query.Level{Columns: []model.Column{code}, Key: []string{"code"},
		Match: []query.Match{{Column: code, Given: code}}}}
	layout := document.NewLayout(&model.Entity{Fields: map[string]model.FieldMapping{"code": {Name: "k"}}}, plan, inDocuments)
	for body, want := range map[string]model.Key{`{"k":" \u0061"}`: `[" a"]`, `{"k":"b"}`: "", `{"code":"a"}`: "", `{"k":null}`: "",
		`{"k":["a"]}`: "", `text`: ""} {
		if owner, owned := layout.Owner("a", []byte(body)); owned != (want != "") || owned && owner != want {
			t.Errorf("%s: the owner is %s, %v", body, owner, owned)
		}
	}
}

func TestDiff(t *testing.T) {
	for _, c := range [][3]string{
		{`{"a":1,"l":[{"q":1},{"q":2}],"z":1}`, `{"b":1,"l":[{"q":1},{"q":3}],"z":2}`, "a b l[1].q"},
		{`{"l":[1]}`, `{"l":[1,2]}`, "l"},
		{`{"n":9007199254740993}`, `{"n":9007199254740992}`, "n"},
		{`{"a":1,"b":2}`, `{"b":2,"a":1}`, "$"},
		{`text`, `{}`, "$"},
		{`{}`, `{}`, ""},
	} {
		if got := strings.Join(document.Diff([]byte(c[0]), []byte(c[1]), 3), " "); got != c[2] {
			t.Errorf("%s and %s differ at %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
