package sqlserver

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

func TestAHiddenDefinitionHasACureUnlessItIsEncrypted(t *testing.T) {
	const plain = "CREATE VIEW plain AS SELECT id FROM t"
	f := onStandIn(t, byCDC, "CREATE TABLE t (id int PRIMARY KEY)", plain, "CREATE VIEW secret WITH ENCRYPTION AS SELECT id FROM t")
	reader := f.asReader()
	f.Exec("GRANT SELECT ON plain TO reader", "GRANT SELECT ON secret TO reader")
	hidden := reader.Table("plain")
	f.Equal("a hidden definition", hidden.Definition, "")
	f.Exec(hidden.DefinitionCure)
	f.Equal("the definition after "+hidden.DefinitionCure, reader.Table("plain").Definition, plain)
	secret := reader.Table("secret")
	f.Equal("an encrypted view", []string{secret.Definition, secret.DefinitionCure}, []string{"", ""})
}

func TestIndexedExpressionsAndFunctionsThatReadTables(t *testing.T) {
	f := onStandIn(t, byCDC, "CREATE TABLE t (id int PRIMARY KEY, mail varchar(40), folded AS lower(mail), size AS len(mail))",
		"CREATE INDEX by_mail ON t (folded, size)",
		"CREATE FUNCTION peek (@n int) RETURNS int WITH SCHEMABINDING AS BEGIN RETURN (SELECT max(id) FROM dbo.t) END")
	expressions := f.Table("t").IndexedExpressions
	if len(expressions) != 1 || !strings.Contains(expressions[0], "lower(") {
		t.Errorf("expressions: %q", expressions)
	}
	peek := query.Name{Schema: "dbo", Name: "peek"}
	catalog, err := f.Source.Lookup(t.Context(), nil, []query.Name{peek})
	f.Must(err)
	f.Equal("a function that reads a table", catalog.Functions[peek], query.Function{Deterministic: true})
}

func TestOneScriptGrantsWhatAnUnseenViewReads(t *testing.T) {
	forBoth(t, func(t *testing.T, kind model.SourceType) {
		f := onAnyServer(t, kind, `CREATE TABLE t (id int PRIMARY KEY, [a"\b] int, secret int)`, "CREATE TABLE other (id int PRIMARY KEY)",
			`CREATE VIEW below AS SELECT id, [a"\b] AS n FROM t`, "CREATE VIEW above AS SELECT id, n FROM below")
		reader := f.asReader()
		above := []model.TableName{f.Name("above")}
		grants, err := reader.Source.Grants(t.Context(), source.Needs{Read: above, Tracked: above})
		f.Must(err)
		f.Exec(grants...)
		f.Exec(grants...)
		f.Equal("the view below is seen", reader.Table("below").Definition != "", true)
		f.Equal("its table is captured", reader.Table("t").Capture.Enabled, true)
		f.Equal("another table is captured", f.Table("other").Capture.Enabled, false)
		for statement, allowed := range map[string]bool{
			"SELECT id, n FROM above": true, `SELECT id, [a"\b] FROM t`: true, "SELECT id, secret FROM t": false, "SELECT id FROM other": false,
		} {
			_, err := reader.TryRows(f.Level(statement, "id"), "[1]")
			f.Equal(statement, err == nil, allowed)
		}
	})
}
