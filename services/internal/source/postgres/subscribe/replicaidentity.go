package subscribe

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

// Setting a replica identity takes an exclusive lock, and the application's statements queue behind a request for one. So each leaf is
// altered in a transaction of its own, which waits only for a moment. It is not tried again until the transactions that were in its way
// have ended, and a pause has passed.
const (
	// identityLockTimeout is well below the default deadlock_timeout, so that the application is never a deadlock's victim.
	identityLockTimeout = "250ms"
	firstPause          = time.Second
	longestPause        = 30 * time.Second
)

// identityAttempts is shared by a pipeline's entities, so that the application waits for one of them at a time.
type identityAttempts struct {
	// mu is held during an attempt.
	mu sync.Mutex
	// failed holds the last attempt on each leaf whose identity could not be set, by OID.
	failed map[uint32]failedAttempt
}

type failedAttempt struct {
	issue model.Issue
	at    time.Time
	pause time.Duration
	// holders are the transactions that had a lock on the leaf.
	holders []lockHolder
}

type lockHolder struct {
	Transaction string
	// Process is the backend's pid, or says that the transaction is a prepared one.
	Process string
}

// LogOldValues implements source.OldValueLogger.
func (sub *Subscriber) LogOldValues(ctx context.Context, tables []query.Tracked) error {
	s, relations, err := sub.catalog.Inspect(ctx, catalog.TableNames(source.Subscription{Tables: tables}))
	if err != nil {
		return err
	}
	var changes []catalog.IdentityChange
	for i, r := range relations {
		changes = append(changes, sub.identityChanges(s, r, &tables[i])...)
	}
	return sub.setIdentities(ctx, changes)
}

// KeepIdentities gives the tables of an open log the replica identities that they lack, as new partitions do. It reports whether any
// was lacking. A failure is no error, since the log goes on without the identity, and Health reports it.
//
// A known leaf that has lost its identity altogether is left to WithdrawTable.
func (sub *Subscriber) KeepIdentities(
	ctx context.Context, s connection.Server, relations []*catalog.Relation, subscription source.Subscription, at position.Position,
) (lacking bool) {
	lost := func(c catalog.IdentityChange) bool { return !c.Leaf.HasIdentity() && at.KnowsLeaf(c.Leaf.OID) }
	var changes []catalog.IdentityChange
	for i, r := range relations {
		if table := &subscription.Tables[i]; slices.Contains(subscription.OldValues, table.Name) {
			changes = append(changes, slices.DeleteFunc(sub.identityChanges(s, r, table), lost)...)
		}
	}
	_ = sub.setIdentities(ctx, changes)
	return len(changes) > 0
}

// identityChanges returns the changes that a table needs, if Rootstream may make them. The relation may be nil.
func (sub *Subscriber) identityChanges(s connection.Server, r *catalog.Relation, table *query.Tracked) []catalog.IdentityChange {
	if r == nil || !sub.catalog.MaySetIdentity(s, r) {
		return nil
	}
	if sub.catalog.KeepsFull(s, r) {
		return r.FullIdentityChanges()
	}
	return oldValueChanges(r, table)
}

// oldValueChanges returns the changes after which a table logs the old values of its links.
func oldValueChanges(r *catalog.Relation, table *query.Tracked) []catalog.IdentityChange {
	columns := lists.Map(table.Carry, func(c model.Column) string { return c.Name })
	// No identity can hold a column that has been dropped or renamed.
	columns = slices.DeleteFunc(columns, func(name string) bool {
		return !slices.ContainsFunc(r.Columns, func(a catalog.Attribute) bool { return a.Name == name })
	})
	return r.IdentityChanges(columns)
}

