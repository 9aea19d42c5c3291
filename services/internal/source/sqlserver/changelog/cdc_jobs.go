package changelog

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
	"github.com/rootstream/rootstream/services/internal/tsql"
	"github.com/rootstream/rootstream/streams/timing"
)

// The capture job counts as stalled when it has shown no activity for this long.
const (
	// scanSilence applies when the job's scans can be seen, and is counted from when the next scan was
	// due. By default the job scans every 5 seconds.
	scanSilence = time.Minute
	// logSilence applies while a scan is running, and when the scans cannot be seen. An idle job adds a row to cdc.lsn_time_mapping
	// every 5 minutes. It also applies on Azure SQL Database, whose scheduler aims at a scan every 20 seconds but does not guarantee it.
	logSilence = 15 * time.Minute
)

// scans are the capture job's recent sessions.
type scans struct {
	// taken is when the reading was begun, and now is the server's clock.
	taken, now time.Time
	sessions   []session
	// newest is the last captured transaction, and committed its time.
	newest    commit
	committed time.Time
}

// A session is one scan that found changes, or a run of scans that found none.
type session struct {
	id         int
	start, end sql.NullTime
	errors     int
	emptyScans int
}

const sessionsSQL = `SELECT session_id, start_time, end_time, COALESCE(error_count, 0), COALESCE(empty_scan_count, 0)
FROM sys.dm_cdc_log_scan_sessions WHERE session_id > 0 ORDER BY session_id`

// The rows that an idle job adds have the transaction id 0x00, and are dated by the scan's end.
const newestSQL = `SELECT m.start_lsn, m.tran_end_time
FROM (SELECT TOP (1) start_lsn, tran_end_time, tran_id FROM cdc.lsn_time_mapping ORDER BY start_lsn DESC) AS m
WHERE m.tran_id <> 0x00`

func (c *cdc) readSessions(ctx context.Context) (sessions []session, err error) {
	err = c.db.Each(ctx, sessionsSQL, nil, func(rows *sql.Rows) error {
		var next session
		err := rows.Scan(&next.id, &next.start, &next.end, &next.errors, &next.emptyScans)
		sessions = append(sessions, next)
		return err
	})
	return sessions, err
}

func (c *cdc) readScans(ctx context.Context, _ scans) (scans, error) {
	s := scans{taken: time.Now()}
	allowed, err := c.isolation.Within(ctx, connection.MaxAge)
	if err != nil {
		return s, err
	}
	s.sessions, err = c.readSessions(ctx)
	if err == nil {
		_, err = c.db.Under(allowed).One(ctx, newestSQL, nil, &s.newest, &s.committed)
	}
	if err == nil {
		_, err = c.db.One(ctx, `SELECT GETDATE()`, nil, &s.now)
	}
	return s, err
}

func (c *cdc) awaitCapture(ctx context.Context) error {
	start, err := c.scans.Fresh(ctx)
	for s := start; err == nil && !s.cover(start); {
		interval := c.limits.Load().PollInterval
		if err = timing.Sleep(ctx, interval-time.Since(s.taken)); err == nil {
			s, err = c.scans.Within(ctx, interval)
		}
	}
	if connection.RefusedWith(err, tsql.Forbidden) {
		return model.ScanNotVisible.Issue(
			"the login may not see the capture job's scans, so it cannot tell when all commits are captured").Fatal()
	}
	return err
}

// cover reports whether everything that was committed before an earlier reading has been captured. A scan that found changes
// does not prove it, as the scan may have stopped at the job's limit. A later commit or a later empty scan does.
func (s scans) cover(earlier scans) bool {
	// The last condition protects against a clock that was set back.
	if earlier.newest.before(s.newest) && s.committed.After(earlier.now) && !s.committed.After(s.now) {
		return true
	}
	return slices.ContainsFunc(s.sessions, func(now session) bool {
		if now.errors > 0 || !now.end.Valid {
			return false
		}
		added := now.emptyScans
		// A restart or a failover resets the view, and its ids and counts begin again.
		same := func(then session) bool { return then.id == now.id && then.emptyScans <= now.emptyScans }
		if i := slices.IndexFunc(earlier.sessions, same); i >= 0 {
			added -= earlier.sessions[i].emptyScans
		}
		if now.end.Time.Before(now.start.Time) {
			// Either the last scan is still running, or the clock was set back during the session. Only the count can be trusted.
			return added >= 3
		}
		// The first scan to end may have been under way at the earlier reading.
		return added >= 2 || added == 1 && now.start.Time.After(earlier.now)
	})
}

