package assemble_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A table is a source of one level, whose text key ignores case.
type table struct {
	source.Reader
	rows    map[string]string
	reads   int
	reading bool
}

func (tb *table) Read(_ context.Context, _ source.ReadOptions, fn func(source.Tx) error) error {
	tb.reads, tb.reading = tb.reads+1, true
	defer func() { tb.reading = false }()
	return fn(tb)
}

func (tb *table) Rows(_ context.Context, level *query.Level, keys []model.Key, row func(int, [][]byte) error) error {
	for i, key := range keys {
		k := strings.ToLower(key.Values()[0].Text())
		if v, ok := tb.rows[k]; ok {
			if err := row(i, [][]byte{[]byte(`"` + k + `"`), []byte(`"` + v + `"`)}[:len(level.Columns)]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (tb *table) FirstRows(ctx context.Context, level *query.Level, keys []model.Key, _ int, row func(int, [][]byte) error) error {
	return tb.Rows(ctx, level, keys, row)
}

func (tb *table) assembler() *assemble.Assembler {
	k, v := model.Column{Name: "k", Type: model.Type{Family: model.Text}}, model.Column{Name: "v", Type: model.Type{Family: model.Text}}
	plan := &query.Plan{Root: query.Level{Name: "root", Columns: []model.Column{k, v}, Key: []string{"k"}, Match: []query.Match{{Column: k}}}}
	return &assemble.Assembler{Source: tb, Layout: document.NewLayout(&model.Entity{}, plan, &model.TargetKind{Holds: model.Documents})}
}

func TestBuildAnswersEveryKeyInOrderFromOneRead(t *testing.T) {
	tb := &table{rows: map[string]string{"a": "1", "b": "2"}}
	var got []string
	err := tb.assembler().Build(t.Context(), []model.Key{`["b"]`, "", `["gone"]`, `["A"]`}, func(i int, built document.Built) error {
		got = append(got, fmt.Sprintf("%d %s %s %t", i, built.Key, built.Body, tb.reading))
		return nil
	})
	want := []string{`0 ["b"] {"k":"b","v":"2"} false`, "1   false", "2   false", `3 ["a"] {"k":"a","v":"1"} false`}
	if err != nil || !slices.Equal(got, want) || tb.reads != 1 {
		t.Errorf("got %q and %v from %d reads", got, err, tb.reads)
	}
}

func TestALargeRootSplitsItsBatchOnlyAroundItself(t *testing.T) {
	tb := &table{rows: map[string]string{}}
	var keys []model.Key
	for n := range 500 {
		tb.rows[fmt.Sprint(n)], keys = "", append(keys, model.Key(fmt.Sprintf(`["%d"]`, n)))
	}
	tb.rows["1"] = strings.Repeat("x", 17<<20)
	var built []model.Key
	err := tb.assembler().Build(t.Context(), keys, func(i int, b document.Built) error {
		if i == len(built) && b.Body != nil {
			built = append(built, b.Key)
		}
		return nil
	})
	if err != nil || !slices.Equal(built, keys) {
		t.Fatalf("built %d of %d in order, and %v", len(built), len(keys), err)
	}
	if tb.reads < 3 || tb.reads > 30 {
		t.Errorf("%d reads", tb.reads)
	}
}

func TestFindGivesOnlyARootThatRendersTheID(t *testing.T) {
	tb := &table{rows: map[string]string{"a": ""}}
	refs := []assemble.Ref{{ID: "no key"}, {Key: `["A"]`, ID: "A"}, {Key: `["A"]`, ID: "a"}, {Key: `["b"]`, ID: "b"}}
	found, err := tb.assembler().Find(t.Context(), refs)
	if err != nil || !slices.Equal(found, []model.Key{"", "", `["a"]`, ""}) {
		t.Errorf("found %q, and %v", found, err)
	}
}
