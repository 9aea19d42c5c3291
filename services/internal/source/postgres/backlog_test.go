package postgres

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

// The capture keeps a window back if more is promised, so no poll interval may pass before the next.
func TestAWindowThatPromisesMoreIsFollowedAtOnce(t *testing.T) {
	s := newShop(t, things).reopened(func(m *model.Source) { m.PollInterval = time.Hour })
	r := s.Subscribe("e", s.Track("t", "id"))
	r.Drain()
	s.Exec(fmt.Sprintf("INSERT INTO t SELECT generate_series(1, %d)", source.WindowChanges))
	s.Eventually("the queue is full", func() bool { return queued(r).Full })
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	read := 0
	for more := true; more; {
		changes, window, err := r.Next(ctx)
		s.Must(err)
		read += len(changes)
		s.Equal("a window that was promised has changes", len(changes) > 0, true)
		more = window.More
	}
	s.Equal("changes", read, source.WindowChanges)
}
