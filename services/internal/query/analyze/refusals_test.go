package analyze_test

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/query"
)

func TestWhatOnlyLooksDeterministicIsRefused(t *testing.T) {
	for _, c := range []struct {
		dialect               query.Dialect
		statement, view, want string
	}{
		{query.Postgres, invoices + "WHERE i.InvoiceDate < '12:00 tomorrow'", "", "the current time or day"},
		{query.TSQL, "SELECT InvoiceId FROM v", "SELECT InvoiceId FROM Invoice WHERE BillingCity = NULL", "ANSI_NULLS"},
		{query.TSQL, "SELECT InvoiceId FROM v", "SELECT InvoiceId FROM Invoice WHERE BillingCity IS NULL", ""},
		{query.Postgres, "SELECT InvoiceId FROM v", "", "materialized"},
	} {
		db := musicStore(c.dialect)
		view := db.add("v", "+InvoiceId")
		view.View, view.Deterministic, view.Definition = true, true, c.view
		issues := db.analyze(t, entity("InvoiceId", c.statement)).Issues
		if refused := len(issues) > 0; refused != (c.want != "") || refused && !strings.Contains(issues[0].Message, c.want) {
			t.Errorf("%s %s\nwant %q, got %+v", c.statement, c.view, c.want, issues)
		}
	}
}
