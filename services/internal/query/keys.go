package query

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// labelled finds an output by a label from the level's settings, which may differ in case.
func (l *level) labelled(label string) *output {
	if l.labels == nil {
		l.labels = map[string]*output{}
		for _, o := range slices.Backward(l.top.outputs) {
			l.labels[strings.ToUpper(o.label)] = o
		}
		for _, o := range slices.Backward(l.top.outputs) {
			l.labels[o.label] = o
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
		return issue.WithHint("Write {column: %s, descending: true}.", o.label)
	case o != nil && (direction == "" || direction == "ASC"):
		return issue.WithHint("Write the label alone: %s.", o.label)
	}
	return issue
}

// resolveKeys checks the key, the parent link and the order, and finds the anchor.
func (l *level) resolveKeys() {
	if l.top.hasStar {
		return
	}
	if l.parent != nil {
		l.resolveLink()
	}
	l.proposeKey()
	l.resolveKey()
	if l.parent == nil {
		l.matched = l.key
	}
	for _, o := range l.key {
		if !o.isPlain() {
			l.flag(o.item.Start, model.KeyNotPlainColumn.Issue("%q is part of the key or the parent link, and is an expression", o.label))
		}
	}
	for _, o := range l.matched {
		if c := o.column; c.node != nil && c.node.table != nil && !l.dialect.findsRowsBy(c.stored().Type) {
			issue := model.KeyNotPlainColumn.Issue("%q is part of the %s, and rows cannot be found by a value of type %s",
				o.label, l.matchedAs(), c.stored().Type.Name).
				WithHint("Choose columns of other types.")
			l.flag(o.item.Start, issue)
		}
		switch n := o.column.node; {
		case n == nil:
		case l.anchor == nil:
			l.anchor = n
		case n != l.anchor:
			issue := model.KeyNotPlainColumn.Issue("%q comes from %s, and the rest of the %s from %s", o.label, n, l.matchedAs(), l.anchor)
			l.flag(o.item.Start, issue)
		}
	}
	if l.parent != nil {
		l.resolveOrder()
	}
}

func (l *level) matchedAs() string {
	if l.parent == nil {
		return "root key"
	}
	return "parent link"
}

// proposeKey offers the parent link and the primary key of the first table.
func (l *level) proposeKey() {
	if len(l.top.nodes) == 0 || l.top.nodes[0].table == nil || len(l.top.nodes[0].table.PrimaryKey) == 0 {
		return
	}
	first, proposed := l.top.nodes[0], slices.Clone(l.matched)
	for _, name := range first.table.PrimaryKey {
		c, _ := first.find(name)
		gives := func(o *output) bool { return o.column == c }
		if slices.ContainsFunc(proposed, gives) {
			continue
		}
		i := slices.IndexFunc(l.top.outputs, gives)
		if i < 0 {
			return
		}
		proposed = append(proposed, l.top.outputs[i])
	}
	l.proposed = proposed
}

func (l *level) resolveKey() {
	declared := l.definition.Key
	switch {
	case len(declared) > 0:
	case l.parent != nil && l.definition.Cardinality == model.One:
		l.key, l.keyKnown = l.matched, true
		return
	case l.proposed != nil:
		l.key, l.keyKnown = l.proposed, true
		return
	default:
		l.key = l.matched
		issue := model.KeyNotProjected.Issue("level %s has no key, and does not select the primary key of its first table", l.name).
			WithHint("Set key to the labels that identify a row, or select the primary key.")
		l.suspect(l.query.Start, issue)
		return
	}
	var key []*output
	seen := map[*output]bool{}
	l.keyKnown = true
	for _, label := range declared {
		switch o := l.labelled(label); {
		case o == nil:
			l.keyKnown = false
			l.flag(l.query.Start, l.noSuchLabel(model.KeyNotProjected, "the key", label))
		case seen[o]:
			l.flag(o.item.Start, model.InvalidDefinition.Issue("the key names %q twice", o.label))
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

func (l *level) resolveLink() {
	links, parent := l.definition.ParentLink, l.parent
	if len(links) == 0 {
		l.flag(l.query.Start, model.ParentLinkMissing.Issue("level %s has no parentLink", l.name))
		return
	}
	parentKnown := parent.query != nil && !parent.top.hasStar
	whole := true
	seen := map[*output]bool{}
	for _, link := range links {
		own := l.labelled(link.ChildColumn)
		switch {
		case own == nil:
			whole = false
			l.flag(l.query.Start, l.noSuchLabel(model.ParentLinkMissing, "parentLink", link.ChildColumn))
			continue
		case seen[own]:
			whole = false
			l.flag(own.item.Start, model.ParentLinkMissing.Issue("parentLink names %q twice", own.label))
			continue
		}
		l.matched = append(l.matched, own)
		seen[own] = true
		if !parentKnown {
			continue
		}
		switch given := parent.labelled(link.ParentColumn); {
		case given == nil:
			whole = false
			issue := model.ParentLinkMissing.Issue("parentLink names %q, and level %s has no such label",
				syntax.Excerpt(link.ParentColumn), parent.name)
			l.flag(own.item.Start, issue)
		case !given.isPlain() && !slices.Contains(parent.key, given):
			whole = false
			issue := model.KeyNotPlainColumn.Issue("parentLink names %q of level %s, which is an expression", given.label, parent.name)
			l.flag(own.item.Start, issue)
		default:
			l.given = append(l.given, given)
			l.checkLinkTypes(own, given)
		}
	}
	if parentKnown && whole && parent.keyKnown && !l.entity.Model.Options.LookupLinks {
		l.checkLinkIdentifies()
	}
}

func (l *level) checkLinkTypes(own, given *output) {
	a, b := own.column, given.column
	if a.node == nil || b.node == nil || a.node.table == nil || b.node.table == nil {
		return
	}
	if !l.dialect.canCompare(a.stored().Type, b.stored().Type) {
		l.suspect(own.item.Start, model.ParentLinkMissing.Issue("parentLink pairs %q (%s) with %q (%s), which cannot be compared",
			own.label, a.stored().Type.Name, given.label, b.stored().Type.Name).WithHint("Pair columns of the same type."))
	}
}

// checkLinkIdentifies checks that the link's parent columns identify exactly one item of the parent level.
func (l *level) checkLinkIdentifies() {
	parent := l.parent
	covers := func(outputs []*output) bool {
		return !slices.ContainsFunc(outputs, func(o *output) bool { return !slices.Contains(l.given, o) })
	}
	itemKey := slices.DeleteFunc(slices.Clone(parent.key), func(o *output) bool { return slices.Contains(parent.matched, o) })
	switch {
	case covers(parent.key) && (parent.parent != nil || len(l.given) == len(parent.key)):
		return
	case parent.parent != nil && covers(itemKey) && l.linksUniqueKey(itemKey):
		return
	}
	l.flag(l.matched[0].item.Start, model.ParentLinkMissing.Issue("parentLink pairs %s of level %s, whose key is %s",
		strings.Join(labelsOf(l.given), ", "), parent.name, strings.Join(labelsOf(parent.key), ", ")).
		WithHint("Pair every column of the parent's key and no other, or set options.lookupLinks to hang the level on any plain column."))
}

// linksUniqueKey reports whether the link includes a unique key of the table that the parent's items come from. It
// returns true if the table is unknown or is a view.
func (l *level) linksUniqueKey(itemKey []*output) bool {
	items := l.parent.anchor
	if len(itemKey) > 0 {
		items = itemKey[len(itemKey)-1].column.node
	}
	if items == nil || items.table == nil || items.table.View {
		return true
	}
	return items.hasUniqueKey(func(c column) bool {
		return slices.ContainsFunc(l.given, func(o *output) bool { return o.column == c })
	})
}

// hasUniqueKey reports whether all columns of some unique key of the node's table pass the test.
func (n *node) hasUniqueKey(test func(column) bool) bool {
	all := func(names []string) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool {
			c, ok := n.find(name)
			return !ok || !test(c)
		})
	}
	isCoveredKey := func(index Index) bool { return index.Unique && all(index.Columns) }
	return all(n.table.PrimaryKey) || slices.ContainsFunc(n.table.Indexes, isCoveredKey)
}

// resolveOrder completes the declared order with the key, so that it is total.
func (l *level) resolveOrder() {
	seen := map[*output]bool{}
	for _, term := range l.definition.OrderBy {
		switch o := l.labelled(term.Column); {
		case o == nil:
			l.flag(l.query.Start, l.noSuchLabel(model.KeyNotProjected, "orderBy", term.Column))
		case !seen[o]:
			l.order = append(l.order, Order{Column: o.label, Descending: term.Descending})
			seen[o] = true
		}
	}
	for _, o := range l.key {
		if !seen[o] {
			l.order = append(l.order, Order{Column: o.label})
		}
	}
}

func labelsOf(outputs []*output) []string {
	labels := make([]string, len(outputs))
	for i, o := range outputs {
		labels[i] = o.label
	}
	return labels
}
