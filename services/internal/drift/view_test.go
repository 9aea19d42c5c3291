package drift

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

func asView(w *world) {
	asQuery(w)
	w.now.View, w.now.Definition = true, "SELECT 1"
	w.Planned[0].Definition = definitionOf(w.now)
}

func redefine(w *world) { w.now.Definition += " + 1" }

// underStar has a * stand for the columns that are read.
func underStar(w *world) {
	w.Definition.Table = nil
	w.Definition.Model.Stars = []model.Star{{Table: accounts, Columns: []string{"id", "level", "balance"}}}
}

func starEvolves(w *world) { w.Definition.SchemaChanges = model.SchemaEvolve }

func summary(changes Changes) string {
	var parts []string
	for _, c := range changes {
		parts = append(parts, fmt.Sprint(int(c.Row), " ", c.Verdict, " ", c.Restart))
	}
	return strings.ReplaceAll(strings.Join(parts, ", "), " "+string(Resume), "")
}

func TestViewsAndStars(t *testing.T) {
	is := func(events ...event) []event { return events }
	unrecorded := func(w *world) { w.Planned[0].Definition = "" }
	masks := func(name string) event {
		return func(w *world) { w.HiddenColumns = func(*query.Table) []string { return []string{name} } }
	}
	for name, test := range map[string]struct {
		events   []event
		want     string
		outdated bool
	}{
		"the same view":                   {is(asView), "", false},
		"redefined":                       {is(asView, redefine), "18 CARRY_ON", true},
		"its definition is hidden":        {is(asView, func(w *world) { w.now.Definition = "" }), "18 CARRY_ON", true},
		"planned with no definition":      {is(asView, unrecorded), "", false},
		"redefined with another family":   {is(asView, redefine, retype("level", text)), "18 CARRY_ON", true},
		"redefined with other column ids": {is(asView, redefine, drop("level"), add("level", smallint)), "18 CARRY_ON", true},
		"redefined, for snapshots only":   {is(asView, redefine, func(w *world) { w.Definition.SnapshotOnly = true }), "18 NOTIFY", true},

		"a new column":                   {is(underStar, add("x", text)), "2 NOTIFY", true},
		"a new column, evolving":         {is(underStar, starEvolves, add("x", text)), "1 CARRY_ON SNAPSHOT", true},
		"a masked one":                   {is(underStar, starEvolves, masks("x"), add("x", text)), "2 NOTIFY", true},
		"a view's, beside a masked one":  {is(asView, underStar, starEvolves, masks("secret"), add("x", text)), "2 NOTIFY", true},
		"one that was left out, renamed": {is(underStar, starEvolves, noMarks, rename("secret", "x")), "9 NOTIFY, 2 NOTIFY", true},
		"a new column before a run":      {is(underStar, starEvolves, neverRun), "1 CARRY_ON", false},
		"a dropped column":               {is(underStar, starEvolves, drop("level")), "9 STOP", true},
		"a dropped column before a run":  {is(underStar, drop("secret"), drop("level"), neverRun), "9 STOP", false},
	} {
		w := newWorld(test.events...)
		if got := summary(w.changes()); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
		outdated, err := Outdated(w.Planned, func([]query.Name) (query.Catalog, error) {
			return query.Catalog{Tables: map[query.Name]*query.Table{query.Name(accounts): w.now}}, nil
		})
		if err != nil || outdated != test.outdated {
			t.Errorf("%s: outdated is %t, with %v", name, outdated, err)
		}
	}
}

func TestASaveTakesNewColumnsOnlyInPlaceOfLostOnes(t *testing.T) {
	for want, change := range map[string]event{
		"[id level balance]": add("x", text), "[id balance]": drop("level"), "[id rank balance]": rename("level", "rank"),
	} {
		w := newWorld(underStar, change)
		if got := fmt.Sprint(w.StarsToSave(w.catalog())[0].Columns); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSurroundingsAreComparedOnlyWhereBothAreKnown(t *testing.T) {
	surroundings := func(settings string, names []query.Name, texts ...string) Surroundings {
		return Surroundings{Settings: settings, Functions: RecordFunctions(names, texts)}
	}
	w := newWorld(asQuery)
	now := surroundings("de", []query.Name{{Name: "f"}, {Name: "g"}}, "1", "2")
	for want, was := range map[string]Surroundings{
		"":            {},
		"19 CARRY_ON": surroundings("en", []query.Name{{Name: "g"}}, "2"),
		"18 CARRY_ON": surroundings("de", []query.Name{{Name: "g"}, {Name: "h"}}, "1", "3"),
	} {
		if got := summary(w.CompareSurroundings(was, now)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
