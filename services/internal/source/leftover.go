package source

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/model"
)

// A Leftover is something that was set up in a source for Rootstream, and that a person has to remove.
type Leftover struct {
	// What names it, as in "the publication rootstream_orders".
	What string
	// SQL removes it, and is safe to run twice.
	SQL []string
}

// A Departure describes the entities that have stopped reading a database.
type Departure struct {
	// Tables lists the tables that these entities followed and that no other entity reads.
	Tables []model.TableName
	// Baselines say how those of the tables that Rootstream may have altered were set up before.
	Baselines []model.Baseline
	// Last is set when no other entity reads the database at all.
	Last bool
	// Subscribed has the ids of the readers and entities for which the database could not be told to free what it keeps.
	Subscribed []string
}

// A Cleaner knows what capture leaves in a database.
type Cleaner interface {
	// Release is Unsubscribe for a database that a reader or an entity has left. It works on a replica,
	// and keeps what there is under the same id in another database of the same server.
	Release(ctx context.Context, id string) error
	// Leftovers lists what remains for a departure whose subscriptions were all freed. It changes nothing.
	Leftovers(ctx context.Context, d Departure) ([]Leftover, error)
	// PossibleLeftovers lists what may remain in a database that cannot be asked. It does not connect.
	PossibleLeftovers(d Departure) []Leftover
}
