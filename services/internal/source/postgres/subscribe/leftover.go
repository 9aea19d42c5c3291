package subscribe

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

// Slot names are shared by all databases of a server, so dropSlotSQL checks the database. A slot of
// this name in another database may be one that the pipeline still reads.
const dropSlotSQL = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots " +
	"WHERE slot_name = '%s' AND database = current_database();"

func (sub *Subscriber) Release(ctx context.Context, id string) error {
	name := publication.OwnName(id)
	var standby, elsewhere, published bool
	err := sub.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		err := conn.QueryRow(ctx, `SELECT pg_is_in_recovery(),
			EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1 AND database <> current_database()),
			EXISTS (SELECT FROM pg_publication WHERE pubname = $1)`, name).Scan(&standby, &elsewhere, &published)
		if err == nil && standby {
			// A primary that was demoted keeps its slots. Its publications are now those of the new primary.
			_, err = conn.Exec(ctx, fmt.Sprintf(dropSlotSQL, name))
		}
		return err
	})
	switch {
	case err != nil || standby:
		return err
	case !elsewhere:
		return sub.DropOwn(ctx, name)
	case published:
		if err := sub.alterOwn(ctx, name, publication.DropStatement(name)); err != nil {
			return err
		}
	}
	return sub.removeUnusedGuard(ctx)
}

// Leftovers are the publications that a DBA made for the tables, the guard once nothing else needs it, and the replica
// identities that Rootstream has set.
func (sub *Subscriber) Leftovers(ctx context.Context, departure source.Departure) ([]source.Leftover, error) {
	var names []string
	var guarded, automatic, othersPublish bool
	err := sub.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, err := conn.Query(ctx, "SELECT pubname::text FROM pg_publication WHERE pubname::text = ANY($1::text[]) ORDER BY 1",
			lists.Map(departure.Tables, publication.TableName))
		if err == nil {
			names, err = pgx.CollectRows(rows, pgx.RowTo[string])
		}
		if err != nil {
			return err
		}
		return conn.QueryRow(ctx, "SELECT "+publication.HasGuardFunction+", "+publication.HasAutomaticGuard+
			", count(*) > $2 FROM pg_publication WHERE starts_with(pubname, $1)", publication.Prefix, len(names)).
			Scan(&guarded, &automatic, &othersPublish)
	})
	if err != nil {
		return nil, err
	}
	leftovers := lists.Map(names, leftoverPublication)
	// An automatic guard that others still need goes with the last of them.
	leftToOthers := automatic && othersPublish
	if guarded && !leftToOthers && (departure.Last || !othersPublish && len(names) > 0) {
		leftovers = append(leftovers, leftoverGuard())
	}
	// The identities come last, since a table without a primary key needs its identity for as long as it is published.
	identities, err := sub.leftoverIdentities(ctx, departure.Baselines)
	return append(leftovers, identities...), err
}

func (sub *Subscriber) PossibleLeftovers(departure source.Departure) (leftovers []source.Leftover) {
	for _, id := range departure.Subscribed {
		name := publication.OwnName(id)
		kept := source.Leftover{What: "the replication slot " + name, SQL: []string{fmt.Sprintf(dropSlotSQL, name)}}
		leftovers = append(leftovers, kept, leftoverPublication(name))
	}
	for _, table := range departure.Tables {
		leftovers = append(leftovers, leftoverPublication(publication.TableName(table)))
	}
	if departure.Last && len(departure.Tables) > 0 {
		leftovers = append(leftovers, leftoverGuard())
	}
	for _, baseline := range departure.Baselines {
		leftovers = append(leftovers, source.Leftover{What: "a replica identity that Rootstream has set on " + baseline.Table.String()})
	}
	return leftovers
}

func leftoverGuard() source.Leftover {
	return source.Leftover{What: "the schema and event trigger " + publication.Guard, SQL: []string{publication.DropUnusedGuard}}
}

func leftoverPublication(name string) source.Leftover {
	return source.Leftover{What: "the publication " + name, SQL: []string{publication.DropStatement(name)}}
}
