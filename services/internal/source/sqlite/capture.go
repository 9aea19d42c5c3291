package sqlite

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/sqltext"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/trigger"
)

var ownTables = []string{"rootstream_log", "rootstream_layouts", "rootstream_subscribers", "rootstream_tables"}

// enableStatements record the consent to follow a table. The triggers are installed only with the
// table's first subscriber, since until then nobody would prune the log.
//
// AUTOINCREMENT keeps the log from using an id twice. The random stamp tells a
// row from the one that gets its id after the file is restored from a copy.
func enableStatements(table string) []string {
	return []string{
		"CREATE TABLE IF NOT EXISTS rootstream_log " +
			"(id INTEGER PRIMARY KEY AUTOINCREMENT, stamp INTEGER DEFAULT (random()), layout INTEGER, op INTEGER, changed TEXT);",
		"CREATE TABLE IF NOT EXISTS rootstream_layouts " +
			"(id INTEGER PRIMARY KEY AUTOINCREMENT, table_name TEXT COLLATE NOCASE, installed INTEGER, definition TEXT);",
		"CREATE TABLE IF NOT EXISTS rootstream_subscribers (entity TEXT PRIMARY KEY, confirmed INTEGER, needs TEXT);",
		"CREATE TABLE IF NOT EXISTS rootstream_tables (name TEXT PRIMARY KEY COLLATE NOCASE);",
		"INSERT OR IGNORE INTO rootstream_tables VALUES (" + literal(table) + ");",
	}
}

// prepared reports whether the file has all of our tables.
func (s *session) prepared(ctx context.Context) (bool, error) {
	names, err := collect(ctx, s, whole[string], "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB 'rootstream_*'")
	return subset(ownTables, names), err
}

// enabledTables gives the case-folded names of the tables that may be followed.
func (s *session) enabledTables(ctx context.Context) (map[string]bool, error) {
	if prepared, err := s.prepared(ctx); !prepared {
		return nil, err
	}
	names, err := collect(ctx, s, whole[string], "SELECT name FROM rootstream_tables")
	enabled := map[string]bool{}
	for _, name := range names {
		enabled[sqltext.Fold(name)] = true
	}
	return enabled, err
}

// capturable reads the definition of a table that triggers can follow.
func (s *session) capturable(ctx context.Context, name string) (*schema.Table, error) {
	t, err := s.table(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case t == nil:
		return nil, model.NotCapturable.Issue("table %s does not exist", name).Fatal()
	case obstacle(t) != "":
		return nil, model.NotCapturable.Issue("%s cannot be followed: %s", name, obstacle(t)).Fatal()
	}
	return t, nil
}

