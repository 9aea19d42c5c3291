package edit

import (
	"context"

	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/control/examine"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/overlap"
	"github.com/rootstream/rootstream/services/internal/store"
)

// places holds what the servers have reported about which databases an edit's connections lead to. They are asked before the lock is taken.
type places struct {
	// source is the identity of the edit's source, if it was asked.
	source model.Identity
	// changed has, by id, the entities whose documents came from another database.
	changed map[string]*model.Issue
	// sameSource and sameTarget are set when a new address is known to lead to the same database as the old address.
	sameSource, sameTarget bool
	// shared says whether another pipeline writes to the same database or bucket as the edit. It has no entry where the servers
	// gave no certain answer.
	shared map[sharing]bool
}

// A sharing is another pipeline, and a table, collection or bucket that both it and the edit name.
type sharing struct{ pipelineID, place string }

// locate fills in what e.places says about targets, from the servers that the examiner has reached. It also refuses a
// destination that is one of the tables which the pipeline reads.
func (s *Service) locate(ctx context.Context, e *edit, x *examine.Examiner) {
	if x.Target == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, connect.AskTimeout)
	defer cancel()
	s.refuseOwnTables(ctx, e, x)
	s.findSharedTargets(ctx, e, x)
	if e.saved == nil || e.saved.Target == nil || e.saved.Target.URL == e.pipeline.Target.URL || len(e.candidates) == 0 {
		return
	}
	if old, err := s.Connections.Target(e.saved); err == nil {
		e.places.sameTarget, _ = overlap.SameTarget(ctx, x.Target, old, e.candidates[0].Definition.Destination)
	}
}

// refuseOwnTables adds an issue for each destination that is a table which the pipeline reads. It skips the check if a
// server does not answer, since an entity checks again before it writes.
func (s *Service) refuseOwnTables(ctx context.Context, e *edit, x *examine.Examiner) {
	if x.Source == nil || !overlap.CanWriteSource(e.pipeline) {
		return
	}
	pair, err := overlap.IdentifyPair(ctx, x.Source, x.Target)
	if err != nil {
		return
	}
	var names []model.TableName
	var entities []*model.Entity
	for _, c := range e.candidates {
		names = append(names, c.Reads(x.Dialect())...)
		if !c.Unreadable {
			entities = append(entities, &c.Definition)
		}
	}
	editedReads, err := pair.Expand(ctx, names, entities)
	// The edit of a file or of a connection covers every entity. A save of some entities does not, so the others are added here.
	var others []store.View
	if e.file == nil {
		others = e.others(s.Config.ViewsOf(e.pipeline))
	}
	for _, v := range others {
		names = append(names, examine.ReadsOf(v)...)
		entities = append(entities, &v.Entity.Definition)
	}
	reads := editedReads
	if err == nil && len(others) > 0 {
		reads, err = pair.Expand(ctx, names, entities)
	}
	if err != nil {
		return
	}
	for _, c := range e.candidates {
		if table := c.Definition.Destination.Table; table.Name != "" {
			if issue, _ := pair.OwnTable(ctx, table, reads); issue != nil {
				c.AddIssues(*issue)
			}
		}
	}
	for _, v := range others {
		if issue, _ := pair.OwnTable(ctx, v.Entity.Definition.Destination.Table, editedReads); issue != nil {
			e.issues = append(e.issues, config.About(v, *issue))
		}
	}
}

// findSharedTargets finds out which other pipelines write to the same target as the edit. It asks only about the pipelines
// whose ids would then overlap the edit's.
func (s *Service) findSharedTargets(ctx context.Context, e *edit, x *examine.Examiner) {
	e.places.shared = map[sharing]bool{}
	unanswered := map[string]bool{}
	others := map[overlap.Place][]store.View{}
	for _, v := range s.Mirror.Views() {
		if v.Pipeline.ID != e.pipeline.ID {
			place := overlap.KeyspaceOf(v.Pipeline, &v.Entity.Definition).Where()
			others[place] = append(others[place], v)
		}
	}
	for _, c := range e.candidates {
		ours := overlap.KeyspaceOf(e.pipeline, &c.Definition)
		for _, v := range others[ours.Where()] {
			key := sharing{v.Pipeline.ID, ours.Place}
			_, asked := e.places.shared[key]
			clashes := ours.Overlaps(overlap.KeyspaceOf(v.Pipeline, &v.Entity.Definition))
			if asked || unanswered[v.Pipeline.ID] || !clashes {
				continue
			}
			theirs, err := s.Connections.Target(v.Pipeline)
			if err != nil {
				continue
			}
			if same, certain := overlap.SameTarget(ctx, x.Target, theirs, c.Definition.Destination); certain {
				e.places.shared[key] = same
			} else {
				unanswered[v.Pipeline.ID] = true
			}
		}
	}
}

// sharesTarget reports whether another pipeline's table, collection or bucket of this name is the same one as the edit's. If
// the servers gave no answer, it compares the targets' addresses.
func (e *edit) sharesTarget(other *model.Pipeline, place string) bool {
	if other.ID == e.pipeline.ID {
		return true
	}
	if same, asked := e.places.shared[sharing{other.ID, place}]; asked {
		return same
	}
	return other.Target.SameAddress(e.pipeline.Target)
}

// compareConnections is like comparePipelines, except that a new address for the same database outdates nothing.
func (e *edit) compareConnections() difference {
	was := *e.saved
	newSourceURL := e.places.sameSource && was.Source.URL != e.pipeline.Source.URL
	if newSourceURL {
		was.Source = new(*was.Source)
		was.Source.URL = e.pipeline.Source.URL
	}
	newTargetURL := e.places.sameTarget && !was.Target.SameAddress(e.pipeline.Target)
	if newTargetURL {
		was.Target = new(*was.Target)
		was.Target.URL = e.pipeline.Target.URL
	}
	d := comparePipelines(&was, e.pipeline)
	d.note(newSourceURL, "the source's url changes")
	d.note(newTargetURL, "the target's url changes")
	d.note(len(e.places.changed) > 0, "the source becomes %s", e.places.source)
	return d
}
