package analyze

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// labelled finds an output by a label from the level's settings, which may differ in case.
func (l *level) labelled(label string) *bound.Output {
	if l.labels == nil {
		l.labels = map[string]*bound.Output{}
		for _, o := range slices.Backward(l.statement.Top.Outputs) {
			l.labels[strings.ToUpper(o.Label)] = o
		}
		for _, o := range slices.Backward(l.statement.Top.Outputs) {
			l.labels[o.Label] = o
		}
	}
	if o := l.labels[label]; o != nil {
		return o
	}
	return l.labels[strings.ToUpper(label)]
}

// noSuchLabel makes the issue for a setting that names an unknown label. It adds a hint if the label was written as in
// SQL, with a table alias before it or ASC or DESC after it.
func (l *level) noSuchLabel(code model.Code, setting, text string) model.Issue {
	issue := code.Issue("%s names %q, and the statement has no such label", setting, syntax.Excerpt(text))
	name, direction, _ := strings.Cut(text, " ")
	o := l.labelled(name[strings.LastIndexByte(name, '.')+1:])
	switch direction = syntax.Upper(direction); {
	case o != nil && direction == "DESC" && setting == "orderBy":
		return issue.WithHint("Write {column: %s, descending: true}.", o.Label)
	case o != nil && (direction == "" || direction == "ASC"):
		return issue.WithHint("Write the label alone: %s.", o.Label)
	}
	return issue
}

// resolveKeys checks the key, the parent link and the order.
func (l *level) resolveKeys() {
	var written []bind.Sorting
	if !l.strict {
		// The labels that settings can name are those of the user's own columns.
		l.labelled("")
		// In a snapshot-only entity, an ORDER BY that serves a row limit only picks the rows.
		onlyPicks := l.entity.SnapshotOnly && l.tree.Limit != nil
		written = l.statement.TakeOrder(l.parent != nil && !l.statement.Top.Incomplete && !onlyPicks)
	}
	if l.statement.Top.Incomplete {
		return
	}
	if l.parent != nil {
		l.resolveLink()
	}
	l.proposeKey()
	l.resolveKey()
	if l.parent == nil {
		l.matched = l.key
		l.nameAdded(l.key)
	}
	if l.strict {
		l.checkKeyIsPlain()
	}
	for _, o := range l.matched {
		for _, t := range o.Types() {
			l.checkMatchedType(o, t)
		}
	}
	if l.parent != nil {
		l.resolveOrder(written)
	}
}

func (l *level) checkMatchedType(o *bound.Output, t model.Type) {
	if !l.dialect.FindsRowsBy(t) {
		l.flag(o.Pos, l.unfitToMatch(o, t))
	}
}

func (l *level) unfitToMatch(o *bound.Output, t model.Type) model.Issue {
	return model.KeyNotPlainColumn.Issue("%q is part of the %s, and rows cannot be found by a value of type %s",
		o.Label, l.matchedAs(), t.Name).
		WithHint("Choose columns of other types.")
}

// checkMatchedTypes refuses a computed root key or link whose values are no scalars.
func (l *level) checkMatchedTypes() {
	for _, o := range l.matched {
		t := l.typed(o).Type
		if !o.Plain && (t.Family == model.Array || t.Family == model.JSON || !l.dialect.FindsRowsBy(t)) {
			l.suspect(o.Pos, l.unfitToMatch(o, t))
		}
	}
}

// anchor is the occurrence of a table that gives the first column of the root key or the parent link, or nil.
func (l *level) anchor() *bound.Source {
	if len(l.matched) == 0 {
		return nil
	}
	return l.matched[0].Origin().Source
}

func (l *level) matchedAs() string {
	if l.parent == nil {
		return "root key"
	}
	return "parent link"
}

// proposeKey offers the parent link and the primary key of the first table.
func (l *level) proposeKey() {
	top := l.statement.Top
	if l.parent == nil && !l.strict {
		l.proposed = likelyKey(top)
	}
	sources := top.First().Sources
	if len(sources) == 0 || !sources[0].IsTable() || len(sources[0].Table.PrimaryKey) == 0 {
		return
	}
	proposed := slices.Clone(l.matched)
	if top.Branches != nil && !l.strict && !l.entity.SnapshotOnly {
		if l.parent != nil {
			return
		}
		// The branches' tables may have the same keys, and a constant such as 'post' AS kind tells them apart.
		proposed = slices.DeleteFunc(slices.Clone(top.Outputs), func(o *bound.Output) bool { return !isTag(o) })
	}
	for _, c := range sources[0].PrimaryKey() {
		gives := func(o *bound.Output) bool { return o.Column == c && !o.Added }
		if slices.ContainsFunc(proposed, gives) {
			continue
		}
		i := slices.IndexFunc(top.Outputs, gives)
		if i < 0 {
			return
		}
		proposed = append(proposed, top.Outputs[i])
	}
	l.proposed = proposed
}

// isTag reports whether a column of a set operation is a constant other than NULL in every branch.
func isTag(o *bound.Output) bool {
	if o.Branches != nil {
		return !slices.ContainsFunc(o.Branches, func(branch *bound.Output) bool { return !isTag(branch) })
	}
	return o.Term != nil && o.Term.Kind == bound.Constant && !o.Term.IsNull
}

