package fanout_test

import (
	"fmt"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

const (
	massDeleteHeld = "DATA_MODEL_MASS_DELETE_HELD"
	deactivate     = "UPDATE kinds SET active = 0 WHERE id = 1"
)

func guardedShop(t *testing.T, limit int) *shop {
	t.Helper()
	s := newShop(t, rig.SQLite(t), rig.Options{}, 30)
	s.items.Options["maxDeletesPerWindow"] = limit
	return s.run()
}

func (s *shop) documents() int { return len(s.Read(s.items)) }

func TestAMassDeleteByAHotRowIsHeldAsAWhole(t *testing.T) {
	t.Parallel()
	s := guardedShop(t, ofFirst-1)
	all := s.documents()
	hold := func() {
		t.Helper()
		s.beginSlowPass()
		s.Source.Exec(deactivate)
		s.passOrdinaryChange()
		s.pace(0)
		s.Await(s.items, "HELD", massDeleteHeld)
		equal(t, "documents", s.documents(), all)
	}

	hold()
	s.Source.Exec("UPDATE kinds SET active = 1, name = 'old' WHERE id = 1")
	s.Await(s.items, "RUNNING", "")
	s.Converge()

	hold()
	s.Run("release", s.Of(s.items), "--yes")
	s.Converge()
	equal(t, "documents after the release", s.documents(), all-ofFirst)
}

func TestADeferredDeleteWaitsForTheCountOfAHotRow(t *testing.T) {
	t.Parallel()
	s := guardedShop(t, ofFirst-1)
	all := s.documents()
	s.beginSlowPass()
	s.Source.Exec(deactivate)
	s.passOrdinaryChange()
	// This change finds its roots gone long before the pass does. Deleting them would bring the rest within the limit.
	s.Source.Exec("UPDATE items SET price = 2 WHERE id <= 10")
	s.Await(s.items, "HELD", massDeleteHeld)
	equal(t, "documents", s.documents(), all)
}

func TestAHotRowsDeletesCountWithTheRestOfTheirTransaction(t *testing.T) {
	t.Parallel()
	const others = 10
	s := guardedShop(t, ofFirst+others-1)
	all := s.documents()
	s.beginSlowPass()
	rig.Must(t, s.Source.Commit(deactivate, fmt.Sprintf("DELETE FROM items WHERE id > %d AND id <= %d", lone, lone+others)))
	s.passOrdinaryChange()
	s.pace(0)
	s.Await(s.items, "HELD", massDeleteHeld)
	equal(t, "documents", s.documents(), all-others)
}

func TestAHotRowDeletesWithinTheLimit(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{ofFirst, 0} {
		t.Run(fmt.Sprint("limit ", limit), func(t *testing.T) {
			t.Parallel()
			s := guardedShop(t, limit)
			all := s.documents()
			s.beginSlowPass()
			s.Source.Exec(deactivate)
			s.passOrdinaryChange()
			s.pace(0)
			s.Converge()
			equal(t, "documents", s.documents(), all-ofFirst)
		})
	}
}

func TestARowThatMayRemoveRootsIsSetAsideUnlessItDoes(t *testing.T) {
	t.Parallel()
	s := newShop(t, rig.SQLite(t), calm, 3)
	s.items.Root.Query = "SELECT i.id, k.name FROM items i JOIN kinds k ON k.id = i.kind_id WHERE k.name <> 'gone'"
	s.items.Options["maxDeletesPerWindow"] = ofSecond
	s.run().beginSlowPass()
	equal(t, "pending fan-outs", s.fanOuts(), 1)

	all := s.documents()
	s.rename(2, "gone")
	rig.Until(t, "the documents are deleted, without a pass", func() bool { return s.documents() == all-ofSecond })
	s.pace(0)
	s.Converge()
}

func TestDeletesThatAFailingSearchCannotCountAreLeftToTheRefresh(t *testing.T) {
	t.Parallel()
	s := newShop(t, rig.SQLite(t), rig.Options{}, 30)
	s.items.Root.Query = "SELECT i.id, i.price, k.name FROM items i JOIN kinds k ON k.id = abs(i.kind_id) WHERE k.active = 1 AND i.price > 0"
	s.items.Options["maxDeletesPerWindow"] = ofFirst - 1
	all := s.run().documents()
	s.beginSlowPass()
	// The filter keeps reads from the new item, but a search has no filters, and overflows on it.
	rig.Must(t, s.Source.Commit(
		deactivate, "INSERT INTO items VALUES (9999, -9223372036854775807 - 1, 0)", "UPDATE items SET price = 2 WHERE id <= 10",
	))
	rig.Until(t, "the search has failed", func() bool { return len(s.Notified("DATA_MODEL_SEARCH_FAILED")) > 0 })
	s.pace(0)
	rig.Until(t, "the deletes are held or applied", func() bool { return s.Status(s.items).State == "HELD" || s.documents() < all })
	equal(t, "documents", s.documents(), all)
}
