package read

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"sync"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
)

// Some tables cannot be read in a transaction. Under SNAPSHOT the server refuses memory-optimized tables, and databases that
// do not allow that level. Under READ COMMITTED it refuses memory-optimized tables too, although a statement outside a
// transaction may read them. Views and functions hide what a statement reads, so the only way to find out is to be refused.
// The rest of such a read runs under READ COMMITTED, with no transaction.

// The errors by which the server refuses a statement in its transaction.
const (
	databaseWithoutSnapshot  = 3952
	memoryAndOtherDatabase   = 41317
	memoryUnderSnapshot      = 41332
	memoryAndVersionedDisk   = 41359
	memoryUnderReadCommitted = 41368
)

var isolationRefused = []int32{
	databaseWithoutSnapshot, memoryAndOtherDatabase, memoryUnderSnapshot, memoryAndVersionedDisk, memoryUnderReadCommitted,
}

const (
	// refusalAge is for how long a statement that was refused is not tried in a transaction again.
	refusalAge = time.Minute
	// trialTimeout bounds TryRead. A refusal comes as soon as the statement opens its tables.
	trialTimeout = 2 * time.Second
)

// refusals remembers the statements that the server has recently refused to run in a transaction.
type refusals struct {
	mu    sync.Mutex
	noted map[string]time.Time
}

func (r *refusals) add(statement string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.noted == nil {
		r.noted = map[string]time.Time{}
	}
	maps.DeleteFunc(r.noted, func(_ string, at time.Time) bool { return time.Since(at) >= refusalAge })
	r.noted[statement] = time.Now()
}

func (r *refusals) has(statement string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	at, noted := r.noted[statement]
	return noted && time.Since(at) < refusalAge
}

func (t *transaction) mayDropTransaction() bool {
	return t.tx != nil && t.options.Consistency != model.RequireSnapshot
}

// dropTransaction ends the transaction, and goes on without one. It takes a connection
// anew, since the server's refusal may have left the driver's state in doubt.
func (t *transaction) dropTransaction(ctx context.Context) error {
	t.End()
	conn, err := t.owner.db.Conn(ctx)
	if err != nil {
		return connection.Classify(ctx, err)
	}
	t.conn = conn
	t.tx = nil
	return nil
}

// refusalOf gives the server's refusal of a statement for its isolation level. Its text holds only names.
func refusalOf(err error) (mssql.Error, bool) {
	e, ok := errors.AsType[mssql.Error](err)
	if !ok {
		return e, false
	}
	return connection.FindMessage(e, isolationRefused)
}

// unreadable returns the issue for an isolation refusal, once there is nothing left to try. For any other error it returns nil.
func unreadable(err error) *model.Issue {
	m, ok := refusalOf(err)
	if !ok {
		return nil
	}
	issue := model.SQLError.Issue("%s (error %d)", m.Message, m.Number)
	switch m.Number {
	case databaseWithoutSnapshot:
		return new(issue.WithHint("Run ALTER DATABASE ... SET ALLOW_SNAPSHOT_ISOLATION ON for that database, or choose another readConsistency."))
	case memoryUnderSnapshot:
		return new(issue.WithHint("Choose another readConsistency than REQUIRE_SNAPSHOT."))
	case memoryAndOtherDatabase:
		return new(issue.WithHint("Read the memory-optimized table and the other database in different levels."))
	}
	return new(issue.WithHint("Run ALTER DATABASE ... SET MEMORY_OPTIMIZED_ELEVATE_TO_SNAPSHOT = ON " +
		"for the database of the memory-optimized table."))
}

// TryRead implements source.Reader. It reports only isolation problems, and leaves other errors for the entity's own reads to report.
func (r *Reader) TryRead(ctx context.Context, o source.ReadOptions, statement string) (*model.Issue, error) {
	bounded, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	t, err := r.transactions.begin(bounded, o)
	if err != nil {
		return nil, ctx.Err()
	}
	defer t.End()
	with, statement := splitWith(statement)
	try := func() error {
		// Every column is selected, or the server could leave out a table that is only joined for its columns.
		return t.Run(bounded, with+"SELECT TOP (1) q.* FROM (\n"+statement+"\n) AS q", nil, func(rows *sql.Rows) error {
			rows.Next()
			return nil
		})
	}
	err = try()
	refusal, refused := refusalOf(err)
	if !refused || !t.mayDropTransaction() {
		return unreadable(err), ctx.Err()
	}
	if err = t.dropTransaction(bounded); err == nil {
		err = try()
	}
	if issue := unreadable(err); issue != nil || t.level != sql.LevelSnapshot {
		return issue, ctx.Err()
	}
	warning := model.SnapshotIsolationUnavailable.Issue("documents are read under READ COMMITTED, because SQL Server says: %s",
		refusal.Message)
	if refusal.Number != databaseWithoutSnapshot {
		warning = warning.WithHint("Nothing needs doing, unless the levels of a document have to come from one state of the database.")
	}
	return &warning, ctx.Err()
}
