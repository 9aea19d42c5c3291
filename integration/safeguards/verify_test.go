package safeguards_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

type verification struct {
	Checked, Missing, Stale, Orphaned int
	Examples                          []struct {
		Kind, ID string
		Fields   []string
	}
}

func (s *shop) verify(status int, flags ...string) verification {
	s.t.Helper()
	result := s.Try(append([]string{"verify", s.name(), "--json"}, flags...)...)
	if status >= 0 && result.Status != status {
		s.t.Fatalf("verify %s: %+v", flags, result)
	}
	return rig.Decode[struct{ Entities []verification }](s.t, result.Out).Entities[0]
}

func (v verification) differences() string {
	var all []string
	for _, example := range v.Examples {
		all = append(all, strings.TrimSpace(example.Kind+" "+example.ID+" "+strings.Join(example.Fields, " ")))
	}
	slices.Sort(all)
	return fmt.Sprintf("%d %d %d: %s", v.Missing, v.Stale, v.Orphaned, strings.Join(all, ", "))
}

func TestVerifyFindsAndRepairs(t *testing.T) {
	t.Parallel()
	s := newShop(t, rig.SQLServer(t).LoadShop(600), rig.Orders()).run()
	equal(t, "checked", s.verify(0).Checked, 600)
	s.spoil()
	const want = "1 1 3: missing ORDER::1, orphaned ORDER::007, orphaned ORDER::900, orphaned ORDER::not a number, stale ORDER::2 lines[0].QTY"
	equal(t, "running", s.verify(1).differences(), want)
	s.stop()
	equal(t, "stopped", s.verify(1).differences(), want)
	s.Run("start", s.name())
	equal(t, "repairing", s.verify(-1, "--repair").differences(), want)
	equal(t, "the difference", s.Difference(s.entity), "")
	s.verify(0)
}

func TestVerifyReportsNothingFalselyWhileWritesFlow(t *testing.T) {
	t.Parallel()
	source := rig.SQLite(t).LoadShop(300)
	source.Exec("INSERT INTO CUSTOMERS VALUES (5000, 'Quiet', NULL)")
	changes := source.Workload(rig.Seed(t), rig.ShopTables()[1:]...)
	source.Exec("INSERT INTO ORDERS VALUES (5000, 'quiet', 5000)")
	s := newShop(t, source, rig.Orders()).run()
	s.put("ORDER::5000", `{}`)
	s.bucket.StandIn.SetLatency(20 * time.Millisecond) // so that the target is always behind
	stop := changes.Flow(10*time.Millisecond, 50_000)

	// Values that change and change back look the same at two moments, and are only late.
	var flipping sync.WaitGroup
	done := make(chan struct{})
	flipping.Go(func() {
		for n := 0; n < 20_000; n++ {
			if err := source.Commit(fmt.Sprintf("UPDATE CUSTOMERS SET NAME = 'side %d' WHERE CUSTOMER_ID <= 10", n%2)); err != nil {
				t.Error(err)
			}
			select {
			case <-done:
				return
			case <-time.After(15 * time.Millisecond):
			}
		}
	})
	defer flipping.Wait()
	defer close(done)
	for range 2 {
		equal(t, "the report", s.verify(1).differences(), "0 1 0: stale ORDER::5000 CUSTOMER_NAME ORDER_ID ORDER_NO")
	}
	if stop() == 0 {
		t.Error("no writes flowed")
	}
}
