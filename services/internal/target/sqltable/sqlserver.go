package sqltable

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"strconv"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/tsql"
)

type sqlServer struct{ pool *sql.DB }

func openSQLServer(settings model.Target) (database, error) {
	config, ok := tsql.Config(settings.URL, "rootstream")
	if !ok {
		return nil, model.ConnectionInvalid.Issue("the target's url is not a SQL Server connection string").
			WithHint("Write sqlserver://user:password@host:1433?database=name.").Fatal()
	}
	config.User, config.Password = cmp.Or(settings.Username, config.User), cmp.Or(settings.Password, config.Password)
	pool := sql.OpenDB(mssql.NewConnectorConfig(config))
	pool.SetMaxOpenConns(maxConnections)
	pool.SetMaxIdleConns(maxConnections)
	pool.SetConnMaxIdleTime(maxIdleTime)
	return &sqlServer{pool}, nil
}

func (*sqlServer) poolSize() int { return maxConnections }

func (s *sqlServer) close() error { return s.pool.Close() }

func (s *sqlServer) ping(ctx context.Context) error {
	err := s.read(ctx, "SELECT COUNT(*) FROM OPENJSON(N'[]') AS j", nil, nil)
	if _, ok := refused(err, faultStatement); ok {
		return model.UnsupportedByConnector.Issue("the database has no OPENJSON, by which rows are sent").
			WithHint("Use SQL Server 2016 or later, with a compatibility level of 130 or more.").Fatal()
	}
	return err
}

// readers take the rows of each result by the name of its first column. A
// trigger may add results of its own, and those are passed over.
type readers map[string]func(*sql.Rows) error

func (r readers) drain(rows *sql.Rows, err error) error {
	if err != nil {
		return err
	}
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		names, _ := rows.Columns()
		reader := r[append(names, "")[0]]
		for rows.Next() {
			if reader == nil {
				continue
			}
			if err := reader(rows); err != nil {
				return err
			}
		}
	}
	return rows.Err()
}

func (s *sqlServer) read(ctx context.Context, statement string, args []any, r readers) error {
	bounded, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	return classifySQLServer(ctx, r.drain(s.pool.QueryContext(bounded, statement, args...)))
}

// transact runs work in a transaction. The commit is a round trip of its own,
// so that no earlier failure leaves a doubt.
func (s *sqlServer) transact(ctx, bounded context.Context, commit bool, work func(*sql.Tx) error) error {
	tx, err := s.pool.BeginTx(bounded, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return classifySQLServer(ctx, err)
	}
	if err := work(tx); err != nil || !commit {
		_ = tx.Rollback() // After an error the server has done it already.
		return classifySQLServer(ctx, err)
	}
	return atCommit(classifySQLServer(ctx, tx.Commit()))
}

func (s *sqlServer) execute(ctx context.Context, statements []string) error {
	return s.transact(ctx, ctx, true, func(tx *sql.Tx) error {
		for _, statement := range statements {
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *sqlServer) apply(ctx context.Context, l *layout, deletes, writes []row, trial bool) ([]int, error) {
	statement, args := "SET NOCOUNT ON; SET XACT_ABORT ON;\n", []any{tableParameter(l.table.name)}
	if len(deletes) > 0 {
		statement, args = statement+sqlServerSQL{layout: l}.delete(), append(args, jsonParameter("gone", deletes))
	}
	if len(writes) > 0 {
		spelled, baseTypes := spellVariants(l, writes)
		statement, args = statement+sqlServerSQL{l, baseTypes}.write(), append(args, jsonParameter("rows", spelled))
	}
	// By then the transaction's locks keep a table that it changed as it is.
	statement += sqlServerColumns

	var changed []int
	var now table
	var unfit error
	var index, binding int64
	bounded, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	err := s.transact(ctx, bounded, !trial, func(tx *sql.Tx) error {
		err := readers{
			"rootstream_column": now.scanSQLServerColumn,
			"rootstream_changed": func(rows *sql.Rows) error {
				err := rows.Scan(&index, &binding)
				if changed = append(changed, int(index)); binding >= 0 && unfit == nil {
					unfit = &misfit{int(index), int(binding)}
				}
				return err
			},
		}.drain(tx.QueryContext(bounded, statement, args...))
		if err == nil && now.signature != l.table.signature {
			return errReshaped
		}
		return cmp.Or(err, unfit)
	})
	return changed, err
}

// jsonParameter holds rows for sqlServerSQL.load. It is nvarchar(max) whatever
// its length, so that a statement has one plan.
func jsonParameter(name string, rows []row) sql.NamedArg {
	size := 0
	for _, r := range rows {
		size += len("[10000],")
		for _, value := range r.values {
			size += len(value.String) + len(",null")
		}
	}
	text := append(make([]byte, 0, size), '[')
	for n, r := range rows {
		if n > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(append(text, '['), int64(r.index), 10)
		for _, value := range r.values {
			if text = append(text, ','); value.Valid {
				text = document.AppendString(text, value.String)
			} else {
				text = append(text, document.Null...)
			}
		}
		text = append(text, ']')
	}
	return sql.Named(name, mssql.NVarCharMax(append(text, ']')))
}

func (s *sqlServer) fetch(ctx context.Context, l *layout, keys []row) ([]row, error) {
	return s.rows(ctx, l.bindings, sqlServerSQL{layout: l}.fetch(), []any{jsonParameter("rows", keys)})
}

func (s *sqlServer) page(ctx context.Context, l *layout, from cursor) ([]row, error) {
	var args []any
	for _, value := range from.key {
		args = append(args, mssql.NVarCharMax(value.String))
	}
	return s.rows(ctx, l.key(), sqlServerSQL{layout: l}.page(from), args)
}

// rows runs a statement that gives an index and then the columns of these bindings.
func (s *sqlServer) rows(ctx context.Context, bindings []binding, statement string, args []any) ([]row, error) {
	var found []row
	err := s.read(ctx, statement, args, readers{"rootstream_row": func(rows *sql.Rows) error {
		r := row{values: make([]sql.NullString, len(bindings))}
		into := []any{&r.index}
		for i := range bindings {
			into = append(into, sqlServerCell{&bindings[i].to.columnType, &r.values[i]})
		}
		err := rows.Scan(into...)
		found = append(found, r)
		return err
	}})
	return found, err
}

// A sqlServerCell turns a driver's value into the text that encode would give.
type sqlServerCell struct {
	of   *columnType
	text *sql.NullString
}

func (c sqlServerCell) Scan(value any) error {
	switch v := value.(type) {
	case string:
		if c.of.isVariant() {
			typed, ok := tsql.AppendVariant(nil, v)
			if !ok {
				return errors.New("a sql_variant has a base type that is not known")
			}
			value = typed
		}
	case time.Time:
		value = v.Format(document.TimeLayout(c.of.Family))
	case []byte:
		switch c.of.Family {
		case model.Binary:
			value = hex.EncodeToString(v)
		case model.UUID:
			var id mssql.UniqueIdentifier
			if err := id.Scan(v); err != nil {
				return err
			}
			value = id.String()
		}
	}
	return c.text.Scan(value)
}
