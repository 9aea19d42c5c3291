package publication

import (
	"fmt"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
)

// A pipeline's entities share its own publication. Adding or dropping a table leaves the publication's row in the catalog alone, and so
// is no gap for the other tables.

// IsWhole is an SQL condition for a publication that exists, and sends all changes of its tables.
func IsWhole(pubName string) string {
	return "EXISTS (SELECT FROM pg_publication p WHERE pubname = " + query.Postgres.Literal(pubName) +
		" AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot AND coalesce(to_jsonb(p) ->> 'pubgencols', 's') = 's')"
}

// CreateEmpty makes a publication without tables. It replaces one that somebody has narrowed, which has had a gap for all of its tables.
func CreateEmpty(s connection.Server, pubName string) string {
	create := "CREATE PUBLICATION " + pubName
	if s.Version >= 180000 {
		create += " WITH " + sendGenerated
	}
	return Unless("SELECT WHERE "+IsWhole(pubName), DropStatement(pubName), create+";")
}

// LacksTable is a query that gives a row unless a publication has a table.
func LacksTable(pubName string, oid uint32) string {
	return fmt.Sprintf("SELECT WHERE NOT EXISTS (SELECT FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid "+
		"WHERE pubname = %s AND prrelid = %d)", query.Postgres.Literal(pubName), oid)
}

// AddTables adds tables that are not in a publication.
func AddTables(pubName string, tables ...model.TableName) string {
	return alterTables(pubName, "ADD", tables)
}

// DropTables drops tables that are in a publication.
func DropTables(pubName string, tables ...model.TableName) string {
	return alterTables(pubName, "DROP", tables)
}

func alterTables(pubName, verb string, tables []model.TableName) string {
	listed := make([]string, len(tables))
	for i, table := range tables {
		listed[i] = "ONLY " + query.Postgres.QuoteTable(table)
	}
	return fmt.Sprintf("ALTER PUBLICATION %s %s TABLE %s;", pubName, verb, strings.Join(listed, ", "))
}

// SkipGuard keeps the guard from running for the rest of a transaction. The guard looks at every published table, so publishing a
// thousand one by one would otherwise cost a million looks.
const SkipGuard = "SET LOCAL rootstream.mending = 'on';"

// inDoubtSQL finds one of some tables that may lack a usable replica identity, or whose identity is not simple to judge.
const inDoubtSQL = `SELECT FROM pg_class c WHERE oid IN (%s) AND (relkind <> 'r'
  OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '')
  OR relreplident <> 'f' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate
    AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident)))`

// GuardIfInDoubt makes up for SkipGuard once tables have been published, and so are locked. It runs the guard unless each of them
// plainly has a replica identity.
func GuardIfInDoubt(oids []uint32) string {
	listed := strings.Join(lists.Map(oids, func(oid uint32) string { return fmt.Sprint(oid) }), ", ")
	inDoubt := HasGuardTrigger + " AND EXISTS (" + fmt.Sprintf(inDoubtSQL, listed) + ")"
	return Unless("SELECT WHERE NOT ("+inDoubt+")", "SET LOCAL rootstream.mending = '';", "PERFORM "+Guard+".mend();")
}

// KeepsStaleTables reports whether the server's decoding can go on leaving out a table after it has been added to a publication. That
// happens if a transaction that wrote to the table was open meanwhile. The minor releases of May 2025 have fixed it.
func KeepsStaleTables(s connection.Server) bool {
	fixedIn := map[int]int{13: 21, 14: 18, 15: 13, 16: 9, 17: 5}
	return s.Version%10000 < fixedIn[s.Version/10000]
}

// ForgetTables returns statements that change nothing, and make decoding look up again which tables are published.
func ForgetTables(pubName string) []string {
	scratch := pubName + "_x"
	return []string{"CREATE PUBLICATION " + scratch + ";", "DROP PUBLICATION " + scratch + ";"}
}
