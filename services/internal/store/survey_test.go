package store_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/rootstream/connectors"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/streamstest"
)

func TestASurveyGivesTheSameStatusesWithNoRequestForAnEntityThatSleeps(t *testing.T) {
	const entities = 60
	ctx, cancel := context.WithCancel(t.Context())
	conn := streamstest.Start(t)
	bus, err := streams.New(ctx, conn, streams.Options{KeepAwake: new(1)})
	must(t, err)
	records, err := store.Open(ctx, bus, secretKey, connectors.All)
	must(t, err)
	var holders sync.WaitGroup
	defer holders.Wait()
	defer cancel()

	// The first entity is awake, the second has no capture, and the third is failing.
	var views []store.View
	for n := range entities {
		v := store.View{Pipeline: &model.Pipeline{}, Entity: &store.Entity{Definition: model.Entity{ID: fmt.Sprint("e", n)}}}
		v.Entity.Apply(lifecycle.Start{})
		views = append(views, v)
		must(t, records.Progress.Put(ctx, v.ID(), &store.Progress{Position: v.ID()}))
		must(t, bus.Entity(v.ID()).Create(ctx, v.ID()))
		if n != 1 {
			held := make(chan struct{})
			holders.Go(func() {
				_ = bus.Entity(v.ID()).WithLease(ctx, func(context.Context) error { close(held); <-ctx.Done(); return nil })
			})
			<-held
		}
	}
	must(t, records.Failures.Set(ctx, "e2", "writer", model.TargetUnavailable.Issue("away")))

	before := conn.Stats().OutMsgs
	survey := records.Survey(ctx, entities)
	var surveyed []store.Status
	for _, v := range views {
		status, err := survey.Status(ctx, v)
		must(t, err)
		surveyed = append(surveyed, status)
	}
	if requests := conn.Stats().OutMsgs - before; requests >= entities {
		t.Errorf("%d statuses took %d requests", entities, requests)
	}
	for n, v := range views {
		alone, err := records.Status(ctx, v)
		must(t, err)
		if diff := cmp.Diff(alone, surveyed[n]); diff != "" {
			t.Errorf("%s (-alone +surveyed):\n%s", v.ID(), diff)
		}
		if (alone.Error != nil) != (n == 1 || n == 2) {
			t.Errorf("%s has the error %v", v.ID(), alone.Error)
		}
	}
}
