package analyze_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

func TestAnIndexIsAdvisedOnlyWithAMethodThatTakesTheType(t *testing.T) {
	db := musicStore(query.Postgres)
	visit, rule := db.add("Visit", "*Id Seen@ Ip"), db.add("Rule", "*Id During Net")
	visit.Columns[2].Type = model.Type{Name: "inet", Family: model.Other}
	rule.Columns[1].Type = model.Type{Name: "tsrange", Family: model.Other}
	rule.Columns[2].Type = model.Type{Name: "cidr", Family: model.Other}
	for condition, want := range map[string][]string{
		"r.during @> v.seen": {"USING gist (during)"},
		"v.ip << r.net":      {"USING spgist (ip)", "USING spgist (net)"},
	} {
		issues := fmt.Sprint(db.analyze(t, entity("id", "SELECT v.id, r.id AS rule FROM visit v JOIN rule r ON "+condition)).Issues)
		for _, index := range want {
			if !strings.Contains(issues, index) || strings.Count(issues, "USING") != len(want) {
				t.Errorf("%s: want only %q among %s", condition, want, issues)
			}
		}
	}
}
