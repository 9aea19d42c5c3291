package analyze

import (
	"maps"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/lineage"
)

// An analyzer is one pass over a model.
type analyzer struct {
	dialect query.Dialect
	entity  *model.Entity
	session *bind.Session
	// strict is set under Gluesync's rules. A table entity's statement needs no more than those allow.
	strict bool
	// catalog is nil in a pass that knows only the text.
	catalog        *query.Catalog
	enablesCapture bool
	// withoutSnapshot is set when a level cannot be read under the snapshot isolation that the database allows.
	withoutSnapshot bool

	// levels has each parent before its children.
	levels  []*level
	levelOf map[*bound.Source]*level
	tables  []*tableUse
	useOf   map[*bound.Source]*tableUse

	tracer *lineage.Tracer
	// routes has an entry for each occurrence of a table that reaches the root.
	routes      map[*bound.Source][]lineage.Route
	clockRoutes []lineage.Route

	// issues are the structure errors, which refuse the model. reasons make the verdict snapshot-only. warnings refuse nothing.
	issues, reasons, warnings []model.Issue
	// suspected are structure errors that the database explains better, such as a missing table. They are reported only
	// if the database accepts the statements anyway.
	suspected []model.Issue
}

// knowledge is a catalog, with the names that it was asked about.
type knowledge struct {
	catalog query.Catalog
	asked   bind.Names
	// unfoldsViews is Inspector.UnfoldsViews.
	unfoldsViews bool
	// respelled has the statements whose strings in double quotes have been found.
	respelled map[*model.Level]respelling
}

// study makes one pass over the model. It applies the structure rules, and records any reasons against CDC that it meets.
// known is nil for a pass over the text alone.
func study(d query.Dialect, entity *model.Entity, known *knowledge) *analyzer {
	a := &analyzer{
		dialect: d, entity: entity, strict: entity.Model.Options.StrictRules || entity.Table != nil,
		levelOf: map[*bound.Source]*level{}, useOf: map[*bound.Source]*tableUse{}, routes: map[*bound.Source][]lineage.Route{},
	}
	a.session = &bind.Session{
		Dialect: d, Strict: a.strict, Stars: entity.Model.Stars, Untracked: a.listsAsUntracked,
		TableFunctions: map[query.Name]bool{},
	}
	if known != nil {
		a.catalog = &known.catalog
		a.session.Catalog, a.session.LookedUp = a.catalog, known.asked
		a.session.KeepViews = entity.SnapshotOnly && !known.unfoldsViews
	}
	a.checkOptions()
	if !a.addLevels() {
		return a
	}
	for _, l := range a.levels {
		l.takeText(known)
		if l.parse(); l.tree != nil {
			l.bind()
		}
		if a.session.TooLarge() {
			l.flag(nowhere, a.whyTooLarge())
			a.session.Wanted = bind.Names{}
			return a
		}
	}
	a.gatherTables()
	a.refuseEncrypted()
	return a
}

func (a *analyzer) whyTooLarge() model.Issue {
	if a.session.TooIntricate() {
		return model.LimitExceeded.Issue("the model takes too long to analyze").
			WithHint("Use fewer windows, grouping terms or columns in its derived tables, or move some tables to a level of their own.")
	}
	return model.LimitExceeded.Issue("with its views and CTEs unfolded, the model has more than %d occurrences "+
		"of tables and names of functions, or more than 4 MiB of text", bind.MaxObjects)
}

// withCatalog studies the model again with the catalog. The definitions of views name more objects, so it asks until it meets
// no new name.
func (a *analyzer) withCatalog(db Inspector) (*analyzer, error) {
	known := knowledge{unfoldsViews: db.UnfoldsViews, respelled: map[*model.Level]respelling{}}
	tables, functions := map[query.Name]*query.Table{}, map[query.Name]query.Function{}
	for first := true; ; first = false {
		wanted := a.session.Wanted
		missing := bind.Names{Tables: without(wanted.Tables, known.asked.Tables), Functions: without(wanted.Functions, known.asked.Functions)}
		if !first && len(missing.Tables)+len(missing.Functions) == 0 {
			if a.respellStrings(&known, db.Running) {
				a = study(a.dialect, a.entity, &known)
			}
			return a, nil
		}
		found, err := db.Lookup(missing.Tables, missing.Functions)
		if err != nil {
			return nil, err
		}
		maps.Copy(tables, found.Tables)
		maps.Copy(functions, found.Functions)
		known.catalog = query.Catalog{Database: found.Database, Tables: tables, Functions: functions}
		known.asked.Tables = append(known.asked.Tables, missing.Tables...)
		known.asked.Functions = append(known.asked.Functions, missing.Functions...)
		a = study(a.dialect, a.entity, &known)
	}
}

func without(names, known []query.Name) []query.Name {
	return slices.DeleteFunc(slices.Clone(names), func(name query.Name) bool { return slices.Contains(known, name) })
}

func (a *analyzer) refused() bool { return len(a.issues) > 0 }

// add files an issue under its group.
func (a *analyzer) add(issue model.Issue) {
	issue.Entity = a.entity.Name
	// A connector may give a warning with the code of a reason. It must stay a warning: as a reason, it would give a
	// plan that follows no changes, with no error to say so.
	switch group := issue.Code.About().Group; {
	case group == model.GroupFeasibility && issue.Severity != model.SeverityWarning:
		a.reasons = append(a.reasons, issue)
	case group == model.GroupWarning, issue.Severity == model.SeverityWarning:
		a.warnings = append(a.warnings, issue)
	default:
		a.issues = append(a.issues, issue)
	}
}
