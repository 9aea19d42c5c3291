package store_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rootstream/rootstream/services/internal/store"
)

func changeOf(link string) store.FanOutChange {
	return store.FanOutChange{FanOutLink: store.FanOutLink{Route: "route", Link: link}}
}

func TestChangesOfAFanOutShareAPass(t *testing.T) {
	var f store.FanOuts
	change := changeOf("[1]")
	links := []store.FanOutLink{change.FanOutLink}
	ask := func(at int64, wantWrite bool) {
		t.Helper()
		if _, changed := f.Ask([]store.FanOutChange{change}, time.Unix(at, 0), 0); changed != wantWrite {
			t.Fatalf("the change at %d needs a write: %v", at, changed)
		}
	}
	pendingSince := func(at int64) {
		t.Helper()
		if got := f.Oldest().Since; got.Unix() != at {
			t.Fatalf("pending since %d, want %d", got.Unix(), at)
		}
	}
	ask(1, true)
	ask(2, false)
	frozen := f.Begin(links)
	ask(3, true)
	successor := f.Begin(links)
	f.End(frozen)
	pendingSince(1)

	ask(4, true)
	change.Removing = true
	ask(5, true)
	ask(6, false)
	f.End(successor)
	pendingSince(4)
	if !f.Oldest().Removing {
		t.Error("the change that may have removed roots is forgotten")
	}
	f.End(f.Begin(links))
	if len(f.Routes) != 0 {
		t.Errorf("%+v is left", f)
	}
}

func TestPendingFanOutsAreBounded(t *testing.T) {
	var f store.FanOuts
	changes := []store.FanOutChange{changeOf(strings.Repeat("x", 64<<10)), changeOf("[\"\xff\"]")}
	for i := range 1_001 {
		changes = append(changes, changeOf(strconv.Itoa(i)))
	}
	if refused, _ := f.Ask(changes, time.Now(), 0); len(refused) != 3 || f.Len() != 1_000 {
		t.Errorf("%d are refused, and %d pending", len(refused), f.Len())
	}
}