func (d *database) Enable(ctx context.Context, tables []model.TableName) error {
	return d.write(ctx, func(s *session) error {
		for _, name := range tables {
			t, err := s.capturable(ctx, name.Name)
			if err != nil {
				return err
			}
			for _, statement := range enableStatements(t.Name) {
				if err := s.exec(ctx, statement); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func needsOf(subscription source.Subscription) []trigger.Need {
	needs := make([]trigger.Need, len(subscription.Tables))
	for i, tracked := range subscription.Tables {
		needs[i] = trigger.Need{Table: tracked.Name.Name, Watch: tracked.Watch}
		for _, column := range tracked.Carry {
			needs[i].Carry = append(needs[i].Carry, column.Name)
		}
	}
	return needs
}

// A subscriber is an entity that the log is kept for.
type subscriber struct {
	entity    string
	confirmed int64
	needs     []trigger.Need
}

// subscribers gives one entity's record, or nil, and the needs of all the others.
func (s *session) subscribers(ctx context.Context, entityID string) (own *subscriber, others []trigger.Need, err error) {
	if prepared, err := s.prepared(ctx); !prepared {
		return nil, nil, err
	}
	all, err := collect(ctx, s, func(r *subscriber) []any { return []any{&r.entity, &r.confirmed, jsonColumn{&r.needs}} },
		"SELECT entity, confirmed, needs FROM rootstream_subscribers")
	for _, r := range all {
		if r.entity == entityID {
			own = &r
		} else {
			others = append(others, r.needs...)
		}
	}
	return own, others, err
}

// register records what an entity needs, and updates the triggers of the tables
// that it needs or needed.
func (s *session) register(ctx context.Context, entityID string, needs []trigger.Need) error {
	own, others, err := s.subscribers(ctx, entityID)
	if err != nil {
		return err
	}
	before, err := s.schemaVersion(ctx)
	if err != nil {
		return err
	}
	concerned := needs
	if own != nil {
		concerned = slices.Concat(needs, own.needs)
	}
	for _, n := range concerned {
		v, err := s.checkTriggers(ctx, n.Table, slices.Concat(others, needs))
		if err != nil {
			return err
		}
		if err := s.updateTriggers(ctx, v); err != nil {
			return err
		}
	}
	if err := s.widenLog(ctx); err != nil {
		return err
	}
	if err := s.countOwnChanges(ctx, before); err != nil {
		return err
	}
	text, err := json.Marshal(needs)
	if err != nil {
		return err
	}
	return s.exec(ctx, `INSERT INTO rootstream_subscribers VALUES (?1, 0, ?2) ON CONFLICT DO UPDATE SET needs = ?2`, entityID, string(text))
}

// checkNeeds checks that the tables may be followed, and have the columns.
func (s *session) checkNeeds(ctx context.Context, needs []trigger.Need) error {
	enabled, err := s.enabledTables(ctx)
	if err != nil {
		return err
	}
	for _, n := range needs {
		t, err := s.capturable(ctx, n.Table)
		if err != nil {
			return err
		}
		if !enabled[sqltext.Fold(t.Name)] {
			return model.CaptureNotEnabled.Issue("capture is not enabled on table %s", t.Name).Fatal()
		}
		for _, name := range slices.Concat(n.Carry, n.Watch) {
			if t.Column(name) == nil {
				return model.SourceShapeChanged.Issue("table %s has no column %q", t.Name, name).Transient()
			}
		}
	}
	return nil
}

func (d *database) Subscribe(ctx context.Context, subscription source.Subscription) (source.Position, error) {
	needs := needsOf(subscription)
	if len(needs) == 0 {
		return logRow{}.position(schema.Summary{}), d.Unsubscribe(ctx, subscription.EntityID)
	}
	var start logRow
	var summary schema.Summary
	err := d.write(ctx, func(s *session) error {
		if err := s.checkNeeds(ctx, needs); err != nil {
			return err
		}
		if err := s.register(ctx, subscription.EntityID, needs); err != nil {
			return err
		}
		err := s.QueryRowContext(ctx, "INSERT INTO rootstream_log (layout, op) VALUES (0, ?) RETURNING id, stamp", opStart).
			Scan(&start.ID, &start.Stamp)
		if err != nil {
			return err
		}
		if summary, err = s.summarizeSchema(ctx); err != nil {
			return err
		}
		return s.exec(ctx, "UPDATE rootstream_subscribers SET confirmed = ? WHERE entity = ?", start.ID, subscription.EntityID)
	})
	if err != nil {
		return "", err
	}
	return start.position(summary), nil
}

func (d *database) Unsubscribe(ctx context.Context, entityID string) error {
	// A file that is only ever read must not be asked for its write lock.
	var own *subscriber
	err := d.read(ctx, func(s *session) (err error) {
		own, _, err = s.subscribers(ctx, entityID)
		return err
	})
	if err != nil || own == nil {
		return err
	}
	err = d.write(ctx, func(s *session) error {
		if err := s.register(ctx, entityID, nil); err != nil {
			return err
		}
		return s.exec(ctx, "DELETE FROM rootstream_subscribers WHERE entity = ?", entityID)
	})
	if err != nil {
		return err
	}
	return d.prune(ctx, nil)
}

// approximateRowBytes is what a row of the log takes with a key or two.
const approximateRowBytes = 32

func (d *database) Health(ctx context.Context, subscription source.Subscription, _ source.Position) (health source.Health, err error) {
	err = d.read(ctx, func(s *session) error {
		if prepared, err := s.prepared(ctx); !prepared {
			return err
		}
		return s.QueryRowContext(ctx, `SELECT ?2 * max(0, coalesce(
			coalesce((SELECT min(confirmed) FROM rootstream_subscribers WHERE entity <> ?1), (SELECT max(id) FROM rootstream_log))
			- (SELECT confirmed FROM rootstream_subscribers WHERE entity = ?1), 0))`,
			subscription.EntityID, approximateRowBytes).Scan(&health.RetainedBytes)
	})
	return health, err
}
