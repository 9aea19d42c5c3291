package changelog

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/internal/source"
)

const (
	// boundarySpacing is the least number of rows between two remembered ends of the log.
	boundarySpacing = 1000
	maxBoundaries   = 4096
)

// boundaries are earlier ends of the log, oldest first. A trigger cannot tell where a transaction ends. But an end of the log
// that a reader has seen always lies between two transactions, so a window may end there.
type boundaries []logRow

func (b *boundaries) note(end logRow) {
	known := slices.DeleteFunc(*b, func(row logRow) bool { return row.ID > end.ID })
	if n := len(known); n == 0 || end.ID >= known[n-1].ID+boundarySpacing {
		known = append(known, end)
	}
	if len(known) > maxBoundaries {
		for i := range maxBoundaries/2 + 1 {
			known[i] = known[2*i]
		}
		known = known[:maxBoundaries/2+1]
	}
	*b = known
}

// windowEnd gives the last known end of a transaction that fits in a window after a row, or else the first that does not fit.
func (b boundaries) windowEnd(ctx context.Context, tx Tx, from, end logRow) (logRow, error) {
	fits := func(row logRow) bool { return row.ID-from.ID <= source.WindowChanges }
	if fits(end) {
		return end, nil
	}
	best := end
	for _, row := range b {
		if row.ID <= from.ID || row.ID >= end.ID {
			continue
		}
		if best != end && !fits(row) {
			break
		}
		// It may have been seen in a file that has since been replaced.
		held, err := holds(ctx, tx, row)
		if err != nil {
			return end, err
		}
		if held {
			best = row
		}
	}
	return best, nil
}
