package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
)

// Entities look at their tables every second or so, and a description costs far too much for that. So descriptions are kept. Only a
// commit can change the catalog, and after one, a cheap digest tells which tables have to be described again.

const (
	pollEvery = time.Second
	// pollPauseFactor is how many times longer than the digests of all tables took, the next are put off.
	pollPauseFactor = 50
	// A caller waits for a poll if that is as quick as quickPoll, or if none has succeeded for stalePoll.
	quickPoll = 20 * time.Millisecond
	stalePoll = 5 * time.Second
	// descriptionLife bounds how long a change can go unnoticed that no digest shows, such as one to somebody else's publication.
	descriptionLife = 5 * time.Minute
	// forgetAfter is how long a table is polled after it was last asked about.
	forgetAfter = time.Minute
)

// digestSQL gives, for each of the tables that relations.sql would describe, a text that changes with its catalog rows, and with
// those of the whole database that bear on it.
const digestSQL = `SELECT concat((
  WITH RECURSIVE tree (oid) AS (
    SELECT c.oid FROM pg_class c WHERE c.relname = wanted.name::name AND CASE wanted.schema WHEN '' THEN pg_table_is_visible(c.oid)
      ELSE c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = wanted.schema::name) END
    UNION ALL
    SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = tree.oid)) FROM tree)
  SELECT md5(string_agg(concat(` + catalogRowsSQL + `,
    ARRAY(SELECT xmin FROM pg_inherits WHERE inhrelid = tree.oid),
    ARRAY(SELECT oid FROM pg_publication_rel WHERE prrelid = tree.oid)), '')) FROM tree),
  (SELECT md5(concat(ARRAY(SELECT xmin FROM pg_publication), ARRAY(SELECT xmin FROM pg_event_trigger),
    ARRAY(SELECT xmin FROM pg_namespace WHERE NOT starts_with(nspname, 'pg_')), ARRAY(SELECT xmin FROM pg_auth_members),
    (SELECT (rolsuper, rolinherit, rolbypassrls) FROM pg_roles WHERE rolname = current_user)))))
FROM unnest((SELECT $1::text[]), (SELECT $2::text[])) WITH ORDINALITY AS wanted (schema, name, place) ORDER BY wanted.place`

// A keptDescription is never changed. Its Description is nil if there is no such table.
type keptDescription struct {
	*Description
	digest    string
	described time.Time
	// server is the server as it was when the description was last found current, which was after checked.
	server  connection.Server
	checked time.Time
}

// descriptions holds what is known of the tables that have been asked about.
type descriptions struct {
	updates connection.Batch[[]model.TableName, described]

	mu    sync.Mutex
	kept  map[model.TableName]*keptDescription
	asked map[model.TableName]time.Time
	// polled is when the last poll that succeeded began. polling is the one under way, or nil.
	polled  time.Time
	polling *poll
	// digestsTook is how long the digests of all tables took last. No poll reads them again before digestsDue.
	digestsTook time.Duration
	digestsDue  time.Time
}

type described struct {
	server connection.Server
	tables []*Description
}

type poll struct {
	done chan struct{}
	err  error
}

// InspectCached is Inspect for callers that poll. Callers share the descriptions.
func (c *Catalog) InspectCached(ctx context.Context, names []model.TableName) (connection.Server, []*Description, error) {
	c.descriptions.ask(names)
	found, err := c.descriptions.updates.Do(ctx, names, func(ctx context.Context, calls [][]model.TableName) ([]described, error) {
		s, kept, _, err := c.update(ctx, lists.Distinct(slices.Concat(calls...)))
		if err != nil {
			return nil, err
		}
		description := func(name model.TableName) *Description { return kept[name].Description }
		return lists.Map(calls, func(names []model.TableName) described { return described{s, lists.Map(names, description)} }), nil
	})
	return found.server, found.tables, err
}

// Recent is like InspectCached, but its descriptions may be a second or two old, or more if there are thousands. It usually runs no
// statement.
func (c *Catalog) Recent(ctx context.Context, names []model.TableName) ([]*Description, error) {
	return c.recent(ctx, names, time.Time{})
}

// recent gives descriptions that were found current after a moment, and by the last poll.
func (c *Catalog) recent(ctx context.Context, names []model.TableName, after time.Time) ([]*Description, error) {
	d := &c.descriptions
	d.ask(names)
	if p := c.duePoll(); p != nil {
		select {
		case <-p.done:
		case <-ctx.Done():
			return nil, connection.Classify(ctx.Err())
		}
		if p.err != nil {
			return nil, p.err
		}
	}
	if tables, known := d.checkedAfter(names, after); known {
		return tables, nil
	}
	_, tables, err := c.InspectCached(ctx, names)
	return tables, err
}

func (d *descriptions) ask(names []model.TableName) {
	now := time.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.asked == nil {
		d.asked = map[model.TableName]time.Time{}
		d.kept = map[model.TableName]*keptDescription{}
	}
	for _, name := range names {
		d.asked[name] = now
	}
}

