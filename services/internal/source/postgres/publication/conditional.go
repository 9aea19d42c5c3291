package publication

import (
	"fmt"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
)

// A script for a DBA may be run again under running entities. Dropping or
// altering a publication is a gap for them, so each such statement has a condition.

// Unless returns one statement that runs the given statements only if the query found returns no row.
func Unless(found string, statements ...string) string {
	body := fmt.Sprintf("BEGIN\n  IF NOT EXISTS (%s) THEN\n    %s\n  END IF;\nEND", found, strings.Join(statements, "\n    "))
	tag := "$$"
	for n := 1; strings.Contains(body, tag); n++ {
		tag = fmt.Sprintf("$q%d$", n)
	}
	return "DO " + tag + " " + body + " " + tag + ";"
}

// UnlessGuarded returns one statement that runs the given statements only if the database lacks the guard's event trigger.
func UnlessGuarded(statements ...string) string {
	return Unless("SELECT WHERE "+HasGuardTrigger, statements...)
}

// IfGuarded is the opposite of UnlessGuarded.
func IfGuarded(statements ...string) string {
	return Unless("SELECT WHERE NOT "+HasGuardTrigger, statements...)
}

// wholePublicationSQL finds a publication that sends all of a table's changes. relations.sql uses the same condition.
const wholePublicationSQL = `SELECT FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
      WHERE p.pubname = %s AND r.prrelid = %s::regclass
        AND p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND NOT p.pubviaroot
        AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL`

// CreateOnce makes a table's publication, unless that is there and sends all of its changes.
func CreateOnce(s connection.Server, table model.TableName) string {
	name := TableName(table)
	found := fmt.Sprintf(wholePublicationSQL, query.Postgres.Literal(name), query.Postgres.Literal(query.Postgres.QuoteTable(table)))
	return Unless(found, CreateStatements(s, name, []model.TableName{table})...)
}
