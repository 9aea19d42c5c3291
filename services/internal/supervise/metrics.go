package supervise

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rootstream/rootstream/services/internal/store"
)

// Metrics are what one process measures of its own work, by pipeline and entity.
type Metrics struct {
	registerer prometheus.Registerer
	mu         sync.Mutex
	entities   map[entityName]*EntityMetrics
	// counters and histograms have, by name, the metrics without further labels. Each has a series for every entity.
	counters   map[string]*prometheus.CounterVec
	histograms map[string]*prometheus.HistogramVec
}

type entityName struct{ pipeline, entity string }

// NewMetrics registers an entity's metrics when work on it begins, and drops them when it is deleted.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	return &Metrics{
		registerer: registerer, entities: map[entityName]*EntityMetrics{},
		counters: map[string]*prometheus.CounterVec{}, histograms: map[string]*prometheus.HistogramVec{},
	}
}

// EntityMetrics are the metrics of one entity.
type EntityMetrics struct {
	WindowChanges     prometheus.Counter
	IrrelevantUpdates prometheus.Counter
	DroppedRows       prometheus.Counter
	Escalations       prometheus.Counter
	Refreshes         prometheus.Counter
	FanoutPasses      prometheus.Counter
	AffectedRoots     prometheus.Counter
	MissingRoots      prometheus.Counter
	SkippedRoots      prometheus.Counter
	FanoutRoots       prometheus.Observer
	Derivation        prometheus.Observer
	Reread            prometheus.Observer
	Write             prometheus.Observer
	Latency           prometheus.Observer
	Documents         *prometheus.CounterVec
	Redeliveries      *prometheus.CounterVec
	Rechecks          *prometheus.CounterVec

	// entityID is the entity that last asked for the metrics. A new one can take the name of one that was deleted.
	entityID string
	// own has the metrics with further labels. They are not shared, or a job that is ending could bring back a series that was dropped.
	own []prometheus.Collector
}

func nameOf(v store.View) entityName { return entityName{v.Pipeline.Name, v.Entity.Definition.Name} }

func (m *Metrics) entity(v store.View) *EntityMetrics {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := nameOf(v)
	if m.entities[name] == nil {
		m.entities[name] = m.newEntityMetrics(name)
		m.registerer.MustRegister(m.entities[name].own...)
	}
	m.entities[name].entityID = v.ID()
	return m.entities[name]
}

// drop removes the metrics of a name that an entity no longer has.
func (m *Metrics) drop(name entityName, entityID string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if metrics := m.entities[name]; metrics != nil && metrics.entityID == entityID {
		for _, collector := range metrics.own {
			m.registerer.Unregister(collector)
		}
		for _, counter := range m.counters {
			counter.DeleteLabelValues(name.pipeline, name.entity)
		}
		for _, histogram := range m.histograms {
			histogram.DeleteLabelValues(name.pipeline, name.entity)
		}
		delete(m.entities, name)
	}
}

var entityLabels = []string{"pipeline", "entity"}

func (m *Metrics) counter(name, help string) *prometheus.CounterVec {
	if m.counters[name] == nil {
		m.counters[name] = prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: "rootstream", Name: name, Help: help}, entityLabels)
		m.registerer.MustRegister(m.counters[name])
	}
	return m.counters[name]
}

func (m *Metrics) histogram(name, help string, buckets []float64) *prometheus.HistogramVec {
	if m.histograms[name] == nil {
		options := prometheus.HistogramOpts{Namespace: "rootstream", Name: name, Help: help, Buckets: buckets}
		m.histograms[name] = prometheus.NewHistogramVec(options, entityLabels)
		m.registerer.MustRegister(m.histograms[name])
	}
	return m.histograms[name]
}

func (m *Metrics) newEntityMetrics(of entityName) *EntityMetrics {
	e := new(EntityMetrics)
	labels := prometheus.Labels{"pipeline": of.pipeline, "entity": of.entity}
	counters := func(name, help string, by ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: "rootstream", Name: name, Help: help, ConstLabels: labels}, by)
		e.own = append(e.own, vector)
		return vector
	}
	counter := func(name, help string) prometheus.Counter { return m.counter(name, help).With(labels) }
	histogram := func(name, help string, buckets []float64) prometheus.Observer {
		return m.histogram(name, help, buckets).With(labels)
	}
	seconds := []float64{.005, .025, .1, .25, 1, 2.5, 10, 60, 300}

	e.WindowChanges = counter("datamodel_window_changes_total", "Changed rows read from the source's log.")
	e.IrrelevantUpdates = counter("datamodel_irrelevant_updates_total", "Updates that changed no column that the model reads.")
	e.DroppedRows = counter("datamodel_dropped_rows_total", "Changed rows that lead to no root, because their key or link holds NULL.")
	e.Escalations = counter("datamodel_escalations_total", "Full sweeps started in place of changes that were lost.")
	e.Refreshes = counter("refreshes_total", "Sweeps started because a change may bear on every document.")
	e.FanoutPasses = counter("fanout_passes_total", "Passes begun over the roots of changed rows that many documents embed.")
	e.AffectedRoots = counter("datamodel_affected_roots_total", "Roots that changes led to.")
	e.MissingRoots = counter("datamodel_missing_roots_total", "Roots that were read again and not found.")
	e.SkippedRoots = counter("datamodel_skipped_roots_total", "Roots skipped for a data error.")
	e.FanoutRoots = histogram("datamodel_fanout_roots", "Roots that one window led to.", prometheus.ExponentialBuckets(1, 10, 7))
	e.Derivation = histogram("datamodel_derivation_seconds", "Time to turn a window into root keys and queue them.", seconds)
	e.Reread = histogram("datamodel_reread_seconds", "Time to read a batch of roots from the source.", seconds)
	e.Write = histogram("write_seconds", "Time to write a batch to the target.", seconds)
	e.Latency = histogram("commit_to_target_seconds",
		"Time from a commit in the source to its documents being in the target, for the first commit of each window.", seconds)
	e.Documents = counters("documents_total", "Documents that reached the target, by outcome.", "outcome")
	e.Redeliveries = counters("redeliveries_total", "Messages taken over from another worker, by service.", "service")
	e.Rechecks = counters("rechecks_total", "Roots queued to be read again, by delay.", "delay")
	return e
}
