package changelog

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
)

// probesPerStatement is how many captures one statement asks about. Each takes up to two of the server's 2,100 parameters.
const probesPerStatement = 100

// A quiet says which captures are known to have no changes.
type quiet struct {
	// after gives a commit after which a capture has no change, up to through.
	after   map[captureID]commit
	through commit
}

// covers reports whether a range is known to be empty.
func (q quiet) covers(rng changeRange) bool {
	since, known := q.after[rng.captureID]
	return known && !rng.after.before(since) && !q.through.before(rng.through)
}

// probe brings a state's quiet up to its head. It returns the followed tables that have changed since the last probe, or may have.
func (f *Follower) probe(ctx context.Context, state *captureState) (changed []model.TableName, err error) {
	before := state.quiet
	if state.head == before.through {
		return nil, nil
	}
	var followed []capture
	for _, table := range f.poller.followedTables() {
		for _, c := range f.lastCaptures[table] {
			if c.hidden || c.forbidden {
				changed = append(changed, table)
			} else {
				followed = append(followed, c)
			}
		}
	}
	// A fixed order keeps the statements' text the same, so the server reuses their plans.
	slices.SortFunc(followed, func(a, b capture) int { return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Store, b.Store)) })
	state.quiet = quiet{after: make(map[captureID]commit, len(followed)), through: state.head}
	for captures := range slices.Chunk(followed, probesPerStatement) {
		found, err := f.changedAmong(ctx, state, captures, before.through, connection.BriefLock)
		if err != nil {
			return nil, err
		}
		for i, c := range captures {
			since, known := before.after[c.captureID]
			switch {
			case found[i]:
				since = state.head
				changed = append(changed, c.table)
			case !known:
				since = before.through
			}
			state.quiet.after[c.captureID] = since
		}
	}
	return changed, nil
}

// changedAmong says for each capture whether it may have a change after a commit. If one of them is gone, locked or forbidden, it
// halves the list until it has found that one. It counts as changed, so that its entities find out for themselves.
func (f *Follower) changedAmong(ctx context.Context, state *captureState, captures []capture, after commit, wait time.Duration,
) ([]bool, error) {
	var args sqlread.Args
	probes := make([]string, len(captures))
	for i, c := range captures {
		from, _ := f.mechanism.changes(&args, changeRange{capture: c, after: after, through: state.head})
		probes[i] = fmt.Sprintf("SELECT %d WHERE EXISTS (SELECT 1 FROM %s)", i, from)
	}
	changed := make([]bool, len(captures))
	statement := connection.WaitingAtMost(wait) + strings.Join(probes, "\nUNION ALL ")
	err := f.db.Under(state.Isolation).Each(ctx, statement, args, func(rows *sql.Rows) error {
		var i int
		err := rows.Scan(&i)
		changed[i] = true
		return err
	})
	if _, answered := errors.AsType[mssql.Error](err); !answered {
		return changed, err
	}
	if len(captures) == 1 {
		return []bool{true}, nil
	}
	changed = nil
	for half := range slices.Chunk(captures, (len(captures)+1)/2) {
		found, err := f.changedAmong(ctx, state, half, after, 0)
		if err != nil {
			return nil, err
		}
		changed = append(changed, found...)
	}
	return changed, nil
}
