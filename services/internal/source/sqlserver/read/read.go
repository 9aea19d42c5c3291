package read

import (
	"cmp"
	"context"
	"database/sql"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/datatype"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/rowsecurity"
	"github.com/rootstream/rootstream/services/internal/tsql"
)

// A Reader is a source.Reader.
type Reader struct {
	*sqlread.Reader
	transactions *transactions
}

// New makes the reader of a database.
func New(db connection.DB, allowed *connection.Shared[connection.Isolation], policies *rowsecurity.Checker) *Reader {
	t := &transactions{db: db, isolation: allowed, policies: policies}
	return &Reader{Reader: sqlread.New(dialect{}, t), transactions: t}
}

// transactions is the sqlread.Database of a Reader. It begins each read at the best isolation level that is allowed.
type transactions struct {
	db        connection.DB
	isolation *connection.Shared[connection.Isolation]
	policies  *rowsecurity.Checker
	refusals  refusals
}

func (r *transactions) Begin(ctx context.Context, o source.ReadOptions) (sqlread.Tx, error) {
	t, err := r.begin(ctx, o)
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (r *transactions) begin(ctx context.Context, o source.ReadOptions) (*transaction, error) {
	consistency := o.Consistency
	level := sql.LevelReadCommitted
	if consistency != model.ReadCommitted {
		allowed, err := r.isolation.Within(ctx, connection.MaxAge)
		if err == nil && !allowed.Snapshot && consistency == model.RequireSnapshot {
			allowed, err = r.isolation.Fresh(ctx)
		}
		switch {
		case err != nil:
			return nil, err
		case allowed.Snapshot:
			level = sql.LevelSnapshot
		case consistency == model.RequireSnapshot:
			return nil, model.SnapshotIsolationUnavailable.Issue(
				"readConsistency is REQUIRE_SNAPSHOT, and the database does not allow snapshot isolation").
				WithHint("Run ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON, or choose another readConsistency.").Fatal()
		}
	}
	var tx *sql.Tx
	conn, err := r.db.Acquire(ctx, func(conn *sql.Conn) (err error) {
		tx, err = conn.BeginTx(ctx, &sql.TxOptions{Isolation: level})
		return err
	})
	if err != nil {
		return nil, connection.Classify(ctx, err)
	}
	return &transaction{owner: r, options: o, level: level, conn: conn, tx: tx}, nil
}

type transaction struct {
	owner   *transactions
	options source.ReadOptions
	// level is the isolation level that it began with.
	level sql.IsolationLevel
	conn  *sql.Conn
	// tx is nil once the statements have to run by themselves.
	tx *sql.Tx
	// levels are the user's statements that it has run.
	levels []string
}

func (t *transaction) Query(ctx context.Context, s *sqlread.Statement, row func([][]byte) error) error {
	name := cmp.Or(s.Level, s.SQL)
	if s.Level != "" {
		t.levels = lists.AppendNew(t.levels, s.Level)
	}
	if t.mayDropTransaction() && t.owner.refusals.has(name) {
		if err := t.dropTransaction(ctx); err != nil {
			return err
		}
	}
	probe, probed := typeProbe(s)
	var given bool
	var refused error
	read := func(rows *sql.Rows) error {
		if err := checkTypes(rows, probed, s.Columns); err != nil {
			return err
		}
		return sqlread.Scan(rows, s, datatype.AppendJSON, func(values [][]byte) error {
			given = true
			refused = row(values)
			return refused
		})
	}
	err := t.Run(ctx, probe+s.SQL, s.Args, read)
	if refused == nil && t.mayDropTransaction() && connection.RefusedWith(err, isolationRefused) {
		if t.owner.refusals.add(name); given {
			return err // The caller has some of the rows, and begins again.
		}
		if err = t.dropTransaction(ctx); err == nil {
			err = t.Run(ctx, probe+s.SQL, s.Args, read)
		}
	}
	if refused != nil {
		return refused
	}
	if issue := unreadable(err); issue != nil {
		return issue.Fatal()
	}
	if s.Search && model.HasCode(err, model.SourceUnavailable) && connection.StatementRefused(err) {
		issue := model.IssueOf(err, model.SourceUnavailable)
		return model.SQLError.Issue("%s", issue.Message).WithHint("%s", issue.Hint).Transient()
	}
	return err
}

// Run runs a batch, and calls read with its results.
func (t *transaction) Run(ctx context.Context, batch string, args []any, read func(*sql.Rows) error) error {
	batch = connection.UseLanguage(t.options.Settings) + batch
	if !t.options.AnyReplica {
		batch = tsql.RequirePrimary + batch
	}
	var rows *sql.Rows
	var err error
	if t.tx != nil {
		rows, err = t.tx.QueryContext(ctx, connection.LowPriority+batch, args...)
	} else {
		rows, err = t.conn.QueryContext(ctx, connection.AsReadCommitted+batch, args...)
	}
	if err == nil {
		defer rows.Close()
		err = cmp.Or(read(rows), rows.Err())
	}
	return t.owner.db.HandleError(ctx, err)
}

// Check implements sqlread.Checker.
func (t *transaction) Check(ctx context.Context) error {
	if t.options.AcceptLoginView {
		return nil
	}
	return t.owner.policies.CheckRead(ctx, t, t.options.Reads, t.levels)
}

func (t *transaction) End() {
	if t.tx != nil {
		_ = t.tx.Rollback()
	}
	_ = t.conn.Close()
}
