// Package refresh_test runs, on the built binary, the documents that change with no change of their own rows: because time has passed,
// or because a table in refreshAllOn has changed.
package refresh_test

import (
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const massDeleteHeld = "DATA_MODEL_MASS_DELETE_HELD"

// A shop is a pipeline into NATS KV.
type shop struct {
	*rig.Pipeline
	t *testing.T
}

func newShop(t *testing.T, source *rig.Source, entities ...*rig.Entity) *shop {
	t.Helper()
	return &shop{rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t), entities...), t}
}

func (s *shop) run() *shop {
	s.t.Helper()
	s.Apply()
	s.Converge()
	return s
}

// convergeUnasked waits until the target is right without calling `wait`, which would hurry the capture.
func (s *shop) convergeUnasked() {
	s.t.Helper()
	for _, e := range s.Entities {
		rig.Eventually(s.t, func() string { return s.Difference(e) })
	}
}

func (s *shop) metric(name string) int { return int(s.Processes[0].Metric("rootstream_" + name)) }

// quiet fails the test if an entity has a warning, or if anything was notified that speaks of a fault.
func (s *shop) quiet() {
	s.t.Helper()
	for _, e := range s.Entities {
		if status := s.Status(e); status.State != "RUNNING" || len(status.Warnings) > 0 {
			s.t.Errorf("%s is %s, with %+v and %+v", e.Name, status.State, status.Error, status.Warnings)
		}
	}
	for _, code := range []string{"REBUILD_REQUIRED", "SWEEP_DUE", "ORPHANS_FOUND"} {
		equal(s.t, "notifications of "+code, len(s.Notified(code)), 0)
	}
}

// onEachSource runs a test on an empty database of each kind.
func onEachSource(t *testing.T, test func(*testing.T, *rig.Source)) {
	t.Parallel()
	for name, create := range map[string]func(testing.TB) *rig.Source{
		"PostgreSQL": rig.Postgres, "SQLite": rig.SQLite, "SQL Server": rig.SQLServer,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, create(t))
		})
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
