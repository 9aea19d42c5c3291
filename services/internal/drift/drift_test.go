package drift

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

var (
	smallint = model.Type{Name: "smallint", Family: model.Integer, Precision: 5}
	integer  = model.Type{Name: "integer", Family: model.Integer, Precision: 10}
	bigint   = model.Type{Name: "bigint", Family: model.Integer, Precision: 19}
	text     = model.Type{Name: "text", Family: model.Text}
	accounts = model.TableName{Schema: "public", Name: "accounts"}
)

func numeric(precision, scale int) model.Type {
	return model.Type{Name: fmt.Sprintf("numeric(%d,%d)", precision, scale), Family: model.Decimal, Precision: precision, Scale: scale}
}

// A world is an entity that has run on accounts (id, level, balance, secret), less the last, and that table now.
type world struct {
	Entity
	now *query.Table
}

type event func(*world)

func newWorld(events ...event) *world {
	w := &world{now: &query.Table{Name: accounts, Marks: query.TableMarks{ID: 9, Storage: "a"}, PrimaryKey: []string{"id"}}}
	table := &model.TableSource{Name: accounts, Key: []string{"id"}, Ignored: []string{"secret"}}
	planned := Table{Name: accounts, Marks: w.now.Marks, PrimaryKey: w.now.PrimaryKey}
	for i, name := range []string{"id", "level", "balance", "secret"} {
		add(name, []model.Type{integer, smallint, numeric(10, 2), text}[i])(w)
		c := w.now.Columns[i]
		planned.Columns = append(planned.Columns, Column{Column: c.Column, Marks: c.Marks, Read: i < 3, Key: i == 0, Link: i == 0})
		if i < 3 {
			table.Columns = append(table.Columns, c.Column)
		}
	}
	target := &model.TargetKind{Holds: model.Rows, KeepsExactValues: true}
	w.Entity = Entity{Definition: &model.Entity{Table: table}, Target: target, Planned: []Table{planned}}
	for _, happen := range events {
		happen(w)
	}
	return w
}

func (w *world) catalog() Catalog { return Catalog{accounts: w.now} }
func (w *world) changes() Changes { return w.Compare(w.catalog()) }

func add(name string, t model.Type) event {
	return func(w *world) {
		id := 1 + len(w.now.Columns)
		if w.Planned != nil {
			id += 10
		}
		w.now.Columns = append(w.now.Columns, query.TableColumn{
			Column: model.Column{Name: name, Type: t}, Marks: query.ColumnMarks{ID: id}, Captured: true, BeforeImage: true,
		})
	}
}

func alter(name string, change func(*query.TableColumn)) event {
	return func(w *world) {
		c := columnOf(w.now, name)
		c.Marks.Version += "+"
		change(c)
	}
}

func drop(name string) event {
	return func(w *world) {
		w.now.Columns = slices.DeleteFunc(w.now.Columns, func(c query.TableColumn) bool { return c.Name == name })
	}
}

func retype(name string, t model.Type) event {
	return alter(name, func(c *query.TableColumn) { c.Type = t })
}

func rename(name, to string) event { return alter(name, func(c *query.TableColumn) { c.Name = to }) }
func touch(name string) event      { return alter(name, func(*query.TableColumn) {}) }
func primaryKey(key ...string) event {
	return func(w *world) { w.now.PrimaryKey = key }
}

func rewrite(w *world)    { w.now.Marks.Storage += "+" }
func noIdentity(w *world) { w.now.Columns[0].BeforeImage = false }
func tellingLog(w *world) {
	w.now.Capture = query.Capture{Keyless: true, ReplicaIdentity: &query.ReplicaIdentity{}}
}
func curingLog(w *world)  { w.now.Capture.CuresBeforeImage = true }
func noMarks(w *world)    { w.now.Marks, w.Planned[0].Marks = query.TableMarks{}, query.TableMarks{} }
func neverRun(w *world)   { w.Planned = nil }
func evolving(w *world)   { w.Definition.Table.SchemaChanges = model.SchemaEvolve }
func logicalKey(w *world) { w.Definition.Table.LogicalKey = true }
func asQuery(w *world)    { w.Definition.Table = nil }
func documents(w *world)  { w.Target = &model.TargetKind{Holds: model.Documents} }
func feed(w *world) {
	w.Target, w.Definition.Table.ColumnFilter.Exclude = &model.TargetKind{Holds: model.Changes}, []string{"secret*"}
}

func saved(w *world) {
	for i, c := range w.Definition.Table.Columns {
		w.Definition.Table.Columns[i] = columnOf(w.now, c.Name).Column
	}
}

func mapped(name string, to model.FieldMapping) event {
	return func(w *world) { w.Definition.Fields = map[string]model.FieldMapping{name: to} }
}