func (d *descriptions) checkedAfter(names []model.TableName, after time.Time) (tables []*Description, known bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	tables = make([]*Description, len(names))
	for i, name := range names {
		kept := d.kept[name]
		if kept == nil || !kept.checked.After(after) {
			return nil, false
		}
		tables[i] = kept.Description
	}
	return tables, true
}

// duePoll starts a poll if one is due. It returns the one that the caller has to wait for, or nil.
func (c *Catalog) duePoll() *poll {
	d := &c.descriptions
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	// Callers wake on whole seconds, so a poll is due a little before a second has passed.
	if now.Sub(d.polled) < pollEvery*9/10 {
		return nil
	}
	if d.polling == nil {
		d.polling = &poll{done: make(chan struct{})}
		go c.poll(d.polling, now)
	}
	if d.digestsTook > quickPoll && now.Sub(d.polled) < stalePoll {
		return nil
	}
	return d.polling
}

// poll looks at the server and the end of its WAL, and brings all descriptions up to date unless that is to be put off.
func (c *Catalog) poll(p *poll, began time.Time) {
	defer close(p.done)
	d := &c.descriptions
	var names []model.TableName
	d.mu.Lock()
	if began.After(d.digestsDue) {
		for name, at := range d.asked {
			if began.Sub(at) > forgetAfter {
				delete(d.asked, name)
				delete(d.kept, name)
			}
		}
		names = slices.Collect(maps.Keys(d.asked))
	}
	d.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	_, _, took, err := c.update(ctx, names)

	d.mu.Lock()
	defer d.mu.Unlock()
	p.err = err
	d.polling = nil
	if err != nil {
		return
	}
	d.polled = began
	if took > 0 {
		// One slow reading may be only a busy moment.
		d.digestsDue = began.Add(pollPauseFactor * min(took, 2*d.digestsTook))
		d.digestsTook = took
	}
}

// update brings the descriptions of some tables up to date, and returns them. It also says how long their digests took.
func (c *Catalog) update(
	ctx context.Context, names []model.TableName,
) (s connection.Server, kept map[model.TableName]*keptDescription, took time.Duration, err error) {
	d := &c.descriptions
	kept = make(map[model.TableName]*keptDescription, len(names))
	d.mu.Lock()
	for _, name := range names {
		kept[name] = d.kept[name]
	}
	d.mu.Unlock()

	err = c.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		// The server is read first and the digests next, so that no description is older than what it is kept under.
		began := time.Now()
		var flushed pglogrepl.LSN
		if s, flushed, err = connection.ReadServerAndWAL(ctx, conn); err != nil {
			return err
		}
		c.noteWALEnd(flushed, began)
		var doubtful []model.TableName
		for name, was := range kept {
			if was == nil || was.server != s {
				doubtful = append(doubtful, name)
				continue
			}
			now := *was
			now.checked = began
			kept[name] = &now
		}
		if len(doubtful) == 0 {
			return nil
		}
		asked := time.Now()
		digests, err := readDigests(ctx, conn, s, doubtful)
		if err != nil {
			return err
		}
		took = time.Since(asked)
		return c.describeChanged(ctx, conn, keptDescription{server: s, checked: began, described: began}, digests, kept)
	})
	if err != nil {
		return s, nil, 0, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for name, now := range kept {
		if was := d.kept[name]; was == nil || !was.checked.After(now.checked) {
			d.kept[name] = now
		}
	}
	return s, kept, took, nil
}

// describeChanged replaces the kept descriptions of the tables that have a digest, starting each from a blank one.
func (c *Catalog) describeChanged(
	ctx context.Context, conn *pgx.Conn, blank keptDescription, digests map[model.TableName]string, kept map[model.TableName]*keptDescription,
) error {
	var changed []model.TableName
	for name, digest := range digests {
		now := blank
		now.digest = digest
		if was := kept[name]; was != nil && was.digest == digest && time.Since(was.described) < descriptionLife {
			now.Description = was.Description
			now.described = was.described
		} else {
			changed = append(changed, name)
		}
		kept[name] = &now
	}
	if len(changed) == 0 {
		return nil
	}
	relations, err := readRelations(ctx, conn, changed)
	for i, r := range relations {
		kept[changed[i]].Description = c.newDescription(blank.server, r)
	}
	return err
}

func readDigests(ctx context.Context, conn *pgx.Conn, s connection.Server, names []model.TableName) (map[model.TableName]string, error) {
	schemas, tables := splitNames(names)
	rows, _ := conn.Query(ctx, digestSQL, schemas, tables)
	found, err := pgx.CollectRows(rows, pgx.RowTo[string])
	settings := fmt.Sprint(s.Settings())
	digests := make(map[model.TableName]string, len(found))
	for i, digest := range found {
		digests[names[i]] = digest + settings
	}
	return digests, err
}