// proposalSuffices reports whether the proposed key tells a child's different rows apart.
func (l *level) proposalSuffices() bool {
	top := l.statement.Top
	if top.Branches != nil || top.IdentifiedBy(func(o *bound.Output) bool { return slices.Contains(l.proposed, o) }) {
		return true
	}
	determined := top.Determined(func(c bound.Column) bool {
		return slices.ContainsFunc(l.proposed, func(o *bound.Output) bool { return o.Column == c })
	})
	// A table that is joined only to filter may repeat a row, and such repeats are dropped.
	return !top.Multiplies && !top.CountsRepeats() && !slices.ContainsFunc(top.Outputs, func(o *bound.Output) bool {
		for c := range o.Uses.Columns {
			if c.Source.Block == top && !determined[c.Source] {
				return true
			}
		}
		return false
	})
}

// inferKey finds a key where none is declared, and adds the columns that the statement lacks for it. It reports false if a root
// has none. A child without one keeps all its rows.
func (l *level) inferKey() bool {
	if l.catalog == nil {
		return true
	}
	known := l.matched
	if l.proposed != nil {
		known = l.proposed
	}
	more, unique := l.statement.Identify(known, l.parent == nil)
	if l.parent == nil && (!unique || more == nil) {
		return false
	}
	l.key, l.keyKnown, l.keyless = slices.Concat(known, more), true, !unique
	if l.proposed = nil; unique && !slices.ContainsFunc(l.key, isAdded) {
		l.proposed = l.key
	}
	return true
}

// addDeclaredKey adds the columns of a root's declared key that the statement does not select, since a save records an inferred key
// like any other. They have to be in a primary key, or be what is inferred now. It reports whether the key needs no more resolving.
func (l *level) addDeclaredKey() bool {
	declared := l.definition.Key
	missing := slices.DeleteFunc(slices.Clone(declared), func(label string) bool { return l.labelled(label) != nil })
	if l.parent != nil || l.strict || len(missing) == 0 {
		return false
	}
	if l.catalog == nil {
		return true
	}
	if added := l.statement.AddKeyColumns(missing); added != nil {
		l.nameAdded(added)
		return false
	}
	if l.proposed == nil && l.inferKey() && slices.EqualFunc(labelsOf(l.key), declared, strings.EqualFold) {
		return true
	}
	l.key, l.keyKnown = nil, false
	return false
}

// nameAdded lets settings name the added columns of a root's key, which are fields.
func (l *level) nameAdded(key []*bound.Output) {
	for _, o := range key {
		if o.Added {
			l.labels[o.Label] = o
			l.labels[strings.ToUpper(o.Label)] = o
		}
	}
}

func isAdded(o *bound.Output) bool { return o.Added }

func (l *level) resolveKey() {
	declared := l.definition.Key
	switch {
	case l.addDeclaredKey():
		return
	case len(declared) > 0:
	case l.parent != nil && l.definition.Cardinality == model.One:
		l.key, l.keyKnown = l.matched, true
		return
	case l.proposed != nil && (l.strict || l.parent == nil || l.proposalSuffices()):
		l.key, l.keyKnown = l.proposed, true
		return
	case !l.strict && l.inferKey():
		return
	default:
		l.key = l.matched
		issue := model.KeyNotProjected.Issue("level %s has no key, and does not select the primary key of its first table", l.name).
			WithHint("Set key to the labels that identify a row, or select the primary key.")
		l.suspect(l.tree.Start, issue)
		return
	}
	var key []*bound.Output
	seen := map[*bound.Output]bool{}
	l.keyKnown = true
	for _, label := range declared {
		switch o := l.labelled(label); {
		case o == nil:
			l.keyKnown = false
			l.flag(l.tree.Start, l.noSuchLabel(model.KeyNotProjected, "the key", label))
		case seen[o]:
			l.flag(o.Pos, model.InvalidDefinition.Issue("the key names %q twice", o.Label))
		default:
			key, seen[o] = append(key, o), true
		}
	}
	// A child's key begins with the columns of its parent link that the declared key leaves out.
	for _, o := range l.matched {
		if !seen[o] {
			l.key, seen[o] = append(l.key, o), true
		}
	}
	l.key = append(l.key, key...)
}

// resolveOrder completes the declared order with the statement's own and then with the key, so that it is total.
func (l *level) resolveOrder(written []bind.Sorting) {
	seen := map[*bound.Output]bool{}
	add := func(s bind.Sorting) {
		if !seen[s.Output] {
			l.order = append(l.order, query.Order{Column: s.Output.Label, Descending: s.Descending, Nulls: s.Nulls})
			seen[s.Output] = true
		}
	}
	for _, term := range l.definition.OrderBy {
		if o := l.labelled(term.Column); o != nil {
			add(bind.Sorting{Output: o, Descending: term.Descending})
		} else {
			l.flag(l.tree.Start, l.noSuchLabel(model.KeyNotProjected, "orderBy", term.Column))
		}
	}
	for _, s := range written {
		add(s)
	}
	rest, mayTie := l.key, l.keyless
	if l.definition.Cardinality == model.One && l.definition.Limit > 0 && l.catalog != nil {
		mayTie = true
		if !l.strict {
			more, unique := l.statement.Identify(l.key, false)
			rest, mayTie = slices.Concat(rest, more), !unique
		}
	}
	if mayTie {
		rest = slices.Concat(rest, slices.DeleteFunc(slices.Clone(l.statement.Top.Outputs), func(o *bound.Output) bool { return !o.CanOrder() }))
	}
	for _, o := range rest {
		add(bind.Sorting{Output: o})
	}
}

func labelsOf(outputs []*bound.Output) []string {
	labels := make([]string, len(outputs))
	for i, o := range outputs {
		labels[i] = o.Label
	}
	return labels
}
