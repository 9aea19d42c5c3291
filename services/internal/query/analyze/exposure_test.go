package analyze_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/query"
)

// Which names SQL Server takes for one depends on the database's collation.
func TestAColumnThatSQLServerMayReadUnderAnotherSpellingIsExamined(t *testing.T) {
	for statement, examined := range map[string]bool{
		"SELECT d.id, (SELECT MAX(1) FROM Customer WHERE [Email ] > 'b') x FROM (SELECT 1 id, 1 AS [Email ]) d": true,
		"SELECT d.id, (SELECT MAX(1) FROM Customer WHERE Émail > 'b') x FROM (SELECT 1 id, 1 AS Émail) d":       true,
		"SELECT id, (SELECT MAX(1) FROM Customer c WHERE ç.Email > 'b') x FROM (SELECT 1 id, 1 AS Email) ç":     true,
		"SELECT CustomerId id, (SELECT Email FROM (SELECT 1 AS EMAIL) d) x FROM Customer":                       true,
		"SELECT id, (SELECT MAX(1) FROM Customer c WHERE d.Email > 'b') x FROM (SELECT 1 id, 1 AS Email) d":     false,
	} {
		level := musicStore(query.TSQL).analyze(t, entity("id", statement)).Levels[0]
		if got := slices.ContainsFunc(level.Examined, func(c query.ColumnRef) bool { return c.Column == "Email" }); got != examined {
			t.Errorf("%s: Email is examined: %t, want %t", statement, got, examined)
		}
	}
}

func TestACTECannotTakeThePlaceOfATableInSQLServer(t *testing.T) {
	const statement = "WITH [Customer ] AS (SELECT CustomerId, Email AS City FROM dbo.Customer) " +
		"SELECT c.CustomerId, c.City FROM Customer c JOIN [Customer ] d ON d.CustomerId = c.CustomerId"
	root := musicStore(query.TSQL).analyze(t, entity("CustomerId", statement)).Plan.Root
	if strings.Contains(root.With, "[Customer ]") && !strings.Contains(root.SQL, "[dbo].[Customer] c") {
		t.Errorf("the server would read the CTE for the table: %s", root.Statement())
	}
}
