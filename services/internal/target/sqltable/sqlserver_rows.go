package sqltable

import (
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
