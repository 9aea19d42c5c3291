package source

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/model"
)

// A SpareDropper is a Capturer whose tables can have a query.SpareCapture.
// Once that is dropped, Enable can make one that has every column.
type SpareDropper interface {
	// LeaveSpare gives the same place in the log, to be read on without the spare.
	// The updates that changed only its columns are then missed, and no gap is reported.
	LeaveSpare(ctx context.Context, table model.TableName, at Position) (Position, error)
	// DropSpare does nothing unless the table's spare is still the one of this id.
	// It is called only with the user's consent to capture.
	DropSpare(ctx context.Context, table model.TableName, id string) error
}
