package analyze

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
)

// judgeCapture records the reasons why the source's log would not report the changes of the tracked tables.
func (a *analyzer) judgeCapture() {
	if a.catalog.Database.Replica {
		a.add(model.ReadReplicaLag.Issue("the source is a read-only replica, where a read may not see the change that caused it"))
	}
	if len(a.tables) > 0 && !slices.ContainsFunc(a.tables, func(t *tableUse) bool { return t.tracked }) {
		a.tables[0].flag(model.NoLineagePath.Issue("every table is untracked, so no change would reach a document").
			WithHint("Track a table, or run snapshot-only."))
	}
	for _, t := range a.tables {
		if !t.tracked {
			continue
		}
		if obstacle, found := a.obstacle(t); found {
			t.flag(obstacle)
			t.needsOldValues = t.table.Capture.BeforeImageCure != "" && !t.table.Capture.Keyless &&
				(len(t.table.PrimaryKey) > 0 || a.entity.Table != nil || !a.strict)
			continue
		}
		a.judgeState(t)
		for _, s := range t.sources {
			a.judgeBeforeImages(s)
		}
	}
}

// obstacle returns the reason why a table cannot be captured even if capture is enabled, if there is one.
func (a *analyzer) obstacle(t *tableUse) (issue model.Issue, found bool) {
	table := t.table
	switch {
	case table.OtherDatabase:
		return model.CrossDatabaseTable.Issue("%s is in another database, whose log is not read", table.Name), true
	case table.View && table.DefinitionCure != "" && !a.strict && !a.entity.SnapshotOnly:
		return model.ViewNotCapturable.Issue("the login cannot see the definition of view %s", table.Name).
			WithHint("Mark it untracked, run snapshot-only, or run: %s", table.DefinitionCure), true
	case table.Opaque:
		return model.ViewNotCapturable.Issue("view %s reads what a data access policy protects, so its tables cannot be shown", table.Name).
			WithHint("Mark it untracked, run snapshot-only, or have somebody whom the policy does not bind save the entity."), true
	case table.View && table.Definition == "" && table.DefinitionCure == "" && !a.strict:
		return model.ViewNotCapturable.Issue("%s is a materialized or an encrypted view, so it cannot be followed through its tables",
			table.Name), true
	case table.View:
		return model.ViewNotCapturable.Issue("%s is a view, and only tables have changes", table.Name), true
	// A route starts from a row's links, and needs no key. The strict rules want one, unless a table entity declares its own.
	case len(table.PrimaryKey) == 0 && (!table.Capture.Keyless || a.strict && a.entity.Table == nil && !t.refreshesAll):
		issue = model.TableWithoutPrimaryKey.Issue("%s has no primary key", table.Name)
		if cure := table.Capture.BeforeImageCure; cure != "" && (a.entity.Table != nil || !a.strict) {
			issue = issue.WithHint("Add a primary key, run snapshot-only, or run: %s", cure)
		}
		return issue, true
	case table.Capture.Obstacle != "":
		return model.NotCapturable.Issue("%s cannot be captured: %s", table.Name, table.Capture.Obstacle), true
	}
	for _, c := range t.watchedColumns() {
		if c.Obstacle != "" {
			return model.NotCapturable.Issue("changes of %s of %s cannot be captured: %s", c.Name, table.Name, c.Obstacle).
				WithHint("Leave it and any computed column out, choose another type of source, mark the table untracked, or run snapshot-only."), true
		}
	}
	return issue, false
}

func (a *analyzer) judgeState(t *tableUse) {
	capture, missing := t.table.Capture, t.missingColumns()
	if !capture.Enabled && !a.enablesCapture {
		t.flag(model.CaptureNotEnabled.Issue("capture is not enabled on %s", t.table.Name))
	}
	// If Rootstream enables capture, it adds the missing columns to an existing capture. Where capture is off, the
	// missing columns are those that even a new capture would lack.
	if missing != nil && (!capture.Enabled || !a.enablesCapture) {
		t.flag(model.CaptureColumnsMissing.Issue("the capture of %s does not notice changes of %s", t.table.Name, strings.Join(missing, ", ")))
	}
}

// watchedColumns returns the columns whose changes matter to the model. If the model reads a computed column, any other
// column may be its input and is watched too. Encrypted columns are the exception, since the database cannot compute
// with them.
func (t *tableUse) watchedColumns() []query.TableColumn {
	read, computed := map[string]bool{}, false
	for _, s := range t.sources {
		for _, c := range s.ReadColumns() {
			read[c.Name()], computed = true, computed || c.Stored().Computed
		}
	}
	return slices.DeleteFunc(slices.Clone(t.table.Columns), func(c query.TableColumn) bool {
		return !read[c.Name] && (!computed || c.Computed || c.Encrypted)
	})
}

// missingColumns names the watched columns, other than computed ones, that are not captured.
func (t *tableUse) missingColumns() []string {
	var missing []string
	for _, c := range t.watchedColumns() {
		if !c.Captured && !c.Computed {
			missing = append(missing, c.Name)
		}
	}
	return missing
}

// oldValues names the columns of a table whose old values its routes start from.
func (a *analyzer) oldValues(t *tableUse) (names []string) {
	for _, s := range t.sources {
		for _, r := range a.followedRoutes(s) {
			for _, c := range r.Link {
				names = lists.AppendNew(names, c.Name)
			}
		}
	}
	return names
}

func (a *analyzer) judgeBeforeImages(s *bound.Source) {
	var blind []bound.Column
	for _, r := range a.followedRoutes(s) {
		for _, c := range r.Blind {
			blind = lists.AppendNew(blind, c)
		}
	}
	if len(blind) == 0 {
		return
	}
	names := strings.Join(lists.Map(blind, bound.Column.Name), ", ")
	issue := model.SourceWithoutBeforeImages.Issue("the log does not give the old value of %s of %s, "+
		"so a moved or deleted row cannot be traced to its root", names, s)
	switch capture := s.Table.Capture; {
	case slices.ContainsFunc(blind, func(c bound.Column) bool { return c.Stored().Computed }):
		issue = issue.WithHint("Link by a column that is not computed, mark the table untracked, or run snapshot-only.")
	case a.enablesCapture && capture.CuresBeforeImage:
		a.useOf[s].needsOldValues = true
		return
	case capture.BeforeImageCure != "":
		a.useOf[s].needsOldValues = true
		issue = issue.WithHint("Mark the table untracked, run snapshot-only, or run: %s", capture.BeforeImageCure)
	}
	a.levelOf[s].flag(s.Pos, issue)
}

func (a *analyzer) captureState(t *tableUse) query.CaptureState {
	switch _, impossible := a.obstacle(t); {
	case t.unfolded():
		return query.CaptureThroughTables
	case impossible:
		return query.CaptureImpossible
	case !t.table.Capture.Enabled:
		return query.CaptureDisabled
	case t.missingColumns() != nil:
		return query.CaptureIncomplete
	}
	return query.CaptureEnabled
}
