package setup

import (
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/catalog"
)

// What SQL Server refuses, or no longer supports, once capture is on. The analysis puts the tables' names in front.
const (
	cdcRestrictsTable = "Under Change Data Capture, TRUNCATE of a table fails, its primary key cannot be changed, " +
		"its columns cannot be renamed, altering or dropping it takes the role db_ddladmin or db_owner, " +
		"and narrowing or converting a column can stop the capture job"
	cdcRestrictsDatabase = ". In the whole database, the log then grows whenever the capture job does not run, " +
		"even under simple recovery, " +
		"delayed durability cannot be turned on, and Microsoft does not support online index operations, " +
		"online ALTER TABLE before SQL Server 2025, or a SWITCH whose partition number is a variable"
	trackingRestrictsTable = "Under Change Tracking, ALTER TABLE ... SWITCH into or out of a table fails, and its " +
		"primary key cannot be changed"
)

// warnOfRestrictions warns of what turning capture on will break in the application. It says nothing once capture is on.
func (s *Setup) warnOfRestrictions(server *catalog.Server, t *describedTable) {
	if t.Capture.Enabled || t.Capture.Enable == nil {
		return
	}
	var warning model.Issue
	switch {
	case s.byTracking:
		warning = model.CaptureRestrictsSource.Issue(trackingRestrictsTable)
		if t.Partitions > 1 {
			warning = warning.WithHint("If the application switches the partitions of these tables, use sqlserver-cdc, which lets it.")
		}
	case server.CDCEnabled:
		warning = model.CaptureRestrictsSource.Issue(cdcRestrictsTable)
	default:
		warning = model.CaptureRestrictsSource.Issue(cdcRestrictsTable + cdcRestrictsDatabase)
	}
	t.Capture.Warnings = append(t.Capture.Warnings, warning)
}

// warnOfSwitches adds the warning for a table on which the server allows ALTER TABLE ... SWITCH.
func (t *describedTable) warnOfSwitches() {
	if t.Partitions > 1 {
		t.Capture.Warnings = append(t.Capture.Warnings, model.PartitionSwitchNotCaptured.Issue(
			"a partition switch reaches no change table, so each ALTER of %s or of its indexes counts as one", t.Name))
		return
	}
	t.Capture.StopWarning = new(model.PartitionSwitchNotCaptured.Issue(
		"an ALTER of %s or of its indexes looks like a switch of its rows, and has a feed send every row again, "+
			"or can stop an entity without autoRebuild", t.Name).
		WithHint("If the table is never switched, have the server forbid that before the entity starts: "+
			"ALTER TABLE %s ENABLE CHANGE_TRACKING; with Change Tracking on for the database.", quoteTable(t.Name)))
}
