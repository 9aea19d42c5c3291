package api

import (
	"context"
	"encoding/json"
	"sync/atomic"
)

// ProgressType is the media type of an answer that is a series of ProgressLine. A caller asks for it with Accept.
const ProgressType = "application/x-ndjson"

// A ProgressLine is one line of a long answer. Each has Progress, except the last, which has the status and the body of the plain answer.
type ProgressLine struct {
	Progress *Progress       `json:"progress,omitempty"`
	Status   int             `json:"status,omitempty"`
	Answer   json.RawMessage `json:"answer,omitempty"`
}

// Progress says how many entities an operation has taken through its present step.
type Progress struct {
	Step  Step `json:"step"`
	Done  int  `json:"done"`
	Total int  `json:"total"`
}

// A Step is a part of an operation that goes through its entities.
type Step string

// The steps.
const (
	StepChecking Step = "CHECKING"
	StepCounting Step = "COUNTING"
	StepSaving   Step = "SAVING"
	StepDeleting Step = "DELETING"
	StepWaiting  Step = "WAITING"
)

// A Meter holds the progress of one operation. It is safe for concurrent use.
type Meter struct{ current atomic.Pointer[meteredStep] }

type meteredStep struct {
	step  Step
	total int
	done  atomic.Int64
}

type meterKey struct{}

// WithMeter gives a context whose operation reports its steps to the meter.
func WithMeter(ctx context.Context, m *Meter) context.Context {
	return context.WithValue(ctx, meterKey{}, m)
}

// Read gives the progress, or nil if no step has begun.
func (m *Meter) Read() *Progress {
	current := m.current.Load()
	if current == nil {
		return nil
	}
	return &Progress{Step: current.step, Done: int(current.done.Load()), Total: current.total}
}

// BeginStep tells the context's meter, if it has one, that a step begins. Call advance once for each entity that is through it.
func BeginStep(ctx context.Context, step Step, total int) (advance func()) {
	current := &meteredStep{step: step, total: total}
	if m, metered := ctx.Value(meterKey{}).(*Meter); metered {
		m.current.Store(current)
	}
	return func() { current.done.Add(1) }
}
