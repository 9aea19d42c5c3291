package lists

import (
	"slices"
	"strconv"
	"testing"
)

func TestMapKeepsTheOrderAndGivesNilForNothing(t *testing.T) {
	if got := Map([]int{2, 1}, strconv.Itoa); !slices.Equal(got, []string{"2", "1"}) {
		t.Errorf("got %q", got)
	}
	if got := Map([]int{}, strconv.Itoa); got != nil {
		t.Errorf("an empty list gives %#v", got)
	}
}

func TestAppendNewAddsEachItemOnce(t *testing.T) {
	if got := AppendNew([]int{2}, 1, 2, 1, 3); !slices.Equal(got, []int{2, 1, 3}) {
		t.Errorf("got %v", got)
	}
}

func TestSameSetIgnoresOnlyTheOrder(t *testing.T) {
	list := []int{2, 1}
	if !SameSet(list, []int{1, 2}) || list[0] != 2 {
		t.Errorf("another order differs, or the list became %v", list)
	}
	if SameSet(list, []int{1, 2, 2}) || SameSet(list, []int{1}) {
		t.Error("a repeated or a missing item makes no difference")
	}
}
