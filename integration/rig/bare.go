package rig

import (
	"database/sql"
	"testing"
)

// StartProcess runs the binary with exactly these arguments and this environment, until the test ends.
func StartProcess(t testing.TB, name string, args, env []string) *Process {
	t.Helper()
	p := &Process{Services: name, t: t, args: args, env: env}
	t.Cleanup(func() {
		if p.cmd != nil {
			p.Kill()
		}
		if t.Failed() {
			t.Logf("the log of %s:\n%s", name, p.Log())
		}
	})
	p.Start()
	return p
}

// SourceOn is a database that the test has opened itself.
func SourceOn(t testing.TB, sourceType string, db *sql.DB) *Source {
	return &Source{Type: sourceType, DB: db, t: t}
}

// Oracle is a pipeline that something else runs. Only Read and Difference work on it.
func Oracle(t testing.TB, source *Source, target Target, entities ...*Entity) *Pipeline {
	return (&Deployment{t: t}).Pipeline(source, target, entities...)
}
