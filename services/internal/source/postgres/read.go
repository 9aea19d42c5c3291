package postgres

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
)

type transaction struct {
	conn       *sql.Conn
	types      *typeCache
	repeatable bool
}

// Begin implements sqlread.Database.
func (d *database) Begin(ctx context.Context, consistency model.ReadConsistency) (sqlread.Tx, error) {
	conn, err := d.pool.Conn(ctx)
	if err != nil {
		return nil, classify(err)
	}
	t := &transaction{conn: conn, types: &d.types, repeatable: consistency != model.ReadCommitted}
	begin := "BEGIN READ ONLY, ISOLATION LEVEL READ COMMITTED"
	if t.repeatable {
		begin = "BEGIN READ ONLY, ISOLATION LEVEL REPEATABLE READ"
	}
	if err := t.exec(ctx, begin); err != nil {
		t.End()
		return nil, classify(err)
	}
	return t, nil
}

func (t *transaction) exec(ctx context.Context, statement string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return raw(t.conn, func(conn *pgx.Conn) error { return conn.PgConn().Exec(ctx, statement).Close() })
}

// End implements sqlread.Tx. The pool discards a connection that could not roll back.
func (t *transaction) End() {
	_ = t.exec(context.Background(), "ROLLBACK")
	_ = t.conn.Close()
}

// Query implements sqlread.Tx.
func (t *transaction) Query(ctx context.Context, s *sqlread.Statement, row func([][]byte) error) error {
	for _, column := range s.Columns {
		if family := column.Type.Family; !s.Numbered && (family == model.Array || family == model.JSON) {
			return model.UnsupportedByConnector.Issue("key column %q is of type %s", column.Name, column.Type.Name).
				WithHint("Choose a key whose values are neither arrays nor JSON.").Fatal()
		}
	}
	return classifyRead(raw(t.conn, func(conn *pgx.Conn) error {
		parameters, err := bind(ctx, conn.PgConn(), s.Args)
		if err != nil {
			return err
		}
		err = t.types.fetch(ctx, conn, s, parameters, row)
		if err != nil || !t.repeatable {
			return err
		}
		return checkNotRewritten(ctx, conn)
	}))
}

func bind(ctx context.Context, conn *pgconn.PgConn, args sqlread.Args) ([][]byte, error) {
	parameters := make([][]byte, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case string:
			parameters[i] = []byte(arg)
		case *keyArray:
			if err := arg.vet(ctx, conn); err != nil {
				return nil, err
			}
			parameters[i] = arg.literal()
		}
	}
	return parameters, nil
}

// fetch runs a statement, unprepared so that it is planned for these very keys,
// and turns the server's text into JSON without a copy in between.
func (c *typeCache) fetch(ctx context.Context, conn *pgx.Conn, s *sqlread.Statement, parameters [][]byte, row func([][]byte) error) error {
	for fresh := false; ; fresh = true {
		result := conn.PgConn().ExecParams(ctx, s.SQL, parameters, nil, nil, nil)
		ids := typeIDs(result.FieldDescriptions())
		types, mismatch := c.expect(ids, s)
		if mismatch == nil {
			return deliver(result, types, row)
		}
		if _, err := result.Close(); err != nil {
			return err
		}
		if fresh {
			return mismatch
		}
		// It may be the cache that is behind.
		if _, err := c.load(ctx, conn, ids); err != nil {
			return err
		}
	}
}

func typeIDs(fields []pgconn.FieldDescription) []typeID {
	ids := make([]typeID, len(fields))
	for i, field := range fields {
		ids[i] = typeID{field.DataTypeOID, field.TypeModifier}
	}
	return ids
}

var ordinalType = &dataType{Type: model.Type{Family: model.Integer}}

// expect gives the types of a result, if they are known and the planned ones.
func (c *typeCache) expect(ids []typeID, s *sqlread.Statement) ([]*dataType, error) {
	var types []*dataType
	if s.Numbered {
		types = append(types, ordinalType)
	}
	if len(ids) != len(types)+len(s.Columns) {
		return nil, errors.New("the result has another number of columns than its statement")
	}
	for _, planned := range s.Columns {
		t := c.get(ids[len(types)])
		if t == nil || t.Name != planned.Type.Name {
			return nil, sqlread.ShapeChanged(planned)
		}
		types = append(types, t)
	}
	return types, nil
}

func deliver(result *pgconn.ResultReader, types []*dataType, row func([][]byte) error) (err error) {
	values := make([][]byte, len(types))
	for err == nil && result.NextRow() {
		for i, text := range result.Values() {
			values[i] = types[i].appendJSON(values[i][:0], text)
		}
		err = row(values)
	}
	if _, closed := result.Close(); err == nil {
		return closed
	}
	return err
}

// checkNotRewritten guards against the one way in which a snapshot lies. A table
// that ALTER TABLE or TRUNCATE has rewritten since it was taken reads as empty,
// which would delete documents. The catalog as the snapshot sees it then names
// another file than the current one.
func checkNotRewritten(ctx context.Context, conn *pgx.Conn) error {
	var rewritten bool
	err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_class WHERE CASE
		WHEN xmax = '0' OR relkind NOT IN ('r', 'm') OR relfilenode IN (0, pg_relation_filenode(oid)) THEN false
		ELSE oid IN (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid()) END)`).Scan(&rewritten)
	if rewritten {
		return model.SourceShapeChanged.Issue("a table was rewritten while it was being read").
			WithHint("Nothing needs doing: it is read again.").Transient()
	}
	return err
}
