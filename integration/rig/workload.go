package rig

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Table tells a workload how one table can be changed. Its keys and links are integers.
type Table struct {
	Name string
	Key  []string
	// Links names, for each column that refers to another table's key, that table.
	Links map[string]string
	// Optional are the links that may be NULL.
	Optional []string
	// Values gives, for each other column that is changed, SQL literals that it can take.
	Values map[string][]string
	// Fixed are further columns that an insert has to copy.
	Fixed []string
	// Weight is the table's share of the changes. It defaults to 1.
	Weight int
}

// A Workload makes seeded random inserts, updates, deletes, moves and key
// changes. The tables must have no foreign keys: rows lose their parents, and
// get them back when a freed key is used again.
type Workload struct {
	source *Source
	random *rand.Rand
	tables map[string]*tableState
	draw   []*tableState
}

type rowKey [2]int

type tableState struct {
	Table
	live, freed []rowKey
	taken       map[rowKey]bool
	highest     int
}

// Workload reads the tables' keys. Nothing else may change them afterwards.
func (s *Source) Workload(seed uint64, tables ...Table) *Workload {
	s.t.Helper()
	w := &Workload{source: s, random: rand.New(rand.NewPCG(seed, 0)), tables: map[string]*tableState{}}
	for _, table := range tables {
		state := &tableState{Table: table, taken: map[rowKey]bool{}}
		key := strings.Join(table.Key, ", ")
		for _, row := range s.rows("SELECT " + key + " FROM " + table.Name + " ORDER BY " + key) {
			var k rowKey
			for i, column := range table.Key {
				_, err := fmt.Sscan(string(field(row, column).(number)), &k[i])
				Must(s.t, err)
			}
			state.add(k)
		}
		w.tables[table.Name] = state
		for range max(table.Weight, 1) {
			w.draw = append(w.draw, state)
		}
	}
	return w
}

func (t *tableState) add(k rowKey) {
	t.live, t.taken[k], t.highest = append(t.live, k), true, max(t.highest, k[len(t.Key)-1])
}

func (t *tableState) remove(i int) {
	t.freed = append(t.freed, t.live[i])
	delete(t.taken, t.live[i])
	t.live[i] = t.live[len(t.live)-1]
	t.live = t.live[:len(t.live)-1]
}

// Run makes that many changes, in transactions of one to four.
func (w *Workload) Run(changes int) {
	w.source.t.Helper()
	for changes > 0 {
		n := min(1+w.random.IntN(4), changes)
		Must(w.source.t, w.commit(n))
		changes -= n
	}
}

// Flow commits a transaction every so often, until stop is called or it has made most changes.
func (w *Workload) Flow(every time.Duration, most int) (stop func() (changes int)) {
	stopped, made := make(chan struct{}), 0
	var flowing sync.WaitGroup
	flowing.Go(func() {
		for made < most {
			n := 1 + w.random.IntN(4)
			if err := w.commit(n); err != nil {
				w.source.t.Errorf("the workload: %v", err)
				return
			}
			made += n
			select {
			case <-stopped:
				return
			case <-time.After(every):
			}
		}
	})
	stop = sync.OnceValue(func() int { close(stopped); flowing.Wait(); return made })
	w.source.t.Cleanup(func() { stop() })
	return stop
}

func (w *Workload) commit(changes int) error {
	statements := make([]string, changes)
	for i := range statements {
		for statements[i] == "" {
			statements[i] = w.change(pick(w, w.draw))
		}
	}
	return w.source.Commit(statements...)
}

func pick[T any](w *Workload, from []T) T { return from[w.random.IntN(len(from))] }

// change gives one statement, or nothing if what it drew cannot be done to the table.
func (w *Workload) change(t *tableState) string {
	at := w.random.IntN(len(t.live))
	where := " WHERE " + assign(t.Key, t.live[at], " AND ")
	movable := slices.DeleteFunc(slices.Sorted(maps.Keys(t.Links)), func(column string) bool { return slices.Contains(t.Key, column) })
	values := slices.Sorted(maps.Keys(t.Values))
	switch kind := w.random.IntN(100); {
	case kind < 35 && len(values) > 0:
		column := pick(w, values)
		return "UPDATE " + t.Name + " SET " + column + " = " + pick(w, t.Values[column]) + where
	case 35 <= kind && kind < 58 && len(movable) > 0:
		column := pick(w, movable)
		return "UPDATE " + t.Name + " SET " + column + " = " + w.link(t, column) + where
	case 58 <= kind && kind < 70 && len(t.live) > 4:
		t.remove(at)
		return "DELETE FROM " + t.Name + where
	case 70 <= kind && kind < 82:
		if key, ok := w.freeKey(t); ok {
			t.remove(at)
			t.add(key)
			return "UPDATE " + t.Name + " SET " + assign(t.Key, key, ", ") + where
		}
	case 82 <= kind:
		if key, ok := w.freeKey(t); ok {
			t.add(key)
			var row []string
			for i := range t.Key {
				row = append(row, fmt.Sprint(key[i]))
			}
			for _, column := range movable {
				row = append(row, w.link(t, column))
			}
			return "INSERT INTO " + t.Name + " (" + strings.Join(slices.Concat(t.Key, movable, values, t.Fixed), ", ") + ") SELECT " +
				strings.Join(slices.Concat(row, values, t.Fixed), ", ") + " FROM " + t.Name + where
		}
	}
	return ""
}

func assign(columns []string, key rowKey, between string) string {
	terms := make([]string, len(columns))
	for i, column := range columns {
		terms[i] = fmt.Sprintf("%s = %d", column, key[i])
	}
	return strings.Join(terms, between)
}

func (w *Workload) link(t *tableState, column string) string {
	if slices.Contains(t.Optional, column) && w.random.IntN(8) == 0 {
		return "NULL"
	}
	return fmt.Sprint(w.parent(t, column))
}

// parent draws a key of the table that a column refers to. If the workload does
// not change that table, its keys are taken to be the first few numbers.
func (w *Workload) parent(t *tableState, column string) int {
	if parent := w.tables[t.Links[column]]; parent != nil {
		return pick(w, parent.live)[0]
	}
	return 1 + w.random.IntN(5)
}

// freeKey prefers a key that was in use, so that orphaned rows find a parent again.
func (w *Workload) freeKey(t *tableState) (key rowKey, ok bool) {
	if len(t.freed) > 0 && w.random.IntN(10) < 8 {
		i := w.random.IntN(len(t.freed))
		key, t.freed = t.freed[i], slices.Delete(t.freed, i, i+1)
		return key, !t.taken[key]
	}
	for i, column := range t.Key {
		if key[i] = t.highest + 1; t.Links[column] != "" {
			key[i] = w.parent(t, column)
		}
	}
	return key, !t.taken[key]
}
