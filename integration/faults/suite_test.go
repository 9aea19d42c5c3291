//go:build unix

// Package faults_test runs each feature of the built binary under each fault,
// with writes flowing, and then compares the whole target with the source.
package faults_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

var (
	runs   = flag.Int("runs", len(faults), "how many seeds to run, from -seed on; the default has each fault once")
	atOnce = flag.Int("at-once", 3, "how many runs go on at a time")
)

// attempts is how often a seed is run before a fault that keeps missing the work is a failure.
const attempts = 5

func TestMain(m *testing.M) { rig.Main(m) }

// A scenario is what a seed stands for. Consecutive seeds go through the faults,
// and each round of those pairs every fault with its next feature.
type scenario struct {
	seed    uint64
	feature feature
	fault   fault
	route   route
}

func scenarioOf(seed uint64) scenario {
	round, i := seed/uint64(len(faults)), seed%uint64(len(faults))
	s := scenario{seed: seed, fault: faults[i], feature: features[(round+i)%uint64(len(features))]}
	possible := slices.DeleteFunc(slices.Clone(routes), func(r route) bool { return s.fault.needsSourceLink && r.sourceIsFile })
	s.route = possible[rand.New(rand.NewPCG(seed, 1)).IntN(len(possible))]
	return s
}

func (s scenario) String() string {
	return fmt.Sprintf("%d,%s,%s,%s", s.seed, s.feature.name, s.fault.name, s.route.name)
}

func TestFaults(t *testing.T) { playAll(t, *runs, scenarioOf, "-runs") }

// playAll plays the scenarios of that many seeds. runsFlag names the flag that sets their number.
func playAll(t *testing.T, runs int, scenarioOf func(seed uint64) scenario, runsFlag string) {
	rig.Binary(t)
	first, turns := rig.Seed(t), make(chan struct{}, *atOnce)
	var all sync.WaitGroup
	defer all.Wait()
	for i := range uint64(runs) {
		s := scenarioOf(first + i)
		turns <- struct{}{}
		all.Go(func() {
			defer func() { <-turns }()
			for attempt, again := 1, true; again; attempt++ {
				again = false
				t.Run(s.String(), func(t *testing.T) {
					defer func() {
						if t.Failed() {
							t.Logf("FAILED %s; run it alone with -seed %d %s 1", s, s.seed, runsFlag)
						}
					}()
					if struck := s.play(t); !struck && attempt == attempts {
						t.Fatal("the fault never met work in flight")
					} else if !struck {
						again = true
						t.Skip("the target is right, but the fault met no work in flight, so the seed is run again")
					}
				})
			}
		})
	}
}

// play reports whether the fault struck while the feature was at work.
func (s scenario) play(t *testing.T) (struck bool) {
	started := time.Now()
	r := newRun(t, s)
	s.feature.begin(r)
	r.pause(300 * time.Millisecond)

	r.aim()
	strike := s.fault.strike(r)
	if r.during != nil {
		r.during()
	}
	felt := strike.felt()
	r.pause(ackWait / 2)
	strike.heal()
	healed := time.Now()

	// Later writes would repair what the fault has damaged, so few follow it.
	r.pause(200 * time.Millisecond)
	changes := r.stopWrites()
	r.limitRate(0)
	if r.after != nil {
		r.after()
	}
	r.converge(r.orders)
	recovery := time.Since(healed)
	if strike.aftermath != nil {
		strike.aftermath()
		r.converge(r.orders)
	}
	r.awaitState("RUNNING")
	documents := len(r.Read(r.orders))
	if documents < shopOrders/4 {
		t.Fatalf("only %d documents are left, so little was compared", documents)
	}
	const tenths = 100 * time.Millisecond
	t.Logf("%s: struck=%t (in flight %t, felt %t) changes=%d documents=%d recovery=%v all=%v",
		s, r.inFlight && felt, r.inFlight, felt, changes, documents, recovery.Round(tenths), time.Since(started).Round(tenths))
	return r.inFlight && felt
}
