package analyze

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
)

// toldOnce reports whether a capture warning has the same text for many tables, and so is reported once for the entity.
func toldOnce(warning model.Issue) bool {
	return warning.Code == model.CaptureRestrictsSource || warning.Code == model.RestoreNotVisible ||
		warning.Code == model.InstallsEventTrigger
}

// warnOnce reports each warning that toldOnce selects, once for all of the entity's tracked tables.
func (a *analyzer) warnOnce() {
	type shared struct {
		model.Issue
		tables []string
	}
	var all []shared
	for _, t := range a.tables {
		for _, warning := range t.table.Capture.Warnings {
			// A snapshot-only entity is spared the warnings, but not the errors, which are reasons for the verdict.
			if !toldOnce(warning) || !t.tracked || a.entity.SnapshotOnly && warning.Severity == model.SeverityWarning {
				continue
			}
			i := slices.IndexFunc(all, func(s shared) bool { return s.Message == warning.Message && s.Hint == warning.Hint })
			if i < 0 {
				i, all = len(all), append(all, shared{Issue: warning})
			}
			all[i].tables = append(all[i].tables, t.table.Name.String())
		}
	}
	for _, warning := range all {
		if warning.Code == model.CaptureRestrictsSource {
			warning.Message = "capture is yet to be turned on for " + strings.Join(warning.tables, ", ") + ". " + warning.Message
		}
		a.add(warning.Issue)
	}
}
