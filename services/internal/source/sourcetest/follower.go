package sourcetest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// Track enables capture on a table. All of its columns are watched, and the named ones carried.
func (f *Fixture) Track(table string, carry ...string) query.Tracked {
	f.T.Helper()
	described := f.Table(table)
	f.Must(f.Source.Enable(f.T.Context(), []model.TableName{described.Name}))
	tracked := query.Tracked{Name: described.Name, Carry: f.Columns(table, carry...)}
	for _, column := range described.Columns {
		tracked.Watch = append(tracked.Watch, column.Name)
	}
	return tracked
}

// A Follower reads a log as an entity's capture does.
type Follower struct {
	f            *Fixture
	reader       *Reader
	Subscription source.Subscription
	// At is the position reached. Log is nil while it is closed.
	At  source.Position
	Log source.Log
	// Doubts counts the windows that have asked for a sweep. Conversions counts the windows whose doubt was source.ErrConverted.
	Doubts, Conversions int
}

// Subscribe starts a subscription that ends with the test, under a reader of its own. That reader's id is the entity's id followed by
// "reader". The log is not yet open.
func (f *Fixture) Subscribe(entityID string, tables ...query.Tracked) *Follower {
	f.T.Helper()
	return f.Reader(entityID+"reader").Subscribe(entityID, tables...)
}

// Open opens the log at the position reached, unless it is open.
func (r *Follower) Open() error {
	if r.Log != nil {
		return nil
	}
	log, err := r.f.Source.Open(r.f.T.Context(), r.Subscription, r.At)
	if err == nil {
		r.Log = log
	}
	return err
}

// Close closes the log, if it is open.
func (r *Follower) Close() {
	if r.Log != nil {
		_ = r.Log.Close()
		r.Log = nil
	}
}

// A Change is a copy of a source.Change, which stays valid after emit returns. The values of each image are joined by commas.
type Change struct {
	Table         int
	Op            source.Op
	Before, After string
	// Changed names the columns. It is nil if the source did not say.
	Changed []string
}

// Next reads one window with all of its parts, and saves nothing.
func (r *Follower) Next(ctx context.Context) (changes []Change, window source.Window, err error) {
	for {
		var part []Change
		part, window, err = r.NextPart(ctx)
		changes = append(changes, part...)
		if err != nil || !window.Partial {
			return changes, window, err
		}
	}
}

// NextPart is one call of the log's Next.
func (r *Follower) NextPart(ctx context.Context) (changes []Change, window source.Window, err error) {
	window, err = r.Log.Next(ctx, func(c *source.Change) {
		kept := Change{Table: c.Table, Op: c.Op, Before: joined(c.Before), After: joined(c.After)}
		if c.Changed != nil {
			kept.Changed = []string{}
		}
		for i, changed := range c.Changed {
			if changed {
				kept.Changed = append(kept.Changed, r.Subscription.Tables[c.Table].Watch[i])
			}
		}
		changes = append(changes, kept)
	})
	if err == nil {
		r.At = window.End
	}
	if errors.Is(window.Doubt, source.ErrConverted) {
		r.Conversions++
	} else if window.Doubt != nil {
		r.Doubts++
	}
	return changes, window, err
}

// TryWindows reads all that has been committed, and gives the windows that were
// not empty. It saves nothing. After an error the log is closed.
func (r *Follower) TryWindows() (windows [][]Change, err error) {
	defer func() {
		if err != nil {
			r.Close()
		}
	}()
	if err := r.Open(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.f.T.Context(), patience)
	defer cancel()
	mark, err := r.Log.Mark(ctx)
	for reached := false; err == nil && !reached; reached = r.Log.Reached(r.At, mark) {
		var changes []Change
		changes, _, err = r.Next(ctx)
		if changes != nil {
			windows = append(windows, changes)
		}
	}
	return windows, err
}

// Drain reads all that has been committed, and saves the position.
func (r *Follower) Drain() []Change {
	r.f.T.Helper()
	windows, err := r.TryWindows()
	r.f.Must(err)
	r.Save()
	return slices.Concat(windows...)
}

// Save saves the position reached, and tells the source all of the reader's saved positions.
func (r *Follower) Save() {
	r.f.T.Helper()
	r.reader.Saved[r.Subscription.EntityID] = r.At
	r.reader.Retain()
}

// Gap fails the test unless catching up ends in a fatal error with this code.
func (r *Follower) Gap(code model.Code) {
	r.f.T.Helper()
	_, err := r.TryWindows()
	for deadline := time.Now().Add(patience); err != nil && !model.IsFatal(err) && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
		_, err = r.TryWindows()
	}
	r.f.Fails(err, code, true)
}

// Images gives the distinct images of some changes of a table, sorted. They are
// the same whether an update comes as one change or as a delete and an insert.
func Images(changes []Change, table int) (before, after []string) {
	for _, c := range changes {
		switch {
		case c.Table != table:
			continue
		case c.Op == source.Update && c.Before == "":
			before = append(before, c.After)
		case c.Before != "":
			before = append(before, c.Before)
		}
		if c.After != "" {
			after = append(after, c.After)
		}
	}
	slices.Sort(before)
	slices.Sort(after)
	return slices.Compact(before), slices.Compact(after)
}
