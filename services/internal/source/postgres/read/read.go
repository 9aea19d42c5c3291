// Package read reads rows and keys from PostgreSQL.
package read

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/datatype"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
)

// A Reader is the source.Reader of PostgreSQL.
type Reader struct {
	*sqlread.Reader
	pool           *connection.Pool
	types          *datatype.Cache
	unreadableText unreadableText
}

// New makes a reader that uses the pool's connections.
func New(pool *connection.Pool, types *datatype.Cache) *Reader {
	r := &Reader{pool: pool, types: types}
	r.Reader = sqlread.New(Dialect{Dialect: query.Postgres}, r)
	return r
}

// A transaction needs no round trip of its own to begin or end. BEGIN is sent with its first statement, and ROLLBACK with its check.
type transaction struct {
	conn       *sql.Conn
	types      *datatype.Cache
	repeatable bool
	// filtered is set if row-level security may hide rows.
	filtered bool
	// locale is source.ReadOptions.Settings.
	locale string
}

// Begin implements sqlread.Database.
func (r *Reader) Begin(ctx context.Context, o source.ReadOptions) (sqlread.Tx, error) {
	conn, err := r.pool.DB.Conn(ctx)
	if err != nil {
		return nil, connection.Classify(err)
	}
	repeatable := o.Consistency != model.ReadCommitted
	return &transaction{conn: conn, types: r.types, repeatable: repeatable, filtered: o.AcceptLoginView, locale: o.Settings}, nil
}

// opening gives the statements that begin the transaction, or nothing if it has begun.
func (t *transaction) opening(conn *pgconn.PgConn) string {
	if connection.InTransaction(conn) {
		return ""
	}
	begin := "BEGIN READ ONLY, ISOLATION LEVEL READ COMMITTED"
	if t.repeatable {
		begin = "BEGIN READ ONLY, ISOLATION LEVEL REPEATABLE READ"
	}
	if t.filtered {
		begin += ";" + connection.ApplyPolicies
	}
	if set := connection.UseLocale(conn, t.locale); set != "" {
		begin += ";" + set
	}
	return begin
}

// closingTimeout bounds the statements that end a transaction.
const closingTimeout = 30 * time.Second

// End implements sqlread.Tx. The pool discards a connection that could not roll back.
func (t *transaction) End() {
	_ = connection.Raw(t.conn, func(conn *pgx.Conn) error {
		if !connection.InTransaction(conn.PgConn()) {
			return nil
		}
		ctx, cancel := context.WithTimeout(context.Background(), closingTimeout)
		defer cancel()
		return conn.PgConn().Exec(ctx, "ROLLBACK").Close()
	})
	_ = t.conn.Close()
}

// Check implements sqlread.Checker.
func (t *transaction) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, closingTimeout)
	defer cancel()
	return connection.ClassifyRead(connection.Raw(t.conn, func(conn *pgx.Conn) error {
		if !connection.InTransaction(conn.PgConn()) {
			return nil
		}
		var batch pgx.Batch
		if t.repeatable {
			batch.Queue(rewrittenSQL).QueryRow(refuseRewritten)
		}
		batch.Queue("ROLLBACK")
		return conn.SendBatch(ctx, &batch).Close()
	}))
}

// Query implements sqlread.Tx.
func (t *transaction) Query(ctx context.Context, s *sqlread.Statement, row func([][]byte) error) error {
	for _, column := range s.Columns {
		if family := column.Type.Family; !s.Numbered && !s.Links && (family == model.Array || family == model.JSON) {
			return model.UnsupportedByConnector.Issue("key column %q is of type %s", column.Name, column.Type.Name).
				WithHint("Choose a key whose values are neither arrays nor JSON.").Fatal()
		}
	}
	return connection.ClassifyRead(connection.Raw(t.conn, func(conn *pgx.Conn) error {
		parameters, err := Bind(ctx, conn.PgConn(), t.opening(conn.PgConn()), s.Args)
		if err != nil {
			return err
		}
		err = Fetch(ctx, conn, t.types, t.opening(conn.PgConn()), s, parameters, row)
		err = connection.ExplainRead(conn, err)
		return connection.CuredBy(err, connection.GrantsFor(ctx, conn, s.SQL, err)...)
	}))
}

// Bind gives the parameters of a statement. If the server has to check a key, opening begins the transaction first.
func Bind(ctx context.Context, conn *pgconn.PgConn, opening string, args sqlread.Args) ([][]byte, error) {
	parameters := make([][]byte, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case string:
			parameters[i] = []byte(arg)
		case *keyArray:
			if connection.InTransaction(conn) {
				opening = ""
			}
			if err := arg.validate(ctx, conn, opening); err != nil {
				return nil, err
			}
			parameters[i] = arg.literal()
		}
	}
	return parameters, nil
}

