package analyze

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

func (l *level) resolveLink() {
	links, parent := l.definition.ParentLink, l.parent
	if len(links) == 0 {
		l.flag(l.tree.Start, model.ParentLinkMissing.Issue("level %s has no parentLink", l.name))
		return
	}
	parentKnown := parent.tree != nil && !parent.statement.Top.Incomplete
	whole := true
	seen := map[*bound.Output]bool{}
	for i, link := range links {
		own := l.labelled(link.ChildColumn)
		switch {
		case own == nil:
			whole = false
			l.flag(l.tree.Start, l.noSuchLabel(model.ParentLinkMissing, "parentLink", link.ChildColumn))
			continue
		case seen[own]:
			whole = false
			l.flag(own.Pos, model.ParentLinkMissing.Issue("parentLink names %q twice", own.Label))
			continue
		}
		l.matched = append(l.matched, own)
		seen[own] = true
		if !parentKnown {
			continue
		}
		given := parent.labelled(link.ParentColumn)
		byKey := given == nil && !l.strict && link.ParentColumn == link.ChildColumn
		if byKey && !parent.keyKnown {
			whole = false
			continue
		}
		if key := parent.keyOfWidth(len(links)); byKey && key != nil {
			given = key[i]
		}
		switch {
		case given == nil:
			whole = false
			issue := model.ParentLinkMissing.Issue("parentLink names %q, and level %s has no such label",
				syntax.Excerpt(link.ParentColumn), parent.name)
			l.flag(own.Pos, issue)
		case l.strict && !given.Plain && !slices.Contains(parent.key, given):
			whole = false
			issue := model.KeyNotPlainColumn.Issue("parentLink names %q of level %s, which is an expression", given.Label, parent.name)
			l.flag(own.Pos, issue)
		default:
			l.given = append(l.given, given)
			l.checkLinkTypes(own, given)
		}
	}
	if l.strict && parentKnown && whole && parent.keyKnown && !l.entity.Model.Options.LookupLinks {
		l.checkLinkIdentifies()
	}
}

// keyOfWidth gives the key by which a child's link of so many columns finds the level's rows, or nil. That is the key of an
// item within its own parent, or else the whole key.
func (l *level) keyOfWidth(width int) []*bound.Output {
	if item := l.itemKey(); l.parent != nil && len(item) == width && !l.keyless {
		return item
	}
	if len(l.key) == width && !l.keyless {
		return l.key
	}
	return nil
}

// itemKey is the level's key without its parent link.
func (l *level) itemKey() []*bound.Output {
	return slices.DeleteFunc(slices.Clone(l.key), func(o *bound.Output) bool { return slices.Contains(l.matched, o) })
}

func (l *level) checkLinkTypes(own, given *bound.Output) {
	a, b := own.Origin(), given.Origin()
	if a.Source == nil || b.Source == nil {
		return
	}
	if !l.dialect.CanCompare(a.Stored().Type, b.Stored().Type) {
		l.suspect(own.Pos, model.ParentLinkMissing.Issue("parentLink pairs %q (%s) with %q (%s), which cannot be compared",
			own.Label, a.Stored().Type.Name, given.Label, b.Stored().Type.Name).WithHint("Pair columns of the same type."))
	}
}
