package analyze_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// TestRuleCases reads a file with a root level on each line: the outcome, the key and the statement.
func TestRuleCases(t *testing.T) {
	shared := os.Getenv("ROOTSTREAM_TEST_SHARED")
	if shared == "" {
		t.Skip("ROOTSTREAM_TEST_SHARED does not name a folder with cases/rules.tsv")
	}
	file, err := os.ReadFile(filepath.Join(shared, "cases", "rules.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(file)) {
		fields := strings.SplitN(strings.TrimSpace(line), "\t", 3)
		if strings.HasPrefix(line, "#") || len(fields) < 3 {
			continue
		}
		db := musicStore(query.TSQL)
		analysis := db.analyze(t, strictly(entity(fields[1], fields[2])))
		want, mode := model.Code(fields[0]), analysis.Verdict.Mode
		found := slices.ContainsFunc(analysis.Issues, func(i model.Issue) bool { return i.Code == want })
		var ok bool
		switch {
		case want == "CDC":
			ok = mode == model.ModeCDC && len(analysis.Issues) == 0
		case want.About().Group == model.GroupFeasibility:
			ok = mode == model.ModeSnapshotOnly && found
		default:
			ok = mode == model.ModeNotAssessed && db.described == nil && (found || want == "REFUSED")
		}
		if !ok {
			t.Errorf("%s\nwant %s, got %s with %+v", fields[2], want, mode, analysis.Issues)
		}
	}
}