func (c *cdc) readHealth(ctx context.Context, state *captureState, before captureHealth) (captureHealth, error) {
	if !state.CDCEnabled {
		return captureHealth{}, nil
	}
	current := before
	sessions, err := c.readSessions(ctx)
	if err != nil && !connection.StatementRefused(err) {
		return current, err
	}
	visible := err == nil
	// If the login was refused, ask again only every ten minutes.
	if !current.hidden || time.Since(current.retentionRead) > 10*time.Minute {
		current.retentionRead = time.Now()
		current.retention, current.scanPause, err = c.jobSettings(ctx)
		if err != nil {
			return current, err
		}
		current.hidden = current.retention == 0
	}
	current.stalled, current.stalledFor = stall(state, sessions, visible, current.scanPause)
	return current, nil
}

// stall gives an issue if the capture job has shown no sign of work for too long.
func stall(state *captureState, sessions []session, visible bool, pause time.Duration) (*model.Issue, time.Duration) {
	sign := state.headTime
	note := func(t time.Time) {
		if t.After(sign) {
			sign = t
		}
	}
	if sign.IsZero() { // The job starts with the first capture instance.
		for _, captures := range state.captures {
			if len(captures) > 0 {
				note(time.UnixMilli(captures[0].Began))
			}
		}
	}
	limit, failing := logSilence, false
	if visible {
		limit = scanSilence
		for i, s := range sessions {
			failing = s.errors > 0
			if failing {
				continue
			}
			note(s.start.Time)
			note(s.end.Time)
			if i == len(sessions)-1 && !s.end.Valid {
				limit = logSilence
			}
		}
	}
	if state.OnAzure && !failing {
		limit = logSilence
	}
	silence := state.Now.Sub(sign).Round(time.Second)
	switch {
	case sign.IsZero() || silence <= limit+pause:
		return nil, 0
	case failing:
		return new(model.CaptureStalled.Issue("the capture job's scans have been failing for %s", silence).
			WithHint("Read the cause in sys.dm_cdc_errors.")), silence
	}
	return new(model.CaptureStalled.Issue("the capture job has not scanned the log for %s", silence)), silence
}

// retentionSources are three ways to read the jobs' settings. The first works on Azure SQL Database, the second for a login
// with a grant in msdb, and the third for the database's owner.
var retentionSources = []string{
	`SELECT job_type, retention, pollinginterval FROM cdc.cdc_jobs`,
	`SELECT job_type, retention, pollinginterval FROM msdb.dbo.cdc_jobs WHERE database_id = DB_ID()`,
	`EXEC sys.sp_cdc_help_jobs`,
}

// jobSettings gives for how long the cleanup job keeps changes, and the capture
// job's pause between scans. Both are zero if the login sees no cleanup job.
func (c *cdc) jobSettings(ctx context.Context) (retention, pause time.Duration, err error) {
	// The one that answered last is asked first.
	for range retentionSources {
		err := c.db.Each(ctx, retentionSources[c.retentionSource], nil, func(rows *sql.Rows) error {
			var job string
			var minutes, seconds sql.NullInt64
			err := connection.ScanNamed(rows, map[string]any{"job_type": &job, "retention": &minutes, "pollinginterval": &seconds})
			if job == "cleanup" {
				retention = time.Duration(minutes.Int64) * time.Minute
			} else {
				pause = time.Duration(seconds.Int64) * time.Second
			}
			return err
		})
		if retention > 0 || err != nil && !connection.StatementRefused(err) {
			return retention, pause, err
		}
		c.retentionSource = (c.retentionSource + 1) % len(retentionSources)
	}
	return 0, 0, nil
}
