package slot

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/streams/timing"
)

// Slots are the replication slots of one server.
type Slots struct {
	pool     *connection.Pool
	reads    connection.Batch[string, Slot]
	dropping *semaphore.Weighted
}

// New gives the slots of the pool's server.
func New(pool *connection.Pool) *Slots { return &Slots{pool: pool, dropping: semaphore.NewWeighted(1)} }

const readSQL = `SELECT name, slot_name IS NOT NULL, coalesce(confirmed_flush_lsn, '0/0')::text, coalesce(catalog_xmin::text, '0')::int8,
  slot_name IS NOT NULL AND database IS DISTINCT FROM current_database(),
  coalesce(wal_status, ''), coalesce(to_jsonb(s) ->> 'invalidation_reason', ''),
  coalesce(flushed - restart_lsn, 0)::int8, safe_wal_size, coalesce(active_pid, 0),
  coalesce((SELECT application_name FROM pg_stat_get_activity(active_pid) WHERE pid = active_pid), ''),
  pg_postmaster_start_time()::text, coalesce(flushed, '0/0')::text,
  (SELECT count(*) FROM pg_replication_slots) >= current_setting('max_replication_slots')::int
FROM unnest($1::text[]) AS name LEFT JOIN pg_replication_slots s ON slot_name = name,
  (SELECT CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_flush_lsn() END OFFSET 0) AS wal (flushed)`

// Read gives the state of a slot, which may not exist.
func (all *Slots) Read(ctx context.Context, name string) (Slot, error) {
	return all.reads.Do(ctx, name, all.read)
}

func (all *Slots) read(ctx context.Context, names []string) ([]Slot, error) {
	found := map[string]Slot{}
	err := all.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, readSQL, lists.Distinct(names))
		defer rows.Close()
		for rows.Next() {
			var s Slot
			err := rows.Scan(&s.Name, &s.Exists, &s.Confirmed, &s.Horizon, &s.elsewhere, &s.status, &s.invalidation, &s.retained, &s.headroom,
				&s.holder, &s.holderName, &s.ServerStart, &s.walEnd, &s.noneFree)
			if err != nil {
				return err
			}
			found[s.Name] = s
		}
		return rows.Err()
	})
	return lists.Map(names, func(name string) Slot { return found[name] }), err
}

// Free waits until nobody holds a slot, and returns the slot. It calls check each time that it reads the slot.
func (all *Slots) Free(ctx context.Context, name string, check func(Slot) error) (Slot, error) {
	for deadline := time.Now().Add(10 * time.Second); ; {
		s, err := all.Read(ctx, name)
		if err == nil {
			err = check(s)
		}
		switch {
		case err != nil || s.holder == 0:
			return s, err
		case time.Now().After(deadline), s.holderName != connection.ApplicationName && s.holderName != "":
			return s, s.busy()
		}
		if err := errors.Join(all.evict(ctx, s), timing.Sleep(ctx, 10*time.Millisecond)); err != nil {
			return s, err
		}
	}
}

// evict ends the connection that holds a slot, if that connection is Rootstream's. The caller has the reader's lease, so the
// connection is one that it has closed, or belongs to an earlier holder of the lease, which is dead or frozen.
func (all *Slots) evict(ctx context.Context, s Slot) error {
	if s.holderName != connection.ApplicationName {
		return nil
	}
	return all.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = $1 AND active_pid = $2",
			s.Name, s.holder)
		if connection.SQLState(err) == connection.InsufficientPrivilege {
			return s.busy()
		}
		return err
	})
}

// Drop drops a slot, if it is there.
func (all *Slots) Drop(ctx context.Context, name string) error {
	// A session holds a slot while it drops it, and would be evicted by a second call.
	if err := all.dropping.Acquire(ctx, 1); err != nil {
		return connection.Classify(err)
	}
	defer all.dropping.Release(1)
	s, err := all.Free(ctx, name, func(Slot) error { return nil })
	if err != nil || !s.Exists {
		return err
	}
	return all.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1", name)
		if connection.SQLState(err) == connection.UndefinedObject {
			return nil // Somebody else was quicker.
		}
		return connection.CuredByServer(ctx, conn, err, connection.Server.GrantReplication)
	})
}

// Ensure creates a slot unless there is a usable one of that name, and reports whether it did. Creating one waits for the
// transactions that are writing, for up to the given time. It takes no WAL sender, since the server may have none to spare.
func (all *Slots) Ensure(ctx context.Context, server connection.Server, name string, wait time.Duration) (created bool, err error) {
	s, err := all.Read(ctx, name)
	switch {
	case err != nil || s.Usable():
		return false, err
	case s.Exists:
		err = all.Drop(ctx, name)
	case s.noneFree:
		err = exhausted()
	}
	if err != nil {
		return false, err
	}
	create := "SELECT pg_create_logical_replication_slot($1, 'pgoutput')"
	if server.Version >= 170000 {
		// A standby may then keep a copy of the slot, which can be read after a promotion.
		create = "SELECT pg_create_logical_replication_slot($1, 'pgoutput', failover => true)"
	}
	err = all.pool.Apart(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		// The server has the limit too, so that it does not go on to make the slot after this process has died.
		_, err := conn.Exec(ctx, fmt.Sprintf("SET statement_timeout = %d", (wait+time.Second).Milliseconds()))
		if err == nil {
			_, err = conn.Exec(ctx, create, name)
		}
		if connection.SQLState(err) == connection.LimitExceeded {
			return exhausted()
		}
		return connection.CuredBy(err, server.GrantReplication())
	})
	return err == nil, err
}

func exhausted() error {
	return model.ReplicationSlotsExhausted.Issue("all of the source's replication slots are in use").Fatal()
}
