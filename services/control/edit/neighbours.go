package edit

import (
	"slices"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/control/examine"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/overlap"
	"github.com/rootstream/rootstream/services/internal/store"
)

// checkNeighbours adds an issue to each candidate that would have another entity's name, or whose document ids would overlap
// another entity's in the same destination.
func (e *edit) checkNeighbours(stored []store.View) {
	type neighbour struct {
		pipeline   *model.Pipeline
		definition *model.Entity
		keyspace   overlap.Keyspace
	}
	// Only entities that share an id, a name or a place can clash. So the neighbours are listed under each of the three.
	type trait struct {
		id, name string
		place    overlap.Place
	}
	traitsOf := func(d *model.Entity, k overlap.Keyspace) []trait {
		return []trait{{id: d.ID}, {name: d.Name}, {place: k.Where()}}
	}
	neighbours := map[trait][]*neighbour{}
	join := func(p *model.Pipeline, d *model.Entity) {
		n := &neighbour{p, d, overlap.KeyspaceOf(p, d)}
		for _, t := range traitsOf(d, n.keyspace) {
			neighbours[t] = append(neighbours[t], n)
		}
	}
	replaced := map[string]bool{}
	for _, c := range e.candidates {
		replaced[c.Definition.ID] = true
		if !c.Unreadable {
			join(e.pipeline, &c.Definition)
		}
	}
	for _, v := range e.pruned {
		replaced[v.ID()] = true
	}
	for _, v := range stored {
		if !replaced[v.ID()] {
			join(v.Pipeline, &v.Entity.Definition)
		}
	}
	moved := e.saved == nil || !connect.Same(e.saved.Target, e.pipeline.Target)
	for i, c := range e.candidates {
		if c.Unreadable || c.Kept && !moved {
			continue
		}
		ours := overlap.KeyspaceOf(e.pipeline, &c.Definition)
		var alike []*neighbour
		for _, t := range traitsOf(&c.Definition, ours) {
			alike = append(alike, neighbours[t]...)
		}
		for _, n := range alike {
			var issue model.Issue
			switch {
			case n.definition == &c.Definition:
				continue
			case n.definition.ID == c.Definition.ID:
				issue = api.Invalid("the request has the entity twice").WithHint("Keep one of them.")
			case n.pipeline.ID == e.pipeline.ID && n.definition.Name == c.Definition.Name:
				issue = model.AlreadyExists.Issue("the pipeline has another entity called %q", c.Definition.Name).
					WithHint("Choose another name. To update that entity, give its entityId and the agentEntityId of each side.")
			case ours.Place != "" && ours.Overlaps(n.keyspace) && e.sharesTarget(n.pipeline, ours.Place):
				issue = overlap.SharedKeyspace(e.pipeline.Target.Kind, &c.Definition, n.pipeline.Name+"/"+n.definition.Name)
				if e.leavesOut(n.definition) {
					issue = issue.WithHint("The file no longer has %q. "+
						"If this is its new name, add --prune, which deletes the old entity and leaves its documents.", n.definition.Name)
				}
			default:
				continue
			}
			e.steps[i].issues = append(e.steps[i].issues, issue)
			break
		}
	}
}

// leavesOut reports whether the edit's file lacks an entity that the pipeline keeps.
func (e *edit) leavesOut(d *model.Entity) bool {
	return e.file != nil && slices.ContainsFunc(e.candidates, func(c *examine.Candidate) bool { return c.Kept && c.Definition.ID == d.ID })
}

// movesDocuments reports whether the edit changes a saved entity's document ids, or the place where its documents are written.
func (e *edit) movesDocuments(c *examine.Candidate) bool {
	was := c.Saved.Pipeline
	otherServer := !e.places.sameTarget && !was.Target.SameAddress(e.pipeline.Target)
	return otherServer || overlap.KeyspaceOf(was, &c.Saved.Entity.Definition) != overlap.KeyspaceOf(e.pipeline, &c.Definition)
}
