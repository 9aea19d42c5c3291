package assemble_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A busyTable interrupts every read of more than most keys. Each link leads to every root.
type busyTable struct {
	*table
	keys              []model.Key
	most, interrupted int
}

func newBusyTable(most int) (*busyTable, *assemble.Assembler) {
	b := &busyTable{table: &table{rows: map[string]string{}}, most: most}
	for i := range 100 {
		b.rows[fmt.Sprint(100+i)] = "v"
		b.keys = append(b.keys, model.Key(fmt.Sprintf(`["%d"]`, 100+i)))
	}
	a := b.assembler()
	a.Source = b
	return b, a
}

func (b *busyTable) admit(size int) error {
	if size > b.most {
		b.interrupted++
		return source.ErrInterrupted
	}
	return nil
}

func (b *busyTable) Read(_ context.Context, _ source.ReadOptions, fn func(source.Tx) error) error {
	return fn(b)
}

func (b *busyTable) Rows(ctx context.Context, level *query.Level, keys []model.Key, row func(int, [][]byte) error) error {
	if err := b.admit(len(keys)); err != nil {
		return err
	}
	return b.table.Rows(ctx, level, keys, row)
}

func (b *busyTable) Keys(_ context.Context, _ source.ReadOptions, _ *query.Level, after model.Key, limit int) ([]model.Key, error) {
	rest := b.keys[slices.Index(b.keys, after)+1:]
	return rest[:min(limit, len(rest))], b.admit(limit)
}

func (b *busyTable) Follow(
	ctx context.Context, o source.ReadOptions, _ *query.Route, links []model.Key, after model.Key, limit int,
) ([]model.Key, error) {
	if err := b.admit(len(links)); err != nil {
		return nil, err
	}
	return b.Keys(ctx, o, nil, after, limit)
}

func TestInterruptedReadsGetThroughInSmallerParts(t *testing.T) {
	reads := map[string]func(*busyTable, *assemble.Assembler) ([]model.Key, error){
		"keys": func(_ *busyTable, a *assemble.Assembler) ([]model.Key, error) { return a.Keys(t.Context(), "", 150) },
		"documents": func(b *busyTable, a *assemble.Assembler) (keys []model.Key, err error) {
			err = a.Build(t.Context(), b.keys, func(_ int, built document.Built) error {
				keys = append(keys, built.Key)
				return nil
			})
			return keys, err
		},
		"refs": func(b *busyTable, a *assemble.Assembler) ([]model.Key, error) {
			var refs []assemble.Ref
			for _, key := range b.keys {
				refs = append(refs, assemble.Ref{Key: key, ID: a.Layout.ID(key)})
			}
			return a.Find(t.Context(), refs)
		},
		"roots": func(b *busyTable, a *assemble.Assembler) (keys []model.Key, err error) {
			route := &query.Route{}
			route.Hops = slices.Grow(route.Hops, 1)[:1]
			err = a.Roots(t.Context(), route, b.keys[:2], func(page []model.Key) error {
				keys = append(keys, page...)
				return nil
			})
			slices.Sort(keys)
			return slices.Compact(keys), err
		},
	}
	for name, read := range reads {
		for _, most := range []int{1, 9} {
			b, a := newBusyTable(most)
			if keys, err := read(b, a); err != nil || !slices.Equal(keys, b.keys) || b.interrupted > 20 {
				t.Errorf("%s, %d at once: %d keys after %d interruptions, with %v", name, most, len(keys), b.interrupted, err)
			}
		}
		if _, err := read(newBusyTable(0)); !errors.Is(err, source.ErrInterrupted) {
			t.Errorf("%s, where no read gets through: %v", name, err)
		}
	}
}