// Fetch runs a statement, after the opening ones if there are any. It is unprepared,
// so that it is planned for these very keys.
func Fetch(
	ctx context.Context, conn *pgx.Conn, cache *datatype.Cache, opening string, s *sqlread.Statement, parameters [][]byte,
	row func([][]byte) error,
) error {
	for fresh := false; ; fresh, opening = true, "" {
		var batch pgconn.Batch
		openers := strings.FieldsFunc(opening, func(r rune) bool { return r == ';' })
		for _, opener := range openers {
			batch.ExecParams(opener, nil, nil, nil, nil)
		}
		batch.ExecParams(s.SQL, parameters, nil, nil, nil)
		results := conn.PgConn().ExecBatch(ctx, &batch)
		for range openers {
			if results.NextResult() {
				_, _ = results.ResultReader().Close() // its error is that of all the results
			}
		}
		if !results.NextResult() {
			return cmp.Or(results.Close(), errors.New("a statement gave no result"))
		}
		result := results.ResultReader()
		ids := datatype.IDs(result.FieldDescriptions())
		types, mismatch := expect(cache, ids, s)
		var err error
		if mismatch == nil {
			err = deliver(result, types, s, row)
		}
		_, unread := result.Close()
		err = cmp.Or(err, unread, results.Close())
		if err != nil || mismatch == nil {
			return err
		}
		if fresh {
			return mismatch
		}
		// The types may differ only because the cache is out of date, so reload them and try once more.
		if _, err := cache.Load(ctx, conn, ids); err != nil {
			return err
		}
	}
}

var ordinalType = &datatype.Codec{Type: model.Type{Family: model.Integer}}

// expect gives the types of a result, if they are known and the planned ones.
func expect(cache *datatype.Cache, ids []datatype.ID, s *sqlread.Statement) ([]*datatype.Codec, error) {
	var types []*datatype.Codec
	if s.Numbered {
		types = append(types, ordinalType)
	}
	if len(ids) != len(types)+len(s.Columns) {
		return nil, errors.New("the result has another number of columns than its statement")
	}
	for _, planned := range s.Columns {
		t := cache.Get(ids[len(types)])
		// A search casts its results, and the server may spell the type of a cast in another way.
		if t == nil || t.Name != planned.Type.Name && !s.Search {
			return nil, sqlread.ShapeChanged(planned)
		}
		types = append(types, t)
	}
	return types, nil
}

// deliver turns the server's text into JSON without a copy in between.
func deliver(result *pgconn.ResultReader, types []*datatype.Codec, s *sqlread.Statement, row func([][]byte) error) (err error) {
	appendValue := (*datatype.Codec).AppendJSON
	if s.Exact {
		appendValue = (*datatype.Codec).AppendExact
	} else if s.Links {
		appendValue = (*datatype.Codec).AppendLink
	}
	values := make([][]byte, len(types))
	for err == nil && result.NextRow() {
		for i, text := range result.Values() {
			values[i] = appendValue(types[i], values[i][:0], text)
		}
		err = row(values)
	}
	return err
}

// rewrittenSQL detects the one case in which a snapshot gives wrong rows. If ALTER TABLE or TRUNCATE rewrites a
// table after the snapshot was taken, the table reads as empty, which would delete documents. The catalog, as the
// snapshot sees it, then names a file other than the table's current one.
const rewrittenSQL = `SELECT EXISTS (SELECT FROM pg_class WHERE CASE
	WHEN xmax = '0' OR relkind NOT IN ('r', 'm') OR relfilenode IN (0, pg_relation_filenode(oid)) THEN false
	ELSE oid IN (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid()) END)`

func refuseRewritten(row pgx.Row) error {
	var rewritten bool
	if err := row.Scan(&rewritten); err != nil || !rewritten {
		return err
	}
	return model.SourceShapeChanged.Issue("a table was rewritten while it was being read").
		WithHint("Nothing needs doing: it is read again.").Transient()
}

// TryRead finds out whether row-level security applies behind a statement's views. It fetches no row to do so.
func (r *Reader) TryRead(ctx context.Context, o source.ReadOptions, statement string) (*model.Issue, error) {
	err := r.pool.WithRows(ctx, o.AcceptLoginView, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.PgConn().ExecParams(ctx, connection.WithoutRows(statement), nil, nil, nil, nil).Close()
		return err
	})
	if model.HasCode(err, model.RowLevelSecurity) {
		return new(model.IssueOf(err, model.RowLevelSecurity).WithHint("%s", connection.FilterHint(r.pool.Config.User))), nil
	}
	return nil, err
}
