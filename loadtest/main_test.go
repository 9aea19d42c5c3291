package main

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/mongotest"
	"github.com/rootstream/rootstream/integration/postgrestest"
)

// The figures of so small a run mean nothing. It shows that the scenarios run, and that their targets are right.
func TestASmallRun(t *testing.T) {
	postgrestest.Database(t) // or skip
	o := options{Scale: 0.002, Watch: time.Second, Only: []string{"snapshot", "fanout", "backlog", "latency", "hotrow"}}
	figures, ok := measure(t.Context(), o)
	if !ok || len(figures) != 9 {
		t.Fatalf("ok is %v, with %d figures", ok, len(figures))
	}
	for _, f := range figures {
		if math.IsNaN(f.Value) || math.IsInf(f.Value, 0) || f.Value <= 0 {
			t.Errorf("%+v", f)
		}
	}
}

func TestASmallRunIntoMongoDB(t *testing.T) {
	postgrestest.Database(t) // or skip
	mongotest.Require(t)
	o := options{Scale: 0.001, Watch: time.Second, Only: []string{"mongodb-snapshot", "mongodb-backlog", "mongodb-latency"}}
	figures, ok := measure(t.Context(), o)
	if !ok || len(figures) != 3 {
		t.Fatalf("ok is %v, with %d figures", ok, len(figures))
	}
	for _, f := range figures {
		if math.IsNaN(f.Value) || math.IsInf(f.Value, 0) || f.Value <= 0 {
			t.Errorf("%+v", f)
		}
	}
}

func TestASmallRunOfWholeSchemas(t *testing.T) {
	postgrestest.Database(t) // or skip
	figures, ok := measure(t.Context(), options{Scale: 0.002, Watch: time.Second, Only: []string{"wide", "stopped", "tables", "idle"}})
	if !ok || len(figures) != 6 {
		t.Fatalf("ok is %v, with %d figures", ok, len(figures))
	}
	if slots := figures[2]; slots.Value != 1 {
		t.Errorf("%+v", slots)
	}
}

func TestTheReportJudgesEachGoal(t *testing.T) {
	var out strings.Builder
	err := report(&out, options{Scale: 1}, []figure{
		{Scenario: "a", Value: 0.9, Unit: "x", AtLeast: 1},
		{Scenario: "b", Value: 40, Unit: " ms", AtMost: 50, Stolen: ticks{400, 15}.stolenSince(ticks{200, 10})},
		{Scenario: "c", Value: 9, AtLeast: 1, StandIn: true},
	})
	got := strings.Join(strings.Fields(out.String()), " ")
	want := "a 0.90x at least 1x MISSED 0.0% b 40 ms at most 50 ms met 2.5% c 9.00 stand-in 0.0%"
	if err != nil || !strings.HasSuffix(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}
