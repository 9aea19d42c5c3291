package query

import "github.com/rootstream/rootstream/services/internal/model"

// A Dialect is a database's flavour of SQL.
type Dialect string

// The dialects.
const (
	TSQL     Dialect = "tsql"
	Postgres Dialect = "postgres"
	SQLite   Dialect = "sqlite"
)

// DialectOf is the dialect that a source speaks.
func DialectOf(source model.SourceType) Dialect {
	switch source {
	case model.SourcePostgres:
		return Postgres
	case model.SourceSQLite:
		return SQLite
	}
	return TSQL
}
