package sqlite

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
)

func TestAFileOutsideWALModeIsRefusedWhereAWaitingCommitCannotBeSeen(t *testing.T) {
	for seesWriters, want := range map[bool]model.Severity{true: model.SeverityWarning, false: model.SeverityError} {
		if issue := notInWALMode(seesWriters); issue.Severity != want || !strings.Contains(issue.Hint, "PRAGMA journal_mode=WAL") {
			t.Errorf("seeing writers is %v, and the issue is %+v", seesWriters, issue)
		}
	}
}
