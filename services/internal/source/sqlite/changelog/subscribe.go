package changelog

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/sqltext"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/trigger"
)

// rootstream_subscribers has three kinds of row, which their keys tell apart:
//
//   - "<reader>/<entity>" has an entity's needs, and keeps none of the log.
//   - "<reader>/" keeps the log for all of a reader's entities, and has no needs. It exists while the reader has an entity.
//   - "<entity>" is from before pipelines had readers, and does both for one entity. It stays until a reader has saved the entity's
//     position and says so in Retain, or until the entity is subscribed again or unsubscribed.

func readerKey(readerID string) string { return readerID + "/" }

// keepsNothing is the confirmed id of a row that keeps none of the log.
const keepsNothing = math.MaxInt64

// A subscriber is a row of rootstream_subscribers.
type subscriber struct {
	// confirmed is the id from which the log is kept.
	confirmed int64
	needs     []trigger.Need
	// text is needs as it is stored.
	text string
}

func subscriberFor(subscription source.Subscription) subscriber {
	needs := make([]trigger.Need, len(subscription.Tables))
	for i, tracked := range subscription.Tables {
		needs[i] = trigger.Need{Table: tracked.Name.Name, Watch: tracked.Watch}
		for _, column := range tracked.Carry {
			needs[i].Carry = append(needs[i].Carry, column.Name)
		}
	}
	return subscriber{confirmed: keepsNothing, needs: needs, text: jsonText(needs)}
}

// keysOf gives the keys of the rows that an entity has, the one under its reader first.
func (inv *inventory) keysOf(readerID, entityID string) []string {
	return slices.DeleteFunc([]string{readerKey(readerID) + entityID, entityID}, func(key string) bool {
		_, found := inv.subscribers[key]
		return !found
	})
}

// put stores a row, and updates the triggers of the tables that it needs or needed.
func (e *editor) put(ctx context.Context, key string, row subscriber) error {
	concerned := slices.Concat(row.needs, e.subscribers[key].needs)
	e.putSubscriber(key, row)
	if err := e.exec(ctx, "INSERT OR REPLACE INTO rootstream_subscribers VALUES (?, ?, ?)", key, row.confirmed, row.text); err != nil {
		return err
	}
	return e.updateTables(ctx, concerned)
}

// remove deletes an entity's row, if it is there, and the triggers that only it needed. A reader's row goes with its last entity.
func (e *editor) remove(ctx context.Context, key string) error {
	row, found := e.subscribers[key]
	if !found {
		return nil
	}
	e.dropSubscriber(key)
	if err := e.exec(ctx, "DELETE FROM rootstream_subscribers WHERE entity = ?", key); err != nil {
		return err
	}
	if readerID, _, hasReader := strings.Cut(key, "/"); hasReader {
		// The character after '/' is '0'.
		err := e.exec(ctx, `DELETE FROM rootstream_subscribers WHERE entity = ?1 || '/'
			AND NOT EXISTS (SELECT 1 FROM rootstream_subscribers WHERE entity > ?1 || '/' AND entity < ?1 || '0')`, readerID)
		if err != nil {
			return err
		}
	}
	return e.updateTables(ctx, row.needs)
}

func removals(keys []string) (edits []edit) {
	for _, key := range keys {
		edits = append(edits, func(ctx context.Context, e *editor) error { return e.remove(ctx, key) })
	}
	return edits
}

func (e *editor) updateTables(ctx context.Context, concerned []trigger.Need) error {
	for _, n := range concerned {
		if err := e.updateTriggers(ctx, n.Table); err != nil {
			return err
		}
	}
	return e.widenLog(ctx)
}

// enrol stores an entity's row under its reader, in place of any row that it had.
func (e *editor) enrol(ctx context.Context, readerID, entityID string, row subscriber) error {
	row.confirmed = keepsNothing
	if err := e.put(ctx, readerKey(readerID)+entityID, row); err != nil {
		return err
	}
	return e.remove(ctx, entityID)
}

// keepFrom makes a reader keep the log from an id, unless it keeps more already.
func (e *editor) keepFrom(ctx context.Context, readerID string, id int64) error {
	return e.exec(ctx, "INSERT INTO rootstream_subscribers VALUES (?1, ?2, '[]') ON CONFLICT DO UPDATE SET confirmed = min(confirmed, ?2)",
		readerKey(readerID), id)
}

