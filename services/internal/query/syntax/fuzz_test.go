package syntax

import (
	"slices"
	"strings"
	"testing"

	"github.com/sqlc-dev/teesql/ast"
	teesql "github.com/sqlc-dev/teesql/parser"

	"github.com/rootstream/rootstream/services/internal/model"
)

// FuzzParse wants of every accepted statement or view that it stays one SELECT inside a derived table, that it has no word of a
// statement that writes, and that a second parser of T-SQL finds nothing else in it.
func FuzzParse(f *testing.F) {
	for _, statements := range accepted {
		for _, statement := range statements {
			f.Add(statement)
		}
	}
	for _, c := range refused {
		f.Add(strings.Replace(c.statement, "‸", "", 1))
	}
	for _, c := range slices.Concat(composed, writing) {
		f.Add(c.statement)
		f.Add("CREATE VIEW v (a) AS " + c.statement)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, d := range dialects {
			Redact(d, text)
			for _, parse := range []func(*Dialect, string) (*Query, []Fault){Parse, ParseStrict, ParseView} {
				query, faults := parse(d, text)
				checkParsed(t, d, text, query, faults)
			}
		}
	})
}

func checkParsed(t *testing.T, d *Dialect, text string, query *Query, faults []Fault) {
	for _, fault := range faults {
		if fault.Start < 0 || fault.Start > len(text) || fault.Removable && fault.End > len(text) {
			t.Fatalf("%+v is outside the text", fault)
		}
	}
	if faults != nil {
		return
	}
	statement := text[query.Start:query.End]
	checkWrapped(t, d, statement)
	checkNoWrite(t, d, statement)
	if d == TSQL {
		checkSecondOpinion(t, statement)
	}
}

// checkNoWrite looks for a CTE that writes by the tokens alone.
func checkNoWrite(t *testing.T, d *Dialect, statement string) {
	var words []string
	s := scanner{d: d, text: statement}
	for token := s.next(); token.kind != end; token = s.next() {
		if token.kind != comment {
			words = append(words, Upper(statement[token.Start:token.End]))
		}
	}
	writes := [][]string{
		{"(", "INSERT", "INTO"}, {"(", "MERGE", "INTO"}, {"AS", "(", "DELETE", "FROM"}, {"MATERIALIZED", "(", "DELETE", "FROM"},
	}
	for i := range words {
		rest := words[i:]
		updates := len(rest) > 4 && slices.Equal(rest[:3], []string{"AS", "(", "UPDATE"}) && rest[4] == "SET"
		if updates || slices.ContainsFunc(writes, func(w []string) bool { return len(rest) >= len(w) && slices.Equal(rest[:len(w)], w) }) {
			t.Fatalf("%q is accepted, and writes", statement)
		}
	}
}

func checkWrapped(t *testing.T, d *Dialect, statement string) {
	const before, after = "SELECT 1 FROM (\n", "\n) q"
	outer, faults := Parse(d, before+statement+after)
	if len(faults) == 1 && faults[0].Issue.Code == model.LimitExceeded {
		return
	}
	if faults != nil || outer.Select == nil {
		t.Fatalf("wrapped, %q has faults: %+v", statement, faults)
	}
	if derived, ok := outer.Select.From.(*Derived); !ok || derived.End != len(before+statement+"\n)") {
		t.Fatalf("%q leaves its parentheses", statement)
	}
}

// checkSecondOpinion lets teesql refuse what it likes, since it refuses valid
// T-SQL too. It is not asked about nested comments, which it misreads.
func checkSecondOpinion(t *testing.T, statement string) {
	s := scanner{d: TSQL, text: statement}
	for token := s.next(); token.kind != end; token = s.next() {
		if token.kind == comment && strings.Count(statement[token.Start:token.End], "/*") > 1 {
			return
		}
	}
	script, err := teesql.Parse(t.Context(), strings.NewReader(statement))
	if err != nil {
		return
	}
	var statements []ast.Statement
	for _, batch := range script.Batches {
		statements = append(statements, batch.Statements...)
	}
	if len(statements) != 1 {
		t.Fatalf("teesql finds %d statements in %q", len(statements), statement)
	}
	if s, ok := statements[0].(*ast.SelectStatement); !ok || s.Into != nil || s.OptimizerHints != nil {
		t.Fatalf("teesql reads %q as a %T that does more than select", statement, statements[0])
	}
}
