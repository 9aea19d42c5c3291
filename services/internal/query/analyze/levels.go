package analyze

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/lineage"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A level is a level of the model with all that a pass has learnt of it.
type level struct {
	*analyzer
	definition *model.Level
	name       string
	parent     *level
	children   []*level
	depth      int
	// text is the user's statement, with SQLite's strings in double quotes respelled. quotedStrings has those as they were written.
	text          string
	quotedStrings []string

	// tree is nil if the statement could not be parsed. Nothing below is set then.
	tree      *syntax.Query
	statement *bind.Statement
	// with and sql are the statement as it runs.
	with, sql string

	// key is the level's full key, and proposed is the key suggested by its first table. matched are the columns by
	// which its rows are fetched: the root key, or a child's parent link. given are the parent's columns that a child's
	// matched columns are compared with.
	key, proposed, matched, given []*bound.Output
	// keyKnown is set when every column of key has been resolved. keyless is set when the key does not identify the rows.
	keyKnown, keyless bool
	labels            map[string]*bound.Output
	projected         map[*bound.Source]bool
	order             []query.Order
	results           []model.Column
	// traced is nil if a construct hides the lineage under the strict rules. That construct is reported by itself.
	traced *lineage.Level
	// clockWatches become query.Clock.Watches.
	clockWatches []lineage.Route

	cures    []bind.Cure
	reported map[model.Code]int
}

// nowhere is the position of an issue that concerns a level's settings.
const nowhere = -1

// maxIssuesPerCode keeps the answer short, and quick, when one mistake is made many times in a level.
const maxIssuesPerCode = 50

// flag records an issue at a position in the level's statement.
func (l *level) flag(pos int, issue model.Issue) {
	if l.locate(pos, &issue) {
		l.add(issue)
	}
}

// suspect records an issue that is reported only if the database accepts the statement. Otherwise the database's own error is reported.
func (l *level) suspect(pos int, issue model.Issue) {
	if l.catalog != nil && l.locate(pos, &issue) {
		l.suspected = append(l.suspected, issue)
	}
}

func (l *level) locate(pos int, issue *model.Issue) bool {
	l.reported[issue.Code]++
	if l.reported[issue.Code] > maxIssuesPerCode {
		return false
	}
	issue.Entity, issue.Level = l.entity.Name, l.name
	if pos != nowhere {
		before := strings.TrimPrefix(l.text[:pos], "\uFEFF")
		line := before[strings.LastIndexByte(before, '\n')+1:]
		issue.Location = &model.Location{Line: strings.Count(before, "\n") + 1, Column: utf8.RuneCountInString(line) + 1}
	}
	return true
}

// Flag implements bind.Reporter.
func (l *level) Flag(pos int, issue model.Issue) { l.flag(pos, issue) }

// Suspect implements bind.Reporter.
func (l *level) Suspect(pos int, issue model.Issue) { l.suspect(pos, issue) }

func (l *level) parse() {
	parse := syntax.Parse
	if l.strict {
		parse = syntax.ParseStrict
	}
	var faults []syntax.Fault
	l.tree, faults = parse(l.dialect.Syntax(), l.text)
	for _, fault := range faults {
		l.flag(fault.Start, fault.Issue)
		if fault.Removable {
			l.cures = append(l.cures, bind.Cure{Span: fault.Span})
		}
	}
}

// bind resolves the statement's names and then the level's settings, which may add columns to it.
func (l *level) bind() {
	l.statement = l.session.Bind(l.text, l.tree, l)
	for _, s := range l.statement.Sources {
		l.levelOf[s] = l
	}
	if l.session.TooLarge() {
		return
	}
	l.checkLabels()
	if order := l.tree.OrderBy; l.strict && order.Terms != nil && l.tree.Limit == nil {
		l.flag(order.Start, model.OrderByNotAllowed.Issue("a level's statement cannot be ordered"))
		l.cures = append(l.cures, bind.Cure{Span: order.Span})
	}
	l.resolveKeys()
	l.statement.CheckRowLimits(l.key)
	if l.parent == nil && !l.strict && !l.entity.SnapshotOnly {
		l.statement.DropAffinities(l.key)
	}
	l.with, l.sql = l.statement.SQL()
}

// sources lists the entries of all the level's FROM clauses.
func (l *level) sources() []*bound.Source {
	if l.statement == nil {
		return nil
	}
	return l.statement.Sources
}

func (l *level) checkLabels() {
	seen := map[string]bool{}
	for _, o := range l.statement.Top.Outputs {
		folded := l.dialect.Fold(o.Label)
		switch {
		case o.Label == "", o.LacksName():
			l.flag(o.Pos, model.ExpressionWithoutLabel.Issue("this expression has no label"))
		case seen[folded]:
			l.flag(o.Pos, model.DuplicateLabel.Issue("two columns have the label %q", syntax.Excerpt(o.Label)))
		case slices.ContainsFunc(l.children, func(child *level) bool { return child.path() == o.Label }):
			l.flag(o.Pos, model.DuplicateLabel.Issue("%q is both a label and the path of a child level", syntax.Excerpt(o.Label)).
				WithHint("Give the column another label with AS, or the level another path."))
		}
		seen[folded] = true
	}
}

