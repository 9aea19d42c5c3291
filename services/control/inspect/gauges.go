package inspect

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

const (
	// gaugeTimeout stays below the 10 seconds after which Prometheus gives up a scrape.
	gaugeTimeout = 8 * time.Second
	// gaugeReuseFactor sets how long a reading is cached, as a multiple of the time that it took. Scrapes need no token, and the
	// cache keeps them from occupying NATS for more than about a tenth of the time.
	gaugeReuseFactor = 9
)

var states = []syncstatus.State{
	syncstatus.StateStopped, syncstatus.StateSnapshot, syncstatus.StateRunning, syncstatus.StateCompleted,
	syncstatus.StateDegraded, syncstatus.StateHeld, syncstatus.StateFailed,
}

func entityGauge(name, help string, by ...string) *prometheus.Desc {
	return prometheus.NewDesc("rootstream_"+name, help, append([]string{"pipeline", "entity"}, by...), nil)
}

var (
	readableGauge = prometheus.NewDesc("rootstream_status_readable",
		"1 if the entities' status could be read. At 0 their gauges are absent.", nil, nil)
	stateGauge     = entityGauge("entity_state", "1 for the state that the entity is in, and 0 for the others.", "state")
	lagGauge       = entityGauge("lag_seconds", "Time since the target was last known to be current. Absent if that is unknown.")
	retentionGauge = entityGauge("retention_left_seconds",
		"Time before the source's cleanup may pass the position. Absent if the source does not say.")
	retainedGauge = entityGauge("source_retained_bytes", "Log that the source keeps for the entity, such as PostgreSQL's WAL.")
	backlogGauge  = entityGauge("backlog_bytes", "Changes that wait for the entity in its pipeline's change stream.")
	messagesGauge = entityGauge("queue_messages", "Messages in one of the entity's streams.", "stage")
	bytesGauge    = entityGauge("queue_bytes", "Bytes in one of the entity's streams.", "stage")
	skippedGauge  = entityGauge("skipped_roots", "Roots that are skipped now, whose documents are missing or old.")
)

// Gauges gives the metrics that come from status, read when they are scraped. They cover the whole deployment, so every
// replica of control reports the same values.
func (s *Service) Gauges(ctx context.Context) prometheus.Collector {
	return &gauges{read: func() (api.Statuses, error) {
		ctx, cancel := context.WithTimeout(ctx, gaugeTimeout)
		defer cancel()
		return s.Statuses(ctx, api.Selection{})
	}}
}

type gauges struct {
	read func() (api.Statuses, error)

	mu       sync.Mutex
	statuses api.Statuses
	err      error
	goodTill time.Time
}

func (g *gauges) Describe(descriptions chan<- *prometheus.Desc) {
	all := []*prometheus.Desc{
		readableGauge, stateGauge, lagGauge, retentionGauge, retainedGauge, backlogGauge, messagesGauge, bytesGauge, skippedGauge,
	}
	for _, d := range all {
		descriptions <- d
	}
}

func (g *gauges) latest() (api.Statuses, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if started := time.Now(); started.After(g.goodTill) {
		g.statuses, g.err = g.read()
		g.goodTill = time.Now().Add(min(gaugeReuseFactor*time.Since(started), 30*time.Second))
	}
	return g.statuses, g.err
}

func (g *gauges) Collect(metrics chan<- prometheus.Metric) {
	statuses, err := g.latest()
	metrics <- prometheus.MustNewConstMetric(readableGauge, prometheus.GaugeValue, oneIf(err == nil))
	if err != nil {
		return
	}
	for _, status := range statuses.Entities {
		set := func(gauge *prometheus.Desc, value float64, by ...string) {
			metrics <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, append([]string{status.Pipeline, status.Name}, by...)...)
		}
		for _, state := range states {
			set(stateGauge, oneIf(status.State == state), string(state))
		}
		if lag := status.LagSeconds; lag != nil {
			set(lagGauge, *lag)
		}
		set(retainedGauge, float64(status.RetainedBytes))
		set(backlogGauge, float64(status.BacklogBytes))
		set(skippedGauge, float64(status.SkippedRoots))
		if left := status.RetentionLeftSeconds; left != nil {
			set(retentionGauge, *left)
		}
		for _, queue := range status.Queues {
			set(messagesGauge, float64(queue.Messages), strings.ToLower(queue.Stage))
			set(bytesGauge, float64(queue.Bytes), strings.ToLower(queue.Stage))
		}
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
