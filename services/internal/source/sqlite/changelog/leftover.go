package changelog

import (
	"context"
	"strings"

	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/trigger"
)

// Release implements source.Cleaner.
func (f *Follower) Release(ctx context.Context, id string) error {
	return f.Unsubscribe(ctx, id)
}

// Leftovers lists Rootstream's own tables once no entity is subscribed. The triggers were dropped with their last subscriber.
func (f *Follower) Leftovers(ctx context.Context, departure source.Departure) (leftovers []source.Leftover, err error) {
	err = f.file.Read(ctx, func(tx Tx) error {
		if prepared, err := prepared(ctx, tx); !prepared || !departure.Last {
			return err
		}
		var subscribed bool
		err := tx.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM rootstream_subscribers)").Scan(&subscribed)
		if err != nil || subscribed {
			return err
		}
		tables := source.Leftover{What: "the tables " + strings.Join(OwnTables, ", ")}
		for _, name := range OwnTables {
			tables.SQL = append(tables.SQL, "DROP TABLE IF EXISTS "+name+";")
		}
		leftovers = []source.Leftover{tables}
		return nil
	})
	return leftovers, err
}

// PossibleLeftovers leaves the tables alone, since an application's writes fail if any trigger still logs to them.
func (f *Follower) PossibleLeftovers(departure source.Departure) (leftovers []source.Leftover) {
	if len(departure.Subscribed) == 0 {
		return nil
	}
	for _, table := range departure.Tables {
		triggers := source.Leftover{What: "the triggers on " + table.Name}
		for _, kind := range trigger.Kinds {
			triggers.SQL = append(triggers.SQL, "DROP TRIGGER IF EXISTS "+quote(trigger.Name(kind, table.Name))+";")
		}
		leftovers = append(leftovers, triggers)
	}
	for _, id := range departure.Subscribed {
		statement := "DELETE FROM rootstream_subscribers WHERE entity = " + literal(id) + " OR entity GLOB " + literal(readerKey(id)+"*") + ";"
		leftovers = append(leftovers, source.Leftover{What: "the subscription " + id, SQL: []string{statement}})
	}
	return leftovers
}