// setResults takes the database's types for the outputs.
func (l *level) setResults(results []model.Column) {
	outputs := l.statement.Top.Outputs
	switch {
	case l.statement.Top.Incomplete:
		l.suspect(l.tree.Start, model.StarProjection.Issue("a star stands for columns that are not known").
			WithHint("List the columns, or name those of a function after its alias."))
	case len(results) != len(outputs):
		l.suspect(l.tree.Start, model.SQLError.Issue("the database finds %d columns where the statement lists %d", len(results), len(outputs)))
	default:
		l.results = slices.Clone(results)
		for i, o := range outputs {
			l.results[i].Name = o.Label
		}
		l.checkMatchedTypes()
	}
}

func (l *level) path() string { return cmp.Or(l.definition.Path, l.name) }

// addLevels flattens the tree. It reports false if there are too many levels to go on.
func (a *analyzer) addLevels() bool {
	if !a.addLevel(&a.entity.Model.Root, nil) {
		a.levels = nil
		a.add(model.LimitExceeded.Issue("the model has more than %d levels", model.MaxLevels))
		return false
	}
	for i, l := range a.levels {
		l.checkSettings()
		if l.name != "" && slices.ContainsFunc(a.levels[:i], func(other *level) bool { return other.name == l.name }) {
			l.flag(nowhere, model.DuplicateLevelName.Issue("two levels are called %s", l.name))
		}
	}
	return true
}

func (a *analyzer) addLevel(definition *model.Level, parent *level) bool {
	if len(a.levels) == model.MaxLevels {
		return false
	}
	l := &level{analyzer: a, definition: definition, name: definition.Name, parent: parent, reported: map[model.Code]int{}}
	if parent == nil {
		l.name = cmp.Or(l.name, model.RootName)
	} else {
		l.depth = parent.depth + 1
		parent.children = append(parent.children, l)
	}
	a.levels = append(a.levels, l)
	for i := range definition.Children {
		if !a.addLevel(&definition.Children[i], l) {
			return false
		}
	}
	return true
}

func (l *level) checkSettings() {
	forbidden := func(r rune) bool { return r != '_' && !unicode.In(r, unicode.L, unicode.M, unicode.Nd) }
	if l.name == "" || strings.ContainsFunc(l.name, forbidden) {
		l.flag(nowhere, model.InvalidDefinition.Issue("a level needs a name of letters, digits and _, and %q is none", syntax.Excerpt(l.name)).
			WithHint("Rename the level. Its path, the name of its field, may be any text."))
	}
	if l.parent == nil {
		return
	}
	if limit := min(max(1, l.entity.Model.Options.DepthLimit()), model.MaxDepth); l.depth == limit+1 {
		l.flag(nowhere, model.DepthExceeded.Issue("level %s is %d steps below the root, and options.maxDepth allows %d", l.name, l.depth, limit))
	}
	if c := l.definition.Cardinality; c != "" && c != model.Many && c != model.One {
		l.flag(nowhere, model.InvalidDefinition.Issue("cardinality is MANY or ONE, not %q", c))
	}
	if e := l.definition.EmptyArray; e != "" && e != model.EmptyKeep && e != model.EmptyOmit {
		l.flag(nowhere, model.InvalidDefinition.Issue("emptyArray is EMPTY or OMIT, not %q", e))
	}
	samePath := func(c *level) bool { return c.path() == l.path() }
	if sibling := l.parent.children[slices.IndexFunc(l.parent.children, samePath)]; sibling.name != l.name {
		l.flag(nowhere, model.DuplicateLabel.Issue("levels %s and %s have the same path, %q", sibling.name, l.name, l.path()).
			WithHint("Give one of the levels another path."))
	}
}

func (a *analyzer) checkOptions() {
	o := a.entity.Model.Options
	switch o.ReadConsistency {
	case "", model.SnapshotIfAvailable, model.RequireSnapshot, model.ReadCommitted:
	default:
		a.add(model.InvalidDefinition.Issue("options.readConsistency is SNAPSHOT_IF_AVAILABLE, REQUIRE_SNAPSHOT or READ_COMMITTED, not %q",
			o.ReadConsistency))
	}
	if e := o.EmptyArray; e != "" && e != model.EmptyKeep && e != model.EmptyOmit {
		a.add(model.InvalidDefinition.Issue("options.emptyArray is EMPTY or OMIT, not %q", e))
	}
	for _, option := range model.NumericOptions {
		switch value := option.Value(o); {
		case value < 0:
			a.add(model.InvalidDefinition.Issue("options.%s cannot be negative", option.Name))
		case option.Structural && value > option.Most:
			a.add(model.LimitExceeded.Issue("options.%s is %d, and the limit is %d", option.Name, value, option.Most))
		}
	}
}
