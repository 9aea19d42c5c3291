package sqlserver

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/query"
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
