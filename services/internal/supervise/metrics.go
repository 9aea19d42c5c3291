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
}

type entityName struct{ pipeline, entity string }

// NewMetrics registers an entity's metrics when work on it begins, and drops them when it is deleted.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	return &Metrics{registerer: registerer, entities: map[entityName]*EntityMetrics{}}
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
	FanoutRoots       prometheus.Histogram
	Derivation        prometheus.Histogram
	Reread            prometheus.Histogram
	Write             prometheus.Histogram
	Latency           prometheus.Histogram
	Documents         *prometheus.CounterVec
	Redeliveries      *prometheus.CounterVec
	Rechecks          *prometheus.CounterVec

	// entityID is the entity that last asked for the metrics. A new one can take the name of one that was deleted.
	entityID string
	all      []prometheus.Collector
}

func nameOf(v store.View) entityName { return entityName{v.Pipeline.Name, v.Entity.Definition.Name} }

func (m *Metrics) entity(v store.View) *EntityMetrics {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := nameOf(v)
	if m.entities[name] == nil {
		m.entities[name] = newEntityMetrics(prometheus.Labels{"pipeline": name.pipeline, "entity": name.entity})
		m.registerer.MustRegister(m.entities[name].all...)
	}
	m.entities[name].entityID = v.ID()
	return m.entities[name]
}

// drop removes the metrics of a name that an entity no longer has.
func (m *Metrics) drop(name entityName, entityID string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if metrics := m.entities[name]; metrics != nil && metrics.entityID == entityID {
		for _, collector := range metrics.all {
			m.registerer.Unregister(collector)
		}
		delete(m.entities, name)
	}
}

func newEntityMetrics(labels prometheus.Labels) *EntityMetrics {
	m := new(EntityMetrics)
	counters := func(name, help string, by ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: "rootstream", Name: name, Help: help, ConstLabels: labels}, by)
		m.all = append(m.all, vector)
		return vector
	}
	counter := func(name, help string) prometheus.Counter { return counters(name, help).WithLabelValues() }
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		h := prometheus.NewHistogram(prometheus.HistogramOpts{
			Namespace: "rootstream", Name: name, Help: help, ConstLabels: labels, Buckets: buckets,
		})
		m.all = append(m.all, h)
		return h
	}
	seconds := []float64{.005, .025, .1, .25, 1, 2.5, 10, 60, 300}

	m.WindowChanges = counter("datamodel_window_changes_total", "Changed rows read from the source's log.")
	m.IrrelevantUpdates = counter("datamodel_irrelevant_updates_total", "Updates that changed no column that the model reads.")
	m.DroppedRows = counter("datamodel_dropped_rows_total", "Changed rows that lead to no root, because their key or link holds NULL.")
	m.Escalations = counter("datamodel_escalations_total", "Full sweeps started in place of changes that were lost.")
	m.Refreshes = counter("refreshes_total", "Sweeps started because a change may bear on every document.")
	m.FanoutPasses = counter("fanout_passes_total", "Passes begun over the roots of changed rows that many documents embed.")
	m.AffectedRoots = counter("datamodel_affected_roots_total", "Roots that changes led to.")
	m.MissingRoots = counter("datamodel_missing_roots_total", "Roots that were read again and not found.")
	m.SkippedRoots = counter("datamodel_skipped_roots_total", "Roots skipped for a data error.")
	m.FanoutRoots = histogram("datamodel_fanout_roots", "Roots that one window led to.", prometheus.ExponentialBuckets(1, 10, 7))
	m.Derivation = histogram("datamodel_derivation_seconds", "Time to turn a window into root keys and queue them.", seconds)
	m.Reread = histogram("datamodel_reread_seconds", "Time to read a batch of roots from the source.", seconds)
	m.Write = histogram("write_seconds", "Time to write a batch to the target.", seconds)
	m.Latency = histogram("commit_to_target_seconds",
		"Time from a commit in the source to its documents being in the target, for the first commit of each window.", seconds)
	m.Documents = counters("documents_total", "Documents that reached the target, by outcome.", "outcome")
	m.Redeliveries = counters("redeliveries_total", "Messages taken over from another worker, by service.", "service")
	m.Rechecks = counters("rechecks_total", "Roots queued to be read again, by delay.", "delay")
	return m
}
