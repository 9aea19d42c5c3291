package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams/timing"
)

// A View holds the records of one entity at one moment. They are shared with other views, so never modify them.
type View struct {
	Pipeline *model.Pipeline
	Entity   *Entity
	Requests Requests
	// Run is nil until the entity has first been set up.
	Run *Run
	// Sources is nil until the entity's source has first been identified.
	Sources *Sources
	// Fault and Held may be left over from an earlier start. Use Failed and Holding to find out whether they apply.
	Fault, Held *Fault

	deploymentID string
}

// ID is the entity's id.
func (v View) ID() string { return v.Entity.Definition.ID }

// Name is pipeline/entity.
func (v View) Name() string { return v.Pipeline.Name + "/" + v.Entity.Definition.Name }

// NewFault ties an issue to the entity's present revision and start.
func (v View) NewFault(issue model.Issue) *Fault {
	issue.Entity, issue.Severity = v.Entity.Definition.Name, model.SeverityError
	return &Fault{Issue: issue, Revision: v.Entity.Revision, Start: v.Entity.Starts().Serial}
}

// Current reports whether a fault arose under the present revision and start.
func (v View) Current(f *Fault) bool {
	return f != nil && f.Revision == v.Entity.Revision && f.Start == v.Entity.Starts().Serial
}

// Failed reports whether a fault has stopped the entity since it was last started or saved.
func (v View) Failed() bool { return v.Current(v.Fault) }

// Holding reports whether the delete guard has held a window since the entity was last started or saved.
func (v View) Holding() bool { return v.Current(v.Held) }

// Active reports whether the entity is meant to be working.
func (v View) Active() bool {
	return v.Entity.Phase() == lifecycle.Running && !v.Pipeline.Maintenance && !v.Failed()
}

// SetUp reports whether the capture has made a run for the entity's present revision and start.
func (v View) SetUp() bool {
	return v.Run != nil && v.Run.Revision == v.Entity.Revision && v.Run.Start() == v.Entity.Starts().Serial
}

// A Mirror is an in-memory copy of the configuration, which a watch keeps up to date.
type Mirror struct {
	store   *Store
	restart chan struct{}

	mu       sync.RWMutex
	records  records
	revision uint64
	changed  chan struct{}
	log      changeLog
}

type records struct {
	pipelines    map[string]*model.Pipeline
	entities     map[string]*Entity
	requests     map[string]*Requests
	runs         map[string]*Run
	sources      map[string]*Sources
	faults, held map[string]*Fault
}

// NewMirror makes a mirror that is empty until it runs.
func (s *Store) NewMirror() *Mirror {
	return &Mirror{store: s, restart: make(chan struct{}, 1), changed: make(chan struct{}), log: changeLog{first: 1}}
}

// Run follows the store until ctx ends. It fails only on a record that it cannot read.
func (m *Mirror) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var checker sync.WaitGroup
	defer checker.Wait()
	defer cancel()
	checker.Go(func() {
		// A watch can fall silent when its server goes away.
		for timing.Sleep(ctx, 2*time.Second) == nil {
			_ = m.Sync(ctx)
		}
	})
	for ctx.Err() == nil {
		if err := m.follow(ctx); err != nil {
			return err
		}
		_ = timing.Sleep(ctx, 100*time.Millisecond)
	}
	return nil
}

// follow loads every record, and then applies changes for as long as the watch lasts.
func (m *Mirror) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A reconnect may have ended the watch, which would report that only much later. So start a new one.
	conn := m.store.bus.Conn()
	reconnected := conn.StatusChanged(nats.CONNECTED)
	defer conn.RemoveStatusListener(reconnected)
	starting := time.AfterFunc(5*time.Second, cancel)
	entries, err := m.store.config.Follow(ctx, jetstream.AllKeys)
	if !starting.Stop() || err != nil {
		return nil //nolint:nilerr // NATS is away, and Run tries again
	}
	var loaded records
	var revision uint64
	for live := false; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-reconnected:
			return nil
		case <-m.restart:
			if len(entries) == 0 {
				return nil
			}
		case entry, open := <-entries:
			if !open {
				return nil
			}
			m.mu.Lock()
			live = live || entry == nil // nil ends the initial entries
			if entry != nil {
				err = loaded.apply(m.store, entry)
				revision = entry.Revision()
			}
			if live {
				m.records, m.revision = loaded, revision
				m.note(entry)
				close(m.changed)
				m.changed = make(chan struct{})
			}
			m.mu.Unlock()
			if err != nil {
				return err
			}
		}
	}
}

