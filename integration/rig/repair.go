package rig

import (
	"net/http"
	"slices"
)

// Get decodes the answer to a REST request that must succeed.
func Get[T any](d *Deployment, method, path string) T {
	d.t.Helper()
	code, body := d.Call(method, path, "")
	if code/100 != 2 {
		d.t.Fatalf("%s %s: %d %s", method, path, code, body)
	}
	return Decode[T](d.t, body)
}

// Notified lists the pipeline's notifications that have a code, newest first.
func (p *Pipeline) Notified(code string) []Issue {
	p.t.Helper()
	all := Get[struct{ Notifications []Issue }](p.Deployment, http.MethodGet, "/notifications?limit=500&pipelineId="+p.Name).Notifications
	return slices.DeleteFunc(all, func(n Issue) bool { return n.Code != code })
}

// Warns reports whether the status has a warning with that code.
func (s Status) Warns(code string) bool {
	return slices.ContainsFunc(s.Warnings, func(w Issue) bool { return w.Code == code })
}

// A Sweep is where a sweep stands.
type Sweep struct {
	State, Mode, Trigger            string
	Roots, Listed, Orphans, Deleted int
	Examples                        []string
	Error                           *Issue
}

func (p *Pipeline) sweepPath(e *Entity) string {
	return "/pipelines/" + p.Name + "/commands/sync/reconcile?entityId=" + e.Name
}

// LastSweep gives the entity's latest sweep.
func (p *Pipeline) LastSweep(e *Entity) Sweep {
	p.t.Helper()
	return Get[Sweep](p.Deployment, http.MethodGet, p.sweepPath(e))
}

// StartSweep asks for a sweep, with further parameters such as "&dryRun=true".
func (p *Pipeline) StartSweep(e *Entity, parameters string) {
	p.t.Helper()
	Get[Sweep](p.Deployment, http.MethodPost, p.sweepPath(e)+parameters)
}

// AwaitSweep gives the last sweep that was asked for, when it has ended.
func (p *Pipeline) AwaitSweep(e *Entity) (sweep Sweep) {
	p.t.Helper()
	Until(p.t, "the sweep has ended", func() bool {
		sweep = Get[Sweep](p.Deployment, http.MethodGet, p.sweepPath(e)+"&byHand=true")
		return sweep.State != "RUNNING"
	})
	return sweep
}
