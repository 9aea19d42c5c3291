package supervise

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAWaitFollowsARateThatChanges(t *testing.T) {
	const rows, changedAfter = 1_000, 3 * time.Second
	for rate, want := range map[int]time.Duration{1: rows * time.Second, 100: 10 * time.Second, rows: changedAfter, 0: changedAfter} {
		synctest.Test(t, func(t *testing.T) { // its clock is simulated
			began := time.Now()
			err := pace(t.Context(), began, rows, func() int {
				if time.Since(began) < changedAfter {
					return 1
				}
				return rate
			})
			if got := time.Since(began); err != nil || got != want {
				t.Errorf("at the new rate %d: waited %v (%v), want %v", rate, got, err, want)
			}
		})
	}
}