// note logs whom an entry concerns. A nil entry ends the loading of all records.
func (m *Mirror) note(entry jetstream.KeyValueEntry) {
	if entry == nil {
		m.log.allChanged()
		return
	}
	if kind, id, _ := strings.Cut(entry.Key(), "."); kind == m.store.Pipelines.kind {
		m.log.allChanged()
	} else {
		m.log.entityChanged(id)
	}
}

func (r *records) apply(s *Store, entry jetstream.KeyValueEntry) error {
	return errors.Join(
		applyTo(&r.pipelines, s.Pipelines, entry), applyTo(&r.entities, s.Entities, entry),
		applyTo(&r.requests, s.Requests, entry), applyTo(&r.runs, s.Runs, entry),
		applyTo(&r.faults, s.Faults, entry), applyTo(&r.held, s.Holds, entry),
		applyTo(&r.sources, s.Sources, entry),
	)
}

func applyTo[T any](records *map[string]*T, table Table[T], entry jetstream.KeyValueEntry) error {
	id, ours := strings.CutPrefix(entry.Key(), table.key(""))
	if !ours {
		return nil
	}
	if entry.Operation() != jetstream.KeyValuePut {
		delete(*records, id)
		return nil
	}
	record, err := table.decode(entry)
	if err != nil {
		return err
	}
	if *records == nil {
		*records = map[string]*T{}
	}
	(*records)[id] = record
	return nil
}

// Sync returns when the mirror has all that was stored before the call.
func (m *Mirror) Sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	stream, err := m.store.bus.JetStream().Stream(ctx, "KV_"+configBucket)
	if err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	for last := stream.CachedInfo().State.LastSeq; ; {
		m.mu.RLock()
		revision, changed := m.revision, m.changed
		m.mu.RUnlock()
		if revision >= last {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("read the configuration: %w", ctx.Err())
		case <-changed:
		case <-time.After(2 * time.Second):
			select {
			case m.restart <- struct{}{}:
			default:
			}
		}
	}
}

// Changed returns a channel that is closed at the next change. Call it before reading the mirror, so that no change is
// missed. Whatever waits on behalf of one entity calls ChangedFor instead.
func (m *Mirror) Changed() <-chan struct{} {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.changed
}

// Pipelines lists the pipelines in order of name.
func (m *Mirror) Pipelines() []*model.Pipeline {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.SortedFunc(maps.Values(m.records.pipelines), func(a, b *model.Pipeline) int { return cmp.Compare(a.Name, b.Name) })
}

// View gives one entity's records, if it exists.
func (m *Mirror) View(entityID string) (View, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.view(entityID)
}

// Views gives every entity's records, in order of pipeline and name.
func (m *Mirror) Views() []View { return m.views(func(*Entity) bool { return true }) }

// ViewsOf gives the records of a pipeline's entities, in order of name.
func (m *Mirror) ViewsOf(pipelineID string) []View {
	return m.views(func(e *Entity) bool { return e.Definition.PipelineID == pipelineID })
}

func (m *Mirror) views(wanted func(*Entity) bool) []View {
	m.mu.RLock()
	views := make([]View, 0, len(m.records.entities))
	for id, entity := range m.records.entities {
		if !wanted(entity) {
			continue
		}
		if view, ok := m.view(id); ok {
			views = append(views, view)
		}
	}
	m.mu.RUnlock()
	slices.SortFunc(views, func(a, b View) int {
		return cmp.Or(cmp.Compare(a.Pipeline.Name, b.Pipeline.Name), cmp.Compare(a.Entity.Definition.Name, b.Entity.Definition.Name))
	})
	return views
}

// view needs the lock.
func (m *Mirror) view(id string) (View, bool) {
	r := &m.records
	entity := r.entities[id]
	if entity == nil || r.pipelines[entity.Definition.PipelineID] == nil {
		return View{}, false
	}
	view := View{Pipeline: r.pipelines[entity.Definition.PipelineID], Entity: entity, Run: r.runs[id], Fault: r.faults[id], Held: r.held[id]}
	view.Sources = r.sources[id]
	view.deploymentID = m.store.deploymentID
	if requests := r.requests[id]; requests != nil {
		view.Requests = *requests
	}
	return view, true
}
