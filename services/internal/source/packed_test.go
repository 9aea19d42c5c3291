package source

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPackedChangesComeBack(t *testing.T) {
	row := [][]byte{[]byte("7"), []byte(`"é"`)}
	changes := []Change{
		{Table: 300, Op: Insert, After: row},
		{Op: Update, Before: row, After: row[:1], Changed: []bool{true, false, false, true, false, false, false, false, true}, Net: true},
		{Table: 1, Op: Update, Before: [][]byte{}, After: [][]byte{}, Changed: []bool{}},
		{Table: 2, Op: Delete},
	}
	var packed []byte
	for _, change := range changes {
		packed = change.AppendTo(packed)
	}
	var got []Change
	err := new(Unpacker).Each(packed, func(c *Change) {
		copied := *c
		copied.Before, copied.After, copied.Changed = slices.Clone(c.Before), slices.Clone(c.After), slices.Clone(c.Changed)
		got = append(got, copied)
	})
	if diff := cmp.Diff(changes, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}

	one := changes[1].AppendTo(nil)
	for size := 1; size < len(one); size++ {
		if err := new(Unpacker).Each(one[:size], func(*Change) {}); !errors.Is(err, ErrBadlyPacked) {
			t.Errorf("the first %d bytes of a change gave %v", size, err)
		}
	}
}
