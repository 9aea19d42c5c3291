package changelog

import (
	"database/sql"
	"testing"
	"time"

	"github.com/rootstream/rootstream/services/internal/source/sqlserver/catalog"
)

func second(n int) sql.NullTime {
	return sql.NullTime{Time: time.Date(2026, 1, 1, 0, 0, n, 0, time.UTC), Valid: true}
}

func TestOnlyALaterScanCoversAMark(t *testing.T) {
	mark := scans{
		now: second(10).Time, newest: commitOfVersion(5),
		sessions: []session{{id: 3, start: second(0), end: second(8), emptyScans: 4}},
	}
	for name, c := range map[string]struct {
		later scans
		want  bool
	}{
		"nothing new":                   {mark, false},
		"an empty scan begun before":    {scans{sessions: []session{{id: 3, start: second(0), end: second(11), emptyScans: 5}}}, false},
		"the empty scan after that":     {scans{sessions: []session{{id: 3, start: second(0), end: second(16), emptyScans: 6}}}, true},
		"empty scans after a restart":   {scans{sessions: []session{{id: 3, start: second(20), end: second(25), emptyScans: 2}}}, true},
		"a new empty scan":              {scans{sessions: []session{{id: 5, start: second(11), end: second(11), emptyScans: 1}}}, true},
		"a scan still running":          {scans{sessions: []session{{id: 5, start: second(11), emptyScans: 1}}}, false},
		"two scans by a clock set back": {scans{sessions: []session{{id: 3, start: second(0), end: second(-3000), emptyScans: 6}}}, false},
		"the scan after those":          {scans{sessions: []session{{id: 3, start: second(0), end: second(-2995), emptyScans: 7}}}, true},
		"a scan that failed": {scans{
			sessions: []session{{id: 5, start: second(11), end: second(11), emptyScans: 1, errors: 1}},
		}, false},
		"a scan that worked on a backlog": {scans{
			now: second(12).Time, newest: commitOfVersion(6), committed: second(9).Time,
			sessions: []session{{id: 4, start: second(11), end: second(12)}},
		}, false},
		"a later commit":               {scans{now: second(12).Time, newest: commitOfVersion(6), committed: second(11).Time}, true},
		"a commit by a clock set back": {scans{now: second(12).Time, newest: commitOfVersion(6), committed: second(3000).Time}, false},
	} {
		if got := c.later.cover(mark); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}

func TestStall(t *testing.T) {
	for name, c := range map[string]struct {
		now      int
		sessions []session
		hidden   bool
		onAzure  bool
		pause    time.Duration
		want     bool
	}{
		"idle, and scanning":           {now: 9000, sessions: []session{{start: second(0), end: second(8995)}}},
		"stopped":                      {now: 100, sessions: []session{{start: second(0), end: second(5)}}, want: true},
		"not started after a failover": {now: 100, want: true},
		"one long scan":                {now: 600, sessions: []session{{start: second(5)}}},
		"ended in mid-scan":            {now: 1000, sessions: []session{{start: second(5)}}, want: true},
		"failing":                      {now: 100, sessions: []session{{start: second(95), end: second(96), errors: 1}}, want: true},
		"Azure, late":                  {now: 300, onAzure: true, sessions: []session{{start: second(0), end: second(5)}}},
		"Azure, silent":                {now: 1000, onAzure: true, sessions: []session{{start: second(0), end: second(5)}}, want: true},
		"Azure, failing": {now: 100, onAzure: true, sessions: []session{{start: second(95), end: second(96), errors: 1}},
			want: true},
		"within its polling interval": {now: 300, pause: 5 * time.Minute, sessions: []session{{start: second(0), end: second(5)}}},
		"past its polling interval":   {now: 400, pause: 5 * time.Minute, sessions: []session{{start: second(0), end: second(5)}}, want: true},
		"hidden, between two fillers": {now: 400, hidden: true},
		"hidden, and silent":          {now: 1000, hidden: true, want: true},
	} {
		state := &captureState{headTime: second(0).Time, State: catalog.State{Now: second(c.now).Time, OnAzure: c.onAzure}}
		if got, _ := stall(state, c.sessions, !c.hidden, c.pause); (got != nil) != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
