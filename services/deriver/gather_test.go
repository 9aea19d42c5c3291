package deriver

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
)

func with(leave bool) func(model.Key) bool { return func(model.Key) bool { return leave } }

func TestGatheredRootsComeOnceAndThoseWithLeaveFirst(t *testing.T) {
	var got []string
	g := gathering{next: func(key model.Key, leave bool) error {
		got = append(got, fmt.Sprint(key, leave))
		return nil
	}}
	err := errors.Join(
		g.adder(with(true))([]model.Key{"[30]", "[4]"}),
		g.adder(with(false))([]model.Key{"[10]", "[30]", "[9]"}),
		g.adder(with(false))([]model.Key{"[9]", "[4]"}),
		g.flush(), g.flush(),
	)
	if got, want := strings.Join(got, " "), "[4]true [30]true [9]false [10]false"; err != nil || got != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}

func TestAGatheringHoldsOnlySoMuch(t *testing.T) {
	passed := 0
	g := gathering{next: func(model.Key, bool) error {
		passed++
		return nil
	}}
	const keys, size = 100, gatherBytes / 10
	for n := range keys {
		if err := g.adder(with(false))([]model.Key{model.Key(fmt.Sprintf("[%*d]", size, n))}); err != nil || n-passed > 10 {
			t.Fatalf("%d of %d keys were passed on: %v", passed, n+1, err)
		}
	}
	if err := g.flush(); err != nil || passed != keys {
		t.Errorf("%d keys were passed on: %v", passed, err)
	}
}
