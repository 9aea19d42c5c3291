package analyze

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
)

// follows reports whether the entity will follow changes.
func (a *analyzer) follows() bool { return len(a.reasons) == 0 && !a.entity.SnapshotOnly }

func (a *analyzer) warn() {
	a.warnOfIsolation()
	for _, t := range a.tables {
		for _, warning := range t.table.Warnings {
			t.flag(warning)
		}
		switch {
		case a.entity.SnapshotOnly:
		case t.tracked:
			a.warnOfCapture(t)
		case t.untracked:
			t.flag(model.UntrackedTableDrift.Issue("%s is untracked: "+
				"a change in it reaches a document only when something else rewrites that document", t.table.Name))
		}
	}
	a.warnOnce()
	a.warnOfScans()
	a.levels[0].warnOfSpellings()
}

// warnOfCapture passes on what the source says of a tracked table's capture.
func (a *analyzer) warnOfCapture(t *tableUse) {
	capture, incomplete := t.table.Capture, t.missingColumns() != nil
	refused := capture.EnableRefusal != nil && a.enablesCapture && (!capture.Enabled || incomplete)
	if refused {
		t.flag(*capture.EnableRefusal)
	}
	for _, warning := range capture.Warnings {
		told := toldOnce(warning) || refused && warning.Code == capture.EnableRefusal.Code
		if !told && (warning.Code != model.CaptureColumnsMissing || incomplete) {
			t.flag(warning)
		}
	}
}

// sharedText returns the text columns of the root key, unless the key is unique in one table.
func (l *level) sharedText() []*bound.Output {
	inKey := func(c bound.Column) bool {
		return slices.ContainsFunc(l.matched, func(o *bound.Output) bool { return o.Origin() == c && len(o.Types()) == 1 })
	}
	anchor := l.anchor()
	isUnique := anchor != nil && (anchor.Table.View || anchor.HasUniqueKey(inKey))
	isOneTable := !slices.ContainsFunc(l.matched, func(o *bound.Output) bool { return o.Origin().Source != anchor })
	if l.entity.Table != nil || isUnique && isOneTable || l.strict && l.statement.Untraceable {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(l.matched), func(o *bound.Output) bool {
		return !slices.ContainsFunc(l.keyTypes(o), func(t model.Type) bool { return t.Family == model.Text })
	})
}

// keyTypes gives the types of the columns that an output's spelling comes from.
func (l *level) keyTypes(o *bound.Output) []model.Type {
	if o.Plain {
		return o.Types()
	}
	if family := l.typed(o).Type.Family; family != model.Text && family != model.Dynamic {
		return nil
	}
	return lists.Map(l.stored(o.Uses), func(c bound.Column) model.Type { return c.Stored().Type })
}

// sharesSpellings computes Plan.SharedKey. On SQL Server any text column counts, because every collation ignores trailing spaces.
func (l *level) sharesSpellings() bool {
	return slices.ContainsFunc(l.sharedText(), func(o *bound.Output) bool {
		return l.dialect == query.TSQL || slices.ContainsFunc(l.keyTypes(o), l.dialect.IgnoresSpelling)
	})
}

// warnOfSpellings warns of a text root key that is not unique in its table and ignores case or accents. The database
// treats 'usa' and 'USA' as one key, and may return either spelling.
func (l *level) warnOfSpellings() {
	for _, o := range l.sharedText() {
		c := o.Origin()
		if c.Source == nil || !l.dialect.IgnoresSpelling(c.Stored().Type) {
			continue
		}
		inKey := func(c bound.Column) bool {
			return slices.ContainsFunc(l.matched, func(o *bound.Output) bool { return o.Origin() == c })
		}
		if !c.Source.HasUniqueKey(inKey) {
			l.flag(o.Pos, model.RootKeySpelling.Issue(
				"%q is not unique in %s and ignores case or accents, so a root whose rows spell it in several ways gets the id of any one of them",
				o.Label, c.Source.Table.Name))
			return
		}
	}
}

func (a *analyzer) isolation() query.Isolation {
	database := a.catalog.Database
	switch wanted := a.entity.Model.Options.ReadConsistency; {
	case wanted == model.RequireSnapshot, wanted != model.ReadCommitted && database.SnapshotIsolation && !a.withoutSnapshot:
		return query.Snapshot
	case database.ReadCommittedSnapshot:
		return query.ReadCommittedSnapshot
	}
	return query.ReadCommitted
}

func (a *analyzer) warnOfIsolation() {
	switch wanted := a.entity.Model.Options.ReadConsistency; {
	case a.catalog.Database.SnapshotIsolation, wanted == model.ReadCommitted:
	case wanted == model.RequireSnapshot:
		a.add(model.SnapshotIsolationUnavailable.Issue("the database does not allow SNAPSHOT isolation, " +
			"so under REQUIRE_SNAPSHOT every read fails").
			WithHint("Run ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON, or choose another readConsistency.").AsError())
	case a.entity.Table == nil:
		// A table entity's document is one row, which any isolation reads whole.
		a.add(model.SnapshotIsolationUnavailable.Issue("the database does not allow SNAPSHOT isolation, so documents are read under %s",
			a.isolation()))
	}
}