func TestCompare(t *testing.T) {
	const resume = " WHERE_IT_STOPPED"
	is := func(events ...event) []event { return events }
	for name, test := range map[string]struct {
		events []event
		want   string
	}{
		"nothing":                       {nil, ""},
		"a new column":                  {is(add("x", text)), "2 NOTIFY" + resume},
		"a new column, evolving":        {is(evolving, add("x", text)), "1 CARRY_ON SNAPSHOT"},
		"a new column of a feed":        {is(feed, add("x", text)), "1 CARRY_ON SNAPSHOT"},
		"a new column, filtered out":    {is(feed, add("Secret2", text)), "2 NOTIFY" + resume},
		"a new column named as a field": {is(evolving, mapped("level", model.FieldMapping{Name: "X"}), add("x", text)), "2 NOTIFY" + resume},
		"a new column, under a query":   {is(asQuery, add("x", text)), "2 NOTIFY" + resume},

		"a wider integer":               {is(retype("level", bigint), rewrite), "4 CARRY_ON" + resume},
		"a wider key":                   {is(retype("id", bigint)), "4 CARRY_ON" + resume},
		"a wider decimal":               {is(retype("balance", numeric(14, 2))), "5 CARRY_ON" + resume},
		"a narrower integer":            {is(retype("id", smallint)), "6 CARRY_ON" + resume},
		"fewer decimals":                {is(retype("balance", numeric(10, 1))), "6 STOP SNAPSHOT SOURCE_TYPE_CHANGED"},
		"fewer decimals, saved":         {is(retype("balance", numeric(10, 1)), saved), "6 STOP SNAPSHOT SOURCE_TYPE_CHANGED"},
		"fewer decimals, evolving":      {is(evolving, retype("balance", numeric(10, 1))), "6 CARRY_ON SNAPSHOT"},
		"fewer decimals, before a run":  {is(neverRun, retype("balance", numeric(10, 1))), "6 CARRY_ON" + resume},
		"another family":                {is(retype("balance", text)), "7 STOP" + resume + " SOURCE_TYPE_CHANGED"},
		"another family, saved":         {is(retype("balance", text), saved), ""},
		"another family, evolving":      {is(evolving, retype("balance", text)), "7 STOP" + resume + " SOURCE_TYPE_CHANGED"},
		"another family, in documents":  {is(documents, retype("balance", text)), "7 STOP SNAPSHOT SOURCE_TYPE_CHANGED"},
		"another family, in a feed":     {is(feed, retype("balance", text)), "7 CARRY_ON SNAPSHOT"},
		"a key of another family":       {is(retype("id", text), saved), "7 STOP EMPTY_FIRST SOURCE_TYPE_CHANGED"},
		"a feed's key, likewise":        {is(feed, retype("id", text)), "7 STOP EMPTY_FIRST SOURCE_TYPE_CHANGED"},
		"a query's integer, as decimal": {is(asQuery, retype("level", numeric(9, 2))), "5 STOP SNAPSHOT SOURCE_TYPE_CHANGED"},
		"a type that is not read":       {is(retype("secret", integer), rewrite), ""},

		"a rename":                       {is(rename("level", "rank")), "8 STOP SNAPSHOT SOURCE_COLUMN_MISSING"},
		"a renamed key":                  {is(rename("id", "k"), primaryKey("k")), "8 STOP SNAPSHOT SOURCE_COLUMN_MISSING"},
		"a rename in a feed":             {is(feed, rename("level", "rank")), "8 CARRY_ON SNAPSHOT"},
		"a rename that cannot be told":   {is(noMarks, rename("level", "rank")), "9 STOP" + resume + " SOURCE_COLUMN_MISSING, 2 NOTIFY" + resume},
		"a drop":                         {is(drop("level")), "9 STOP" + resume + " SOURCE_COLUMN_MISSING"},
		"a drop, evolving":               {is(evolving, drop("level")), "9 STOP" + resume + " SOURCE_COLUMN_MISSING"},
		"a drop in a feed":               {is(feed, drop("level")), "9 CARRY_ON" + resume},
		"a drop of what is not read":     {is(drop("secret")), "9 NOTIFY" + resume},
		"a drop of an unticked field":    {is(mapped("level", model.FieldMapping{Drop: true}), drop("level")), "9 NOTIFY" + resume},
		"a drop of a feed's logical key": {is(feed, logicalKey, primaryKey(), drop("id")), "9 STOP EMPTY_FIRST SOURCE_COLUMN_MISSING"},

		"a primary key on the logical one":  {is(logicalKey), "11 CARRY_ON" + resume},
		"a primary key beside it":           {is(logicalKey, primaryKey("level")), ""},
		"no primary key":                    {is(primaryKey()), "12 STOP" + resume + " SOURCE_KEY_CHANGED"},
		"no primary key or identity":        {is(primaryKey(), noIdentity), "12 STOP EMPTY_FIRST SOURCE_KEY_CHANGED"},
		"no identity":                       {is(noIdentity), "12 STOP EMPTY_FIRST SOURCE_KEY_CHANGED"},
		"no identity, and a log that tells": {is(noIdentity, tellingLog), "12 STOP" + resume + " SOURCE_KEY_CHANGED"},
		"no identity, which is set again":   {is(noIdentity, tellingLog, curingLog), ""},
		"another primary key":               {is(primaryKey("id", "level")), "13 STOP EMPTY_FIRST SOURCE_KEY_CHANGED"},
		"another, under a query":            {is(asQuery, primaryKey("id", "level")), "13 NOTIFY" + resume},
		"no table":                          {is(func(w *world) { w.now = nil }), "15 STOP" + resume + " SOURCE_TABLE_DROPPED"},

		"values rewritten":  {is(touch("level"), rewrite), "16 STOP SNAPSHOT SOURCE_VALUES_REWRITTEN"},
		"keys rewritten":    {is(evolving, touch("id"), rewrite), "16 STOP EMPTY_FIRST SOURCE_VALUES_REWRITTEN"},
		"dropped and added": {is(drop("level"), add("level", smallint)), "16 STOP SNAPSHOT SOURCE_VALUES_REWRITTEN"},
		"only compacted":    {is(rewrite), ""},
		"a default, compacted": {
			is(alter("level", func(c *query.TableColumn) { c.Marks.Settings = "default" }), rewrite), "16 CARRY_ON SNAPSHOT",
		},
		"a default alone":                  {is(alter("level", func(c *query.TableColumn) { c.Marks.Settings = "default" })), ""},
		"widened, with a needless rewrite": {is(retype("balance", numeric(14, 2)), rewrite), "5 CARRY_ON" + resume + ", 16 CARRY_ON SNAPSHOT"},
		"widened, with another's rewrite":  {is(retype("balance", numeric(14, 2)), retype("secret", integer), rewrite), "5 CARRY_ON" + resume},
		"another table's marks":            {is(touch("level"), rewrite, func(w *world) { w.now.Marks.ID++ }), ""},
		"a query's collation": {
			is(asQuery, alter("id", func(c *query.TableColumn) { c.Type.Collation = "C" })), "16 STOP SNAPSHOT SOURCE_VALUES_REWRITTEN",
		},
		"NULL allowed": {is(alter("level", func(c *query.TableColumn) { c.Nullable = true })), "17 CARRY_ON" + resume},
	} {
		var got []string
		for _, c := range newWorld(test.events...).changes() {
			got = append(got, fmt.Sprint(int(c.Row), " ", c.Verdict, " ", c.Restart))
			if c.Verdict == Stop {
				got[len(got)-1] += " " + string(c.code)
			}
		}
		if got := strings.Join(got, ", "); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestWhichChangesHoldWritesBack(t *testing.T) {
	for want, cases := range map[bool]map[string][]event{
		false: {"nothing": nil, "only compacted": {rewrite}, "a default": {touch("level")}},
		true: {
			"a new column": {add("x", text)}, "a type": {retype("level", bigint)}, "a rename": {rename("secret", "x")},
			"dropped and added": {drop("secret"), add("secret", text)}, "values rewritten": {touch("level"), rewrite},
			"another key": {primaryKey("id", "level")}, "no key": {primaryKey()}, "no identity": {noIdentity},
			"another table": {func(w *world) { w.now.Marks.ID++ }}, "no table": {func(w *world) { w.now = nil }},
		},
	} {
		for name, events := range cases {
			w := newWorld(events...)
			got, err := Outdated(w.Planned, func(names []query.Name) (query.Catalog, error) {
				return query.Catalog{Tables: map[query.Name]*query.Table{names[0]: w.now}}, nil
			})
			if err != nil || got != want {
				t.Errorf("%s: got %t, %v", name, got, err)
			}
		}
	}
}

func TestWhichConversionsKeepValues(t *testing.T) {
	sized := func(name string, family model.Family, length, precision, scale int) model.Type {
		return model.Type{Name: name, Family: family, Length: length, Precision: precision, Scale: scale}
	}
	var (
		single, double = sized("real", model.Float, 0, 24, 0), sized("double precision", model.Float, 0, 53, 0)
		unsized        = sized("numeric", model.Decimal, 0, 0, 0)
		char5, char9   = sized("character(5)", model.Text, 5, 0, 0), sized("character(9)", model.Text, 9, 0, 0)
		varying        = sized("character varying(5)", model.Text, 5, 0, 0)
		coarse, fine   = sized("datetime2(3)", model.DateTime, 0, 0, 3), sized("datetime2(7)", model.DateTime, 0, 0, 7)
		old            = sized("datetime", model.DateTime, 0, 0, 3)
	)
	for want, pairs := range map[bool][][2]model.Type{
		true: {
			{bigint, smallint}, {integer, numeric(12, 2)}, {numeric(9, 0), integer}, {numeric(10, 2), unsized},
			{integer, double}, {text, varying}, {coarse, fine},
		},
		false: {
			{numeric(10, 2), integer}, {unsized, numeric(38, 9)}, {bigint, double}, {single, double}, {double, unsized},
			{char5, char9}, {char5, text}, {varying, char5}, {fine, coarse}, {old, fine}, {coarse, old},
		},
	} {
		for _, pair := range pairs {
			if keepsValues(pair[0], pair[1]) != want {
				t.Errorf("%s to %s: want %t", pair[0].Name, pair[1].Name, want)
			}
		}
	}
}

func TestWhichStartGetsPast(t *testing.T) {
	for _, test := range []struct {
		change event
		want   []bool
	}{
		{retype("level", bigint), []bool{true, true, true}},
		{retype("balance", numeric(10, 1)), []bool{false, true, true}},
		{func(w *world) { touch("id")(w); rewrite(w) }, []bool{false, false, true}},
		{drop("level"), []bool{false, false, false}},
	} {
		changes := newWorld(test.change).changes()
		for i, restart := range []Restart{Resume, Snapshot, EmptyFirst} {
			if passes := changes.After(restart).Obstacle() == nil; passes != test.want[i] {
				t.Errorf("%s, started by %s: passes is %t", changes[0], restart, passes)
			}
		}
	}
}

func TestOnlyWhatTheTargetCouldHoldBeforeStopsAWidening(t *testing.T) {
	w := newWorld(retype("level", integer))
	plan := &query.Plan{Root: query.Level{Columns: []model.Column{w.now.Columns[1].Column, w.now.Columns[2].Column}}}
	for level, want := range map[model.Type]Verdict{smallint: Stop, integer: CarryOn} {
		// The target's balance has always been too small.
		changes, err := w.Against(w.changes(), nil, plan, func(plan *query.Plan) (issues []model.Issue, _ error) {
			for i, held := range []model.Type{level, numeric(5, 2)} {
				if column := plan.Root.Columns[i]; !held.Holds(column.Type) {
					issues = append(issues, model.TargetColumnNarrower.Issue("%s cannot hold %s", column.Name, column.Type.Name))
				}
			}
			return issues, nil
		})
		if err != nil || changes[0].Verdict != want {
			t.Errorf("into %s: got %s, %v", level.Name, changes[0].Verdict, err)
		}
	}
}

func TestFollow(t *testing.T) {
	for want, events := range map[string][]event{
		`id level balance; ignored [secret x]; added []; gone []`:           {add("x", text), retype("level", bigint)},
		`id level balance x; ignored [secret]; added [x]; gone []`:          {evolving, add("x", text)},
		`id balance rank; ignored [secret]; added [rank]; gone [level]`:     {feed, rename("level", "rank")},
		`id balance; ignored [secret_level secret]; added []; gone [level]`: {feed, rename("level", "secret_level")},
		// What was kept out stays out under another name, even where that may be a new column.
		`id level balance; ignored [harmless]; added []; gone []`: {feed, rename("secret", "harmless")},
		`id level balance; ignored [innocent]; added []; gone []`: {feed, noMarks, rename("secret", "innocent")},
	} {
		w := newWorld(events...)
		before := fmt.Sprint(w.Definition.Table)
		followed := w.Follow(query.Postgres, w.catalog(), w.changes())
		var names []string
		for _, c := range followed.Table.Columns {
			names = append(names, c.Name)
		}
		got := fmt.Sprintf("%s; ignored %s; added %s; gone %s",
			strings.Join(names, " "), followed.Table.Ignored, followed.Table.Added, followed.Table.Gone)
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if fmt.Sprint(w.Definition.Table) != before {
			t.Errorf("%s: the old definition was written to", want)
		}
		w.Definition = &followed
		if len(w.changes()) > 0 {
			t.Errorf("%s: still differs by %s", want, w.changes())
		}
	}
}

func TestThePageHasEveryRow(t *testing.T) {
	page, err := os.ReadFile("../../../docs/schema-changes.md")
	if err != nil {
		t.Fatal(err)
	}
	for row := WantedColumn; int(row) < len(titles); row++ {
		if cells := fmt.Sprintf("\n| %d | %s |", int(row), titles[row]); !strings.Contains(string(page), cells) {
			t.Errorf("docs/schema-changes.md lacks %s", cells)
		}
	}
}
