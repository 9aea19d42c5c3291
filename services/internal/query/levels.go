package query

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rootstream/rootstream/services/internal/model"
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

	// query is nil if the statement could not be parsed. Nothing below is set then.
	query *syntax.Query
	// top is the outermost SELECT, or the first branch of a set operation.
	top   *block
	nodes []*node
	// resolved has the column that each name stands for, where that is known.
	resolved map[*syntax.Column]column
	// conditions are those of the outermost SELECT.
	conditions  []condition
	memberships []membership
	paired      map[[2]column]bool
	limited     []*block
	sequences   []sequence
	stars       []star
	constructs  map[Construct]bool
	// untraceable is set when a construct, such as a derived table, hides the lineage. That construct is reported by
	// itself, so the level's nodes are not traced.
	untraceable bool

	// anchor is the occurrence that gives the root key, or a child's parent link.
	anchor *node
	// key is the level's full key, and proposed is the key suggested by its first table. matched are the columns by
	// which its rows are fetched: the root key, or a child's parent link. given are the parent's columns that a child's
	// matched columns are compared with.
	key, proposed, matched, given []*output
	// keyKnown is set when every column of key has been resolved.
	keyKnown  bool
	labels    map[string]*output
	projected map[*node]bool
	order     []Order
	results   []model.Column

	cures    []edit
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
		before := strings.TrimPrefix(l.definition.Query[:pos], "\uFEFF")
		line := before[strings.LastIndexByte(before, '\n')+1:]
		issue.Location = &model.Location{Line: strings.Count(before, "\n") + 1, Column: utf8.RuneCountInString(line) + 1}
	}
	return true
}

func (l *level) parse() {
	var faults []syntax.Fault
	l.query, faults = syntax.Parse(l.dialect.syntax(), l.definition.Query)
	for _, fault := range faults {
		l.flag(fault.Start, fault.Issue)
		if fault.Removable {
			l.cures = append(l.cures, edit{Span: fault.Span})
		}
	}
}

func (l *level) sql() string { return l.definition.Query[l.query.Start:l.query.End] }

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
	l := &level{
		analyzer: a, definition: definition, name: definition.Name, parent: parent,
		resolved: map[*syntax.Column]column{}, paired: map[[2]column]bool{},
		constructs: map[Construct]bool{}, reported: map[model.Code]int{},
	}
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
