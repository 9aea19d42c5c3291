package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
)

// Versions answers Catalog.Version for all the entities of a source by reading all their tables together (see readEvery).
// A table that is new or has been refreshed is read in between, without the others. The zero value is ready for use.
type Versions struct {
	// refreshing guards the next two fields, so that Refresh does not wait for a reading.
	refreshing sync.Mutex
	refreshed  map[model.TableName]bool
	refreshAll bool

	mu sync.Mutex
	// read is when the last reading of all tables began.
	read   time.Time
	shapes map[model.TableName]string
	asked  map[model.TableName]time.Time
	// due has the tables whose shapes must be read before they are used.
	due map[model.TableName]bool
}

// readEvery is the time between two readings of that many tables. It grows with them, so that the source's load does not.
func readEvery(tables int) time.Duration {
	const tablesPerSecond = 100
	return max(time.Second, time.Duration(tables)*time.Second/tablesPerSecond)
}

// A ShapeReader gives, for each of the tables that exists, a text that changes with its shape.
type ShapeReader func(context.Context, []model.TableName) (map[model.TableName]string, error)

// Refresh makes later calls of Of use shapes of these tables that were read after this call. No tables means all.
func (v *Versions) Refresh(tables ...model.TableName) {
	v.refreshing.Lock()
	defer v.refreshing.Unlock()
	v.refreshAll = v.refreshAll || len(tables) == 0
	if v.refreshed == nil {
		v.refreshed = map[model.TableName]bool{}
	}
	for _, table := range tables {
		v.refreshed[table] = true
	}
}

func (v *Versions) takeRefreshes() {
	v.refreshing.Lock()
	defer v.refreshing.Unlock()
	if v.refreshAll {
		v.read = time.Time{}
	}
	maps.Copy(v.due, v.refreshed)
	v.refreshed, v.refreshAll = nil, false
}

// update reads the shapes that are too old to answer for these tables.
func (v *Versions) update(ctx context.Context, tables []model.TableName, read ShapeReader) error {
	now := time.Now()
	for _, table := range tables {
		if _, known := v.asked[table]; !known {
			v.due[table] = true
		}
		v.asked[table] = now
	}
	var names []model.TableName
	all := now.Sub(v.read) > readEvery(len(v.asked))
	switch {
	case len(tables) == 0:
		return nil
	case all:
		maps.DeleteFunc(v.asked, func(_ model.TableName, at time.Time) bool { return now.Sub(at) > time.Minute })
		names = slices.Collect(maps.Keys(v.asked))
	case slices.ContainsFunc(tables, func(table model.TableName) bool { return v.due[table] }):
		names = slices.Collect(maps.Keys(v.due))
	default:
		return nil
	}
	// Other callers wait for the lock, so a database that does not answer must not hold it up for ever.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	shapes, err := read(ctx, names)
	if err != nil {
		return err
	}
	if all {
		v.read = now
		clear(v.shapes)
	}
	for _, name := range names {
		v.shapes[name] = shapes[name]
	}
	clear(v.due)
	return nil
}

// Of returns the version of the given tables. It calls read if the cached shapes are out of date.
func (v *Versions) Of(ctx context.Context, tables []model.TableName, read ShapeReader) (string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.asked == nil {
		v.asked, v.shapes, v.due = map[model.TableName]time.Time{}, map[model.TableName]string{}, map[model.TableName]bool{}
	}
	v.takeRefreshes()
	if err := v.update(ctx, tables, read); err != nil {
		return "", err
	}
	sum := sha256.New()
	for _, table := range tables {
		_, _ = fmt.Fprintf(sum, "%q", v.shapes[table])
	}
	return hex.EncodeToString(sum.Sum(nil)[:12]), nil
}