// setIdentities makes the changes that can be made now, and returns a transient error if some remain.
func (sub *Subscriber) setIdentities(ctx context.Context, changes []catalog.IdentityChange) (remaining error) {
	if len(changes) == 0 {
		return nil
	}
	attempts := &sub.attempts
	attempts.mu.Lock()
	defer attempts.mu.Unlock()
	if attempts.failed == nil {
		attempts.failed = map[uint32]failedAttempt{}
	}
	for _, change := range changes {
		last, failed := attempts.failed[change.Leaf.OID]
		if failed && !sub.worthRepeating(ctx, change.Leaf, last) {
			remaining = last.issue.AsError().Transient()
			continue
		}
		attempt := sub.setIdentity(ctx, change)
		if attempt == nil {
			delete(attempts.failed, change.Leaf.OID)
			continue
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		attempt.at = time.Now()
		attempt.pause = min(max(2*last.pause, firstPause), longestPause)
		// Forget the leaves that were dropped, or that somebody else has altered.
		maps.DeleteFunc(attempts.failed, func(_ uint32, old failedAttempt) bool { return time.Since(old.at) > 24*time.Hour })
		attempts.failed[change.Leaf.OID] = *attempt
		// Leave the other leaves for later, or a statement that reads them all could wait for each in turn.
		return attempt.issue.AsError().Transient()
	}
	return remaining
}

func (sub *Subscriber) worthRepeating(ctx context.Context, leaf catalog.Leaf, last failedAttempt) bool {
	if time.Since(last.at) < last.pause {
		return false
	}
	holders, err := sub.lockHolders(ctx, leaf)
	return err == nil && !slices.ContainsFunc(holders, func(h lockHolder) bool { return slices.Contains(last.holders, h) })
}

// setIdentity makes one attempt, and returns nil if it succeeds.
func (sub *Subscriber) setIdentity(ctx context.Context, change catalog.IdentityChange) *failedAttempt {
	var refusal error
	err := sub.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		// The statements go in one message, so that the lock is never held while the server waits for this process.
		const settings = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = local; " +
			"SET LOCAL lock_timeout = '" + identityLockTimeout + "'; "
		refusal = conn.PgConn().Exec(ctx, settings+widenOnly(change)).Close()
		return refusal
	})
	if err == nil {
		return nil
	}
	const unset = "the replica identity of %s is not set yet, because %s"
	if connection.SQLState(refusal) != connection.LockNotAvailable {
		issue := model.ReplicaIdentityPending.Issue(unset, change.Leaf.Name, "of this: "+model.IssueOf(err, model.SourceUnavailable).Message)
		return &failedAttempt{issue: issue.WithHint("Rootstream keeps trying. %s", connection.RunHint(change.Statement()))}
	}
	holders, _ := sub.lockHolders(ctx, change.Leaf) // Without them, only the pause delays the next attempt.
	reason := "it is in use"
	if len(holders) > 0 {
		processes := lists.Map(holders[:min(len(holders), 5)], func(h lockHolder) string { return h.Process })
		reason += " by " + strings.Join(processes, ", ")
	}
	return &failedAttempt{issue: model.ReplicaIdentityPending.Issue(unset, change.Leaf.Name, reason), holders: holders}
}

// widenOnly returns a statement that makes a change, unless somebody has set an identity meanwhile that the change could narrow.
func widenOnly(change catalog.IdentityChange) string {
	leaf := fmt.Sprintf("SELECT FROM pg_catalog.pg_class WHERE oid = %d", change.Leaf.OID)
	if change.ToFull() {
		return publication.Unless(leaf+" AND relreplident = 'f'", change.Statement())
	}
	altered := leaf + " AND relreplident <> 'd'"
	lock := "LOCK TABLE ONLY " + query.Postgres.QuoteTable(change.Leaf.Name) + " IN ACCESS EXCLUSIVE MODE;"
	return publication.Unless(altered, lock, publication.Unless(altered, change.Statement()))
}

const lockHoldersSQL = `SELECT DISTINCT virtualtransaction, coalesce('process ' || pid, 'a prepared transaction') FROM pg_locks
WHERE granted AND locktype = 'relation' AND relation = $1 AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND mode <> 'SIReadLock'
ORDER BY 2`

func (sub *Subscriber) lockHolders(ctx context.Context, leaf catalog.Leaf) (holders []lockHolder, err error) {
	err = sub.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, lockHoldersSQL, leaf.OID)
		holders, err = pgx.CollectRows(rows, pgx.RowToStructByPos[lockHolder])
		return err
	})
	return holders, err
}

// pendingIdentity returns a warning if a table lacks an identity that Rootstream has failed to set, or if nothing keeps its
// writes working should it lose its identity.
func (sub *Subscriber) pendingIdentity(s connection.Server, r *catalog.Relation, table *query.Tracked) []model.Issue {
	for _, change := range sub.identityChanges(s, r, table) {
		sub.attempts.mu.Lock()
		last, failed := sub.attempts.failed[change.Leaf.OID]
		sub.attempts.mu.Unlock()
		if failed {
			if len(oldValueChanges(r, table)) > 0 {
				last.issue.Message += "; until it is, its updates and deletes cause sweeps"
			}
			return []model.Issue{last.issue}
		}
	}
	if issue := sub.catalog.Unguarded(s, r); issue != nil && !sub.catalog.KeepsFull(s, r) && r.BlocksWrites() == "" {
		return []model.Issue{*issue}
	}
	return nil
}

// leftoverIdentities lists the replica identities that Rootstream has set since the baselines.
func (sub *Subscriber) leftoverIdentities(ctx context.Context, baselines []model.Baseline) (leftovers []source.Leftover, err error) {
	if len(baselines) == 0 {
		return nil, nil
	}
	_, relations, err := sub.catalog.Inspect(ctx, lists.Map(baselines, func(b model.Baseline) model.TableName { return b.Table }))
	if err != nil {
		return nil, err
	}
	for i, r := range relations {
		if r == nil {
			continue
		}
		undo, err := r.IdentityUndo(baselines[i])
		if err != nil {
			return nil, err
		}
		what := "the replica identity of " + r.Name.String()
		if r.IsPartitioned() {
			what = fmt.Sprintf("the replica identity of %d of the partitions of %s", len(undo), r.Name)
		}
		if len(undo) > 0 {
			leftovers = append(leftovers, source.Leftover{What: what, SQL: lists.Map(undo, catalog.IdentityChange.Statement)})
		}
	}
	return leftovers, nil
}
