// Package publication names publications and slots, and writes the statements that make and alter publications. It runs none.
package publication

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
)

var quote = query.Postgres.Quote

// A table is read through one of two kinds of publication. With consent a pipeline makes its own, which needs the rights of the
// tables' owner. Otherwise a DBA makes one for each table, and the login needs only to read and to replicate.
//
// Neither kind publishes through a partition's root: that would hide the
// TRUNCATE of a partition, and mislabel old rows where identities differ.

// Prefix begins the names of both kinds.
const Prefix = "rootstream_"

var notPlain = regexp.MustCompile(`[^a-z0-9]`)

// OwnName names the slot and the own publication of a pipeline's reader. The first release gave each entity those, under the
// entity's id. Replication commands take the name unquoted.
func OwnName(id string) string {
	if len(id) > 50 || notPlain.MatchString(id) {
		return fmt.Sprintf("%s%.16x", Prefix, sha256.Sum256([]byte(id)))
	}
	return Prefix + id
}

// TableName names the publication that a DBA makes for a table.
func TableName(table model.TableName) string {
	readable := notPlain.ReplaceAllString(strings.ToLower(table.Name), "_")
	return fmt.Sprintf("%s%.40s_%.4x", Prefix, readable, sha256.Sum256([]byte(query.Postgres.QuoteTable(table))))
}

// sendGenerated is a publication option of PostgreSQL 18 and later. Without it, publishing a table whose
// replica identity includes a generated column makes the table's writes fail.
const sendGenerated = "(publish_generated_columns = stored)"

// SendGeneratedStatement makes a publication send stored generated columns.
func SendGeneratedStatement(pubName string) string {
	return "ALTER PUBLICATION " + quote(pubName) + " SET " + sendGenerated + ";"
}

// CreateStatements returns the statements that drop a publication, if it exists, and create it again.
func CreateStatements(s connection.Server, pubName string, tables []model.TableName) []string {
	listed := make([]string, len(tables))
	for i, table := range tables {
		listed[i] = "ONLY " + query.Postgres.QuoteTable(table)
	}
	create := "CREATE PUBLICATION " + pubName + " FOR TABLE " + strings.Join(listed, ", ")
	if s.Version >= 180000 {
		create += " WITH " + sendGenerated
	}
	return []string{DropStatement(pubName), create + ";"}
}

// DropStatement drops a publication, if it is there.
func DropStatement(pubName string) string {
	return "DROP PUBLICATION IF EXISTS " + pubName + ";"
}
