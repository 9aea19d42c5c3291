package fanout

import (
	"strconv"
	"testing"
	"time"

	"github.com/rootstream/rootstream/services/internal/store"
)

func TestSmallFanOutsShareAPassBesideAnyNumberOfLargeOnes(t *testing.T) {
	var pending store.FanOuts
	ask := func(count, roots int) {
		for range count {
			link := store.FanOutLink{Route: "route", Link: strconv.Itoa(pending.Len())}
			pending.Ask([]store.FanOutChange{{FanOutLink: link, Roots: roots}}, time.Now(), 0)
		}
	}
	ask(maxLargePasses+1, largeRoots)
	running := nextGroups(pending, nil)
	if len(running) != maxLargePasses {
		t.Fatalf("%d large passes begin", len(running))
	}
	ask(20, 200)
	if next := nextGroups(pending, running); len(next) != 1 || len(next[0].links) != 20 {
		t.Fatalf("beside them begin %+v", next)
	}
}
