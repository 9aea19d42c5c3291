package schema_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestStars(t *testing.T) {
	play(t,
		scenario{"a new column is left out until a statement changes", addUnderStar, on(postgres, cdc, sqlite)},
		scenario{"a dropped column", loseUnderStar(func(l *live) { l.Source.Exec("ALTER TABLE accounts DROP COLUMN note") }), on(postgres, cdc)},
		scenario{"a renamed column", loseUnderStar(func(l *live) { rename(l.Source, "note", "remark") }), on(postgres, changeTracking)},
		scenario{"evolve into documents", evolveStar, on(postgres, cdc, sqlite)},
		scenario{"evolve into rows", evolveStarIntoRows, on(postgres, changeTracking)},
		scenario{"evolve, and a new column that a policy masks", evolveStarUnderPolicy, on(postgres)},
	)
}

const everyColumn = "SELECT a.* FROM accounts a"

// gives demands that the documents are what another statement gives, which the file does not have.
func (l *live) gives(statement string) {
	l.t.Helper()
	saved := l.accounts.Root
	l.reads(statement)
	l.converges()
	l.accounts.Root = saved
}

func addUnderStar(l *live) {
	l.asDocuments(everyColumn)
	l.run()
	l.appliesUnchanged()
	l.Source.Exec("ALTER TABLE accounts ADD tier varchar(9) NOT NULL DEFAULT 'std'", "UPDATE accounts SET name = 'after' WHERE id = -1")
	l.gives("SELECT " + columns + " FROM accounts")
	l.noticed("(row 2: ")
	l.appliesUnchanged()
	if exported := l.Run("export", l.Name); !strings.Contains(exported, everyColumn) || strings.Contains(exported, "stars") {
		l.t.Fatalf("the export: %s", exported)
	}
	l.gives("SELECT " + columns + " FROM accounts")

	l.reads(everyColumn + " -- with tier")
	if planned := l.Run("plan", "-f", l.File()); !strings.Contains(planned, "gains the column tier") {
		l.t.Fatalf("the plan: %s", planned)
	}
	l.Apply()
	l.converges()
	l.appliesUnchanged()
}

func loseUnderStar(lose func(*live)) func(*live) {
	return func(l *live) {
		l.asDocuments(everyColumn)
		l.run()
		lose(l)
		l.stops("SOURCE_COLUMN_MISSING", `"note"`, "Save the entity again")
		l.Apply()
		l.start()
		l.converges()
		l.appliesUnchanged()
	}
}

func evolveStar(l *live) {
	const labelled = ", a.level AS points FROM accounts a"
	l.asDocuments("SELECT a.*" + labelled)
	l.accounts.Settings["schemaChanges"] = "evolve"
	l.run()
	l.Source.Exec("ALTER TABLE accounts ADD tier varchar(9) NOT NULL DEFAULT 'std'")
	l.converges()
	l.appliesUnchanged()
	l.Source.Exec("ALTER TABLE accounts ADD points int", "UPDATE accounts SET tier = 'gold' WHERE id = -1")
	l.gives("SELECT " + columns + ", tier" + labelled)
	l.noticed("(row 1: ", "a field has its name")
	if exported := l.Run("export", l.Name); !strings.Contains(exported, "schemaChanges: evolve") {
		l.t.Fatalf("the export: %s", exported)
	}
}

func evolveStarIntoRows(l *live) {
	l.reads(everyColumn)
	l.accounts.Settings["schemaChanges"] = "evolve"
	l.run()
	l.Source.Exec("ALTER TABLE accounts ADD tier varchar(9) NOT NULL DEFAULT 'std'")
	l.proves(columns + ", tier")
	l.noticed("(row 1: ")
}

func evolveStarUnderPolicy(l *live) {
	l.asDocuments(everyColumn)
	l.accounts.Settings["schemaChanges"] = "evolve"
	l.run()
	policy := fmt.Sprintf(`{"name": %q, "pipeline": %[1]q, "roles": ["Viewer"], `+
		`"maskedColumns": [{"table": "accounts", "column": "*_secret"}]}`, l.Name)
	if code, body := l.Call(http.MethodPost, "/policies", policy); code/100 != 2 {
		l.t.Fatalf("the policy: %d %s", code, body)
	}
	l.Source.Exec("ALTER TABLE accounts ADD card_secret text DEFAULT 'x', ADD tier text DEFAULT 'std'")
	l.gives("SELECT " + columns + ", tier FROM accounts")
	l.appliesUnchanged()
	l.noticed("policy", "(row 1: ")
}
