package postgres

import (
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/subscribe"
)

func TestAFailedSubscriptionLeavesItsNewSlotToTheProcessThatReadsIt(t *testing.T) {
	s := newShop(t, twoTables)
	frozen := s.reopened(func(*model.Source) {}).Source.(*database)
	created, thaw, failed := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	request := subscribe.Request{
		Subscription: source.Subscription{ReaderID: "shop", EntityID: "a", Tables: []query.Tracked{s.Track("a", "id")}},
		Created: func() {
			close(created)
			select {
			case <-thaw:
			case <-t.Context().Done():
			}
		},
	}
	go func() {
		_, err := frozen.Prepare(t.Context(), request)
		failed <- err
	}()
	select {
	case <-created:
	case err := <-failed:
		t.Fatalf("no slot was made: %v", err)
	}

	b := s.Reader("shop").Subscribe("b", s.Track("b", "id"))
	s.Exec("DROP TABLE a", "INSERT INTO b VALUES (1)")
	s.gives(b, "1")
	close(thaw)
	s.Equal("the frozen process has failed", <-failed != nil, true)
	s.Exec("INSERT INTO b VALUES (2)")
	s.gives(b, "2")
}
