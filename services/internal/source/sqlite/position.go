package sqlite

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

const positionVersion = 1

// A place is a row of the log. The zero place is that of a subscription to no table.
type place struct {
	ID    int64 `json:"id"`
	Stamp int64 `json:"stamp,string"`
}

func (p place) position() source.Position {
	return source.Position(fmt.Sprintf(`{"v":%d,"id":%d,"stamp":"%d"}`, positionVersion, p.ID, p.Stamp))
}

func placeOf(position source.Position) (place, error) {
	var stored struct {
		V int `json:"v"`
		place
	}
	err := json.Unmarshal([]byte(position), &stored)
	switch {
	case stored.V > positionVersion:
		return place{}, model.FormatTooNew.Issue("the saved position has version %d", stored.V).Fatal()
	case err != nil || stored.V < 1:
		return place{}, model.RebuildRequired.Issue("the saved position is not one of a SQLite source").Fatal()
	}
	return stored.place, nil
}

// holds reports whether the log has that very row.
func (s *session) holds(ctx context.Context, p place) (held bool, err error) {
	err = s.QueryRowContext(ctx, "SELECT count(*) FROM rootstream_log WHERE id = ? AND stamp = ?", p.ID, p.Stamp).Scan(&held)
	return held, err
}

// checkPlace makes sure that the log goes on from a place. Pruning keeps the row
// that an entity has confirmed, so a missing one always means a gap.
func (s *session) checkPlace(ctx context.Context, p place) error {
	if held, err := s.holds(ctx, p); held || err != nil {
		return err
	}
	var pruned bool
	if err := s.QueryRowContext(ctx, "SELECT coalesce(min(id), 0) > ? FROM rootstream_log", p.ID).Scan(&pruned); err != nil {
		return err
	}
	if pruned {
		return model.RetentionExceededResyncRequired.Issue("the log no longer reaches back to the saved position").
			WithHint("Run `rootstream start --snapshot`.").Fatal()
	}
	return model.RebuildRequired.Issue("the log does not hold the saved position: the file was restored from a copy, or replaced").Fatal()
}
