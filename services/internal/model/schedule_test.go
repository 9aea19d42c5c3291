package model

import (
	"testing"
	"time"
)

func TestWhatIsDue(t *testing.T) {
	const rome = "CRON_TZ=Europe/Rome 30 2 * * *"
	for _, c := range []struct {
		name, cron, after, now, due string
		passed                      int
	}{
		{"not yet", "0 3 * * *", "2026-05-01T03:00:00Z", "2026-05-02T02:59:59Z", "", 0},
		{"on the second", "0 3 * * *", "2026-05-01T03:00:00Z", "2026-05-02T03:00:00Z", "2026-05-02T03:00:00Z", 0},
		{"UTC, whatever the clock's zone", "0 3 * * *", "2026-05-02T00:00:00+09:00", "2026-05-02T23:00:00+09:00", "2026-05-02T03:00:00Z", 0},
		{"a week down", "@daily", "2026-05-01T00:00:00Z", "2026-05-08T12:00:00Z", "2026-05-08T00:00:00Z", 6},
		{"a clock set back", "@hourly", "2026-05-01T12:00:00Z", "2026-05-01T10:30:00Z", "", 0},
		{"a local time that is skipped", rome, "2026-03-28T12:00:00Z", "2026-03-29T12:00:00Z", "", 0},
		{"a local time that occurs twice", rome, "2026-10-24T12:00:00Z", "2026-10-25T12:00:00Z", "2026-10-25T01:30:00Z", 1},
	} {
		at := func(text string) time.Time {
			parsed, _ := time.Parse(time.RFC3339, text) // empty is the zero time
			return parsed
		}
		times, err := ParseCron(c.cron)
		if err != nil {
			t.Fatal(err)
		}
		if due, passed := times.Due(at(c.after), at(c.now)); !due.Equal(at(c.due)) || passed != c.passed {
			t.Errorf("%s: got %v after %d others, want %q after %d", c.name, due, passed, c.due, c.passed)
		}
	}
}
