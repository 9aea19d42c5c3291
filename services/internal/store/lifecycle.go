package store

import (
	"encoding/json"

	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/query"
)

// State puts the two parts of the entity's lifecycle together.
func (v View) State() lifecycle.State {
	state := lifecycle.State{Intent: v.Entity.Intent}
	if v.Run != nil {
		state.Setup = v.Run.Setup
	}
	return state
}

// Apply applies an event to the entity's intent. Use it only for events that do not read the setup, such as a start or a stop.
func (e *Entity) Apply(event lifecycle.Event) lifecycle.Transition {
	next := lifecycle.Next(lifecycle.State{Intent: e.Intent}, event)
	e.Intent = next.State.Intent
	return next
}

// Done says which snapshot and which rebuild were the last to end.
func (p *Progress) Done() lifecycle.Done {
	return lifecycle.Done{Snapshot: p.Swept.Snapshot, Rebuild: p.Swept.Rebuild}
}

// A record keeps its part of the lifecycle as flags beside its other fields.
type (
	entityFields Entity // without the methods below
	runFields    Run

	storedEntity struct {
		entityFields
		lifecycle.StoredIntent
	}
	storedRun struct {
		runFields
		lifecycle.StoredSetup
	}
)

// MarshalJSON gives the entity's stored form.
func (e Entity) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedEntity{entityFields(e), lifecycle.StoreIntent(e.Intent)})
}

// UnmarshalJSON reads the entity's stored form.
func (e *Entity) UnmarshalJSON(data []byte) error {
	var stored storedEntity
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*e = Entity(stored.entityFields)
	e.Intent = lifecycle.LoadIntent(stored.StoredIntent)
	return nil
}

// MarshalJSON gives the run's stored form.
func (r Run) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedRun{runFields(r), lifecycle.StoreSetup(r.Setup)})
}

// UnmarshalJSON reads the run's stored form.
func (r *Run) UnmarshalJSON(data []byte) error {
	var stored storedRun
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*r = Run(stored.runFields)
	r.Setup = lifecycle.LoadSetup(stored.StoredSetup)
	return nil
}

// RunningPlan returns the plan that the entity was last set up with, or nil if it never was. The view may be nil.
func (v *View) RunningPlan() *query.Plan {
	if v == nil || v.Run == nil {
		return nil
	}
	return &v.Run.Plan
}
