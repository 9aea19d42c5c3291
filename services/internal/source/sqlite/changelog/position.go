package changelog

import (
	"context"
	"encoding/json"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
)

const positionVersion = 1

// A logRow is a row of the log. The zero value is that of a subscription to no table.
type logRow struct {
	ID    int64 `json:"id"`
	Stamp int64 `json:"stamp,string"`
}

// A storedPosition is a row, with the schema as it was when the log was read to there.
type storedPosition struct {
	V int `json:"v"`
	logRow
	// Schema is zero in a position of the first release, and in that of a subscription to no table.
	Schema schema.Summary `json:"schema,omitzero"`
}

func (p logRow) position(summary schema.Summary) source.Position {
	return source.Position(jsonText(storedPosition{V: positionVersion, logRow: p, Schema: forPosition(summary)}))
}

func parsePosition(position source.Position) (storedPosition, error) {
	var stored storedPosition
	err := json.Unmarshal([]byte(position), &stored)
	switch {
	case stored.V > positionVersion:
		return storedPosition{}, model.FormatTooNew.Issue("the saved position has version %d", stored.V).Fatal()
	case err != nil || stored.V < 1:
		return storedPosition{}, model.RebuildRequired.Issue("the saved position is not one of a SQLite source").Fatal()
	}
	return stored, nil
}

// holds reports whether the log has a row with the same id and stamp.
func holds(ctx context.Context, tx Tx, p logRow) (held bool, err error) {
	err = tx.QueryRowContext(ctx, "SELECT count(*) FROM rootstream_log WHERE id = ? AND stamp = ?", p.ID, p.Stamp).Scan(&held)
	return held, err
}

// errPositionLost says that the log does not go on from a position. Pruning keeps the oldest row that a reader has saved, so a
// missing one always means a gap, and never a retention that was too short.
var errPositionLost = model.RebuildRequired.
	Issue("the log does not hold the saved position: the file, or Rootstream's data, was restored or replaced").Fatal()