// checkNeeds checks that the tables may be followed, and have the columns.
func (e *editor) checkNeeds(ctx context.Context, needs []trigger.Need) error {
	for _, n := range needs {
		t, err := e.capturable(ctx, n.Table)
		if err != nil {
			return err
		}
		if !e.enabled[sqltext.Fold(t.Name)] {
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

// Subscribe implements source.Capturer.
func (f *Follower) Subscribe(ctx context.Context, s source.Subscription) (source.Position, error) {
	if len(s.Tables) == 0 {
		now, err := f.freshView(ctx, withInventory)
		if err != nil {
			return "", err
		}
		return logRow{}.position(schema.Summary{}), f.free(ctx, now.keysOf(s.ReaderID, s.EntityID))
	}
	row := subscriberFor(s)
	var position source.Position
	err := f.edit(ctx, func(ctx context.Context, e *editor) error {
		if err := e.checkNeeds(ctx, row.needs); err != nil {
			return err
		}
		if err := e.enrol(ctx, s.ReaderID, s.EntityID, row); err != nil {
			return err
		}
		var start logRow
		err := e.tx.QueryRowContext(ctx, "INSERT INTO rootstream_log (layout, op) VALUES (0, ?) RETURNING id, stamp", opStart).
			Scan(&start.ID, &start.Stamp)
		if err != nil {
			return err
		}
		// The summary is from before this transaction's triggers, which will count as our own changes.
		position = start.position(e.summary)
		return e.keepFrom(ctx, s.ReaderID, start.ID)
	})
	if err != nil {
		return "", err
	}
	return position, nil
}

// Unsubscribe implements source.Capturer.
func (f *Follower) Unsubscribe(ctx context.Context, id string) error {
	// No process gives an entity a row of its own any more, so there is no need to look again for each entity that leaves.
	if _, isEntity := f.entityIDs.Load(id); isEntity {
		now, err := f.currentView(ctx)
		if err != nil {
			return err
		}
		if _, found := now.subscribers[id]; !found {
			return nil
		}
	}
	now, err := f.freshView(ctx, withInventory)
	if err != nil {
		return err
	}
	f.pruner.forget(id)
	var keys []string
	for key := range now.subscribers {
		if key == id || strings.HasPrefix(key, readerKey(id)) {
			keys = append(keys, key)
		}
	}
	// The reader's own row sorts first, and must be the last to go.
	slices.Sort(keys)
	slices.Reverse(keys)
	return f.free(ctx, keys)
}

// free removes rows of rootstream_subscribers, and the log that only they kept.
func (f *Follower) free(ctx context.Context, keys []string) error {
	// A file that is only ever read must not be asked for its write lock.
	if len(keys) == 0 {
		return nil
	}
	if err := f.edit(ctx, removals(keys)...); err != nil {
		return err
	}
	_, err := f.prune(ctx)
	return err
}

// Retain implements source.Capturer. It writes to the file only if the reader's entities have changed. The pruner does the rest.
func (f *Follower) Retain(ctx context.Context, readerID string, saved map[string]source.Position) error {
	if len(saved) == 0 {
		return f.Unsubscribe(ctx, readerID)
	}
	// This comes first, so that no earlier confirmation can be written after an entity that lags has been taken over.
	oldest := oldestOf(saved)
	f.confirm(readerID, oldest)
	now, err := f.currentView(ctx)
	if err != nil {
		return err
	}
	var edits []edit
	var departed []string
	for key := range now.subscribers {
		if _, listed := saved[key]; listed {
			edits = append(edits, func(ctx context.Context, e *editor) error { return e.takeOver(ctx, readerID, key) })
		} else if entityID, own := strings.CutPrefix(key, readerKey(readerID)); own && entityID != "" && saved[entityID] == "" {
			departed = append(departed, key)
		}
	}
	if err := f.edit(ctx, edits...); err != nil {
		return err
	}
	if oldest.ID == 0 { // The pruner has no confirmation to write, so it would not run.
		return f.free(ctx, departed)
	}
	return f.edit(ctx, removals(departed)...)
}

// takeOver moves the row that an entity had before pipelines had readers to its reader. The triggers and the log stay.
func (e *editor) takeOver(ctx context.Context, readerID, entityID string) error {
	keys := e.keysOf(readerID, entityID)
	if !slices.Contains(keys, entityID) {
		return nil
	}
	if err := e.keepFrom(ctx, readerID, e.subscribers[entityID].confirmed); err != nil {
		return err
	}
	return e.enrol(ctx, readerID, entityID, e.subscribers[keys[0]])
}

// oldestOf gives the oldest of some positions. It is zero if they have no row, or if one cannot be read and so may need anything.
func oldestOf(saved map[string]source.Position) (oldest logRow) {
	for _, position := range saved {
		stored, err := parsePosition(position)
		if err != nil {
			return logRow{}
		}
		if stored.ID > 0 && (oldest.ID == 0 || stored.ID < oldest.ID) {
			oldest = stored.logRow
		}
	}
	return oldest
}

// approximateRowBytes is what a row of the log takes with a key or two.
const approximateRowBytes = 32

// Health implements source.Capturer.
func (f *Follower) Health(ctx context.Context, _ source.Subscription, at source.Position) (source.Health, error) {
	now, err := f.recentView(ctx)
	if err != nil {
		return source.Health{}, err
	}
	// Open reports a position that cannot be read.
	stored, _ := parsePosition(at)
	if stored.ID == 0 {
		return source.Health{}, nil
	}
	return source.Health{RetainedBytes: approximateRowBytes * max(0, now.end.ID-stored.ID)}, nil
}
