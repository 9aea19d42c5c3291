package timing

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestABackoffDoublesUpToItsLongestWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Backoff{First: time.Second, Longest: 5 * time.Second}
		for range 100 {
			for _, seconds := range []int{1, 2, 4, 5, 5} {
				began := time.Now()
				if err := b.Wait(t.Context()); err != nil {
					t.Fatal(err)
				}
				most := time.Duration(seconds) * time.Second
				if waited := time.Since(began); waited < most*3/4 || waited > most {
					t.Fatalf("waited %s, want from three quarters to all of %s", waited, most)
				}
			}
			b.Reset()
		}
	})
}
