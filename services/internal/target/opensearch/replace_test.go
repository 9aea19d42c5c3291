package opensearch_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/targettest"
)

const keywordName = `{"properties":{"name":{"type":"keyword"}}}`

func replacementOf(t *testing.T, f targettest.Fixture) (target.Replacer, string) {
	t.Helper()
	place := f.Destination.(target.Replacer)
	name, err := place.Replacement(t.Context())
	must(t, err)
	return place, name
}

func switchLacks(t *testing.T, place target.Replacer, name string, want ...string) {
	t.Helper()
	lacking, err := place.Switch(t.Context(), name)
	if slices.Sort(lacking); err != nil || !slices.Equal(lacking, want) {
		t.Fatalf("Switch gave %v, %v, want %v", lacking, err, want)
	}
}

func TestReadersAreSwitchedOnlyToAWholeIndex(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	unaware := l.prepared()
	unaware.Writes(target.Written, targettest.Items(3, "Old Name")...)
	l.do("PUT", "/@*/_alias/@-ones", `{"filter":{"term":{"id":1}}}`)
	before, _, err := unaware.Destination.(target.Marker).Mark(t.Context(), "")
	must(t, err)

	f := l.prepared("mappings", keywordName)
	place, name := replacementOf(t, f)
	if _, again := replacementOf(t, l.prepared("mappings", keywordName)); again != name {
		t.Fatalf("after a restart the replacement is %q, want %q", again, name)
	}
	switchLacks(t, place, name, "[0]", "[1]", "[2]")

	// A writer with the earlier definition keeps both current.
	unaware.Writes(target.Written, targettest.Item(1, "New Name"), targettest.Item(3, "Gone"))
	unaware.Writes(target.Deleted, targettest.Gone(2), targettest.Gone(3))
	switchLacks(t, place, name, "[0]")
	f.Writes(target.Written, targettest.Item(0, "Old Name"))
	f.Writes(target.Unchanged, targettest.Item(0, "Old Name"), targettest.Item(1, "New Name"))
	switchLacks(t, place, name)
	l.finds(2, "@", `{"match_all":{}}`)
	l.finds(1, "@", `{"term":{"name":"New Name"}}`)
	l.finds(1, "@-ones", `{"terms":{"name":["New Name","Old Name"]}}`)

	if _, err := place.Switch(t.Context(), name); !errors.Is(err, target.ErrReplacementGone) {
		t.Errorf("a second Switch gave %v", err)
	}
	if now, loss, err := f.Destination.(target.Marker).Mark(t.Context(), before); now == before || loss != "" || err != nil {
		t.Errorf("Mark gave %s, %q, %v", now, loss, err)
	}
	if created, err := f.Destination.(target.Creator).Created(t.Context()); !created || err != nil {
		t.Errorf("Created gave %t, %v", created, err)
	}
	l.hasIndexes(2)

	must(t, place.DropReplaced(t.Context()))
	l.hasIndexes(1)
}

func TestAWriterThatIsFrozenThroughASwitchChangesNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	frozen := l.prepared()
	frozen.Writes(target.Written, targettest.Item(1, "first"))
	// Both indexes then have the document at the same sequence number, so only the index tells the two versions apart.
	meanwhile := func(int, []byte) bool {
		f := l.prepared("mappings", keywordName)
		f.Writes(target.Written, targettest.Item(1, "newest"))
		place, name := replacementOf(t, f)
		switchLacks(t, place, name)
		must(t, place.DropReplaced(t.Context()))
		return true
	}
	stale := target.Batch{Documents: []target.Document{targettest.Item(1, "stale")}, Owns: meanwhile}
	if _, err := frozen.Write(t.Context(), stale); err == nil {
		t.Error("the stale write succeeded")
	}
	frozen.Holds(targettest.Item(1, "newest"))
	l.hasIndexes(1)
}

func TestADocumentIsJudgedByTheMappingThatWasMadeForIt(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	old := l.prepared()
	old.Writes(target.Written, targettest.Item(1, "no number"))
	f := l.prepared("mappings", `{"properties":{"id":{"type":"keyword"},"name":{"type":"long"}}}`)
	place, name := replacementOf(t, f)

	onlyNew := target.Document{ID: "x", Body: []byte(`{"id":"x"}`)}
	f.Writes(target.Written, onlyNew)
	f.Holds(onlyNew)
	f.Lists("", onlyNew, targettest.Gone(1))
	old.Writes(target.Written, targettest.Item(1, "still none"))
	f.Writes(target.Refused, targettest.Item(1, "still none"))
	switchLacks(t, place, name, "[1]")
	f.Writes(target.Written, targettest.Item(1, "7"))
	switchLacks(t, place, name)
}

func TestNoReplacementIsLeftBehind(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.prepared()
	first, name := replacementOf(t, l.prepared("mappings", keywordName))
	second, _ := replacementOf(t, l.prepared("settings", `{"number_of_replicas":0}`))
	l.hasIndexes(2)
	if _, err := first.Switch(t.Context(), name); !errors.Is(err, target.ErrReplacementGone) {
		t.Errorf("Switch gave %v for a replacement that was dropped", err)
	}
	must(t, second.Abandon(t.Context()))
	l.hasIndexes(1)
	l.prepared("mappings", keywordName)
	if _, name := replacementOf(t, l.prepared()); name != "" {
		t.Errorf("the first mapping calls for the replacement %s", name)
	}
	l.hasIndexes(1)
}
