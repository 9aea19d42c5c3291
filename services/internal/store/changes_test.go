package store_test

import (
	"context"
	"slices"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// mirror runs a mirror until the test ends.
func (f fixture) mirror(t *testing.T) *store.Mirror {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	mirror, ended := f.NewMirror(), make(chan struct{})
	go func() {
		defer close(ended)
		_ = mirror.Run(ctx) // It ends with its context's error.
	}()
	t.Cleanup(func() { cancel(); <-ended })
	must(t, mirror.Sync(ctx))
	return mirror
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestAChangeToOneEntityWakesAndListsNoOther(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	must(t, f.Pipelines.Put(ctx, "p", &model.Pipeline{ID: "p", Name: "shop"}))
	for _, id := range []string{"a", "b"} {
		must(t, f.Entities.Put(ctx, id, &store.Entity{Definition: model.Entity{ID: id, PipelineID: "p", Name: id}}))
	}
	mirror := f.mirror(t)
	var cursor store.Cursor
	check := func(what string, wantAll bool, want ...string) {
		t.Helper()
		must(t, mirror.Sync(ctx))
		if ids, all := mirror.ChangesSince(&cursor); all != wantAll || !slices.Equal(ids, want) {
			t.Errorf("%s: got %v and all = %v", what, ids, all)
		}
	}
	check("at first", true)
	check("with no change", false)

	a, b := mirror.ChangedFor("a"), mirror.ChangedFor("b")
	must(t, f.Requests.Put(ctx, "a", &store.Requests{Wait: 1}))
	must(t, f.Requests.Put(ctx, "a", &store.Requests{Wait: 2}))
	check("after two requests", false, "a")
	if !closed(a) || closed(b) {
		t.Errorf("a request for a woke a: %v, and b: %v", closed(a), closed(b))
	}

	must(t, f.Pipelines.Put(ctx, "p", &model.Pipeline{ID: "p", Name: "shop", Maintenance: true}))
	check("after a change of the pipeline", true)
	if !closed(b) {
		t.Error("a change of the pipeline did not wake b")
	}

	b = mirror.ChangedFor("b")
	must(t, f.Entities.Delete(ctx, "b"))
	check("after a delete", false, "b")
	if !closed(b) {
		t.Error("its delete did not wake b")
	}
}
