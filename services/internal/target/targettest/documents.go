package targettest

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/target"
)

// RunDocuments checks what holds only where ids come from a key mapping and
// bodies are stored as they are. Such a target passes Run too.
func RunDocuments(t *testing.T, setup Setup) {
	run(t, setup, []testCase{
		{"any text is an id of its own", takesAnyID},
		{"bodies keep their bytes", keepsBytes},
		{"another root's body stays", respectsOwners},
		{"a body that arrives after the read is judged too", judgesLateBodies},
		{"a prefix bounds List and Empty", respectsPrefixes},
		{"what is too large costs only itself", refusesOversize},
	})
}

// Named gives each id a body of its own.
func Named(ids ...string) []target.Document {
	docs := make([]target.Document, len(ids))
	for i, id := range ids {
		docs[i] = target.Document{ID: id, Body: fmt.Appendf(nil, `{"id":"%x"}`, id)}
	}
	return docs
}

func takesAnyID(_ *testing.T, f Fixture) {
	docs := Named("ORDER::5001", "order::5001", "a b", " a", "a ", ".", "..", ".a", "a.", "a.b", "a..b", "=", "=3D", "a=2Eb",
		"*", ">", "a.*", "a.>", "%", "_", "`'\"\\", "a\r\nPUB x 0", "a\x00b", "Zoë", "😀", "\U0010FFFF", strings.Repeat("é", 123))
	f.Writes(target.Written, docs...)
	f.Holds(docs...)
	f.Lists("", docs...)
	for i := range docs {
		docs[i].Body = nil
	}
	f.Writes(target.Deleted, docs...)
	f.Holds(docs...)
}

func keepsBytes(t *testing.T, f Fixture) {
	doc := target.Document{ID: "a", Body: []byte(`{"z":9007199254740993,"a":[{"<":1.10}],"e":1e400}`)}
	f.Writes(target.Written, doc)
	if got, err := f.Get(t.Context(), []string{"a"}); err != nil || !bytes.Equal(got[0], doc.Body) {
		t.Fatalf("Get gave %q, %v, want %s", got, err, doc.Body)
	}
}

func respectsOwners(t *testing.T, f Fixture) {
	before := Items(5, "old")
	f.Writes(target.Written, before...)
	results := f.WritesBatch(target.Batch{
		Documents: []target.Document{Item(0, "new"), Gone(1), Item(2, "new"), Gone(3), Item(4, "old"), Item(5, "new"), Gone(6)},
		Owns: func(i int, stored []byte) bool {
			if i > 3 || !bytes.Equal(stored, before[i].Body) {
				t.Errorf("Owns was asked about document %d with %s", i, stored)
			}
			return i >= 2
		},
	}, target.Foreign, target.Foreign, target.Written, target.Deleted, target.Unchanged, target.Written, target.Unchanged)
	for i := range 2 {
		if !bytes.Equal(results[i].Stored, before[i].Body) {
			t.Errorf("result %d has the body %s, want %s", i, results[i].Stored, before[i].Body)
		}
	}
	f.Holds(before[0], before[1], Item(2, "new"), Gone(3), before[4], Item(5, "new"))
}

func judgesLateBodies(t *testing.T, f Fixture) {
	for _, c := range []struct {
		ours, between, left target.Document
		want                target.Outcome
	}{
		{Item(1, "ours"), Item(1, "theirs"), Item(1, "theirs"), target.Foreign},
		{Gone(2), Item(2, "theirs"), Item(2, "theirs"), target.Foreign},
		{Item(3, "ours"), Gone(3), Item(3, "ours"), target.Written},
		{Gone(4), Gone(4), Gone(4), target.Unchanged},
	} {
		old := target.Document{ID: c.ours.ID, Body: []byte(`{"old":true}`)}
		f.Writes(target.Written, old)
		f.WritesBatch(target.Batch{Documents: []target.Document{c.ours}, Owns: func(_ int, stored []byte) bool {
			if !bytes.Equal(stored, old.Body) {
				return false
			}
			if _, err := f.Write(t.Context(), target.Batch{Documents: []target.Document{c.between}}); err != nil {
				t.Error(err)
			}
			return true
		}}, c.want)
		f.Holds(c.left)
	}
}

func respectsPrefixes(t *testing.T, f Fixture) {
	inside := Named("A_.", "A_.1", "A_..", "A_.\U0010FFFF", "A_.keep")
	outside := Named("A_", "A_/", "A_-1", "Ab.1", "a_.1", "B", "xA_.1")
	f.Writes(target.Written, inside...)
	f.Writes(target.Written, outside...)
	f.Lists("A_.", inside...)
	f.Lists("nothing")
	if err := f.Empty(t.Context(), "A_.", func(id string) bool { return id != "A_.keep" }); err != nil {
		t.Fatal(err)
	}
	f.Lists("", append(outside, Named("A_.keep")...)...)
}

func refusesOversize(t *testing.T, f Fixture) {
	longID := strings.Repeat("secret", 1000)
	huge := append(append([]byte(`{"a":"`), bytes.Repeat([]byte("secret"), 4<<20)...), `"}`...)
	f.Writes(target.Written, Item(2, "small"))
	results := f.WritesBatch(target.Batch{Documents: []target.Document{
		{ID: longID, Body: []byte("{}")}, {ID: "[2]", Body: huge}, Item(1, "a"), {ID: longID + "2"},
	}}, target.TooLarge, target.TooLarge, target.Written, target.Unchanged)
	for _, result := range results[:2] {
		if result.Reason == "" || strings.Contains(result.Reason, "secret") {
			t.Errorf("the reason is %.100q, want one that quotes no id and no value", result.Reason)
		}
	}
	f.Holds(target.Document{ID: longID}, Item(2, "small"), Item(1, "a"))
	f.Lists("", Item(1, ""), Item(2, ""))
}
