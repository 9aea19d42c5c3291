package operate

import (
	"context"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// An UnconfirmedEmptying is the emptying of a target for which nobody has confirmed a number. The delete guard applies to what
// it loses, which is the documents that the snapshot does not make up for.
type UnconfirmedEmptying struct {
	Entity    string
	Documents int64
	// Limit is how many documents may be lost.
	Limit int64
	// Roots reads the roots that the snapshot will write. It is nil if the documents may be somebody else's, so that all are lost.
	Roots *assemble.Assembler
}

// Check returns an issue if the emptying would lose more than its limit.
func (u UnconfirmedEmptying) Check(ctx context.Context) ([]model.Issue, error) {
	needed := u.Documents - u.Limit
	if needed <= 0 {
		return nil, nil
	}
	issue := model.TooManyDeletes.Issue("emptying the target would delete %d documents that the entity has not written, "+
		"and %d may go unconfirmed; nothing was changed", u.Documents, u.Limit)
	if u.Roots != nil {
		roots, err := countRoots(ctx, u.Roots, needed)
		if err != nil {
			return nil, connect.SourceRefusal(err)
		}
		if roots >= needed {
			return nil, nil
		}
		issue = model.TooManyDeletes.Issue("emptying the target would delete %d documents, the source has %d to put back, "+
			"and %d may be lost unconfirmed; nothing was changed", u.Documents, roots, u.Limit)
	}
	issue.Entity = u.Entity
	return []model.Issue{issue.WithHint("If the deletes are meant, give maxDeletes=%d (in MCP, max_deletes) to the start "+
		"or apply, or use `rootstream start`, which asks. Save a changed entity without a resync first.", u.Documents)}, nil
}

// countRoots stops counting once it has found enough.
func countRoots(ctx context.Context, roots *assemble.Assembler, enough int64) (count int64, err error) {
	const page = 10_000
	for after := model.Key(""); count < enough; {
		keys, err := roots.Keys(ctx, after, page)
		if err != nil || len(keys) == 0 {
			return count, err
		}
		count += int64(len(keys))
		after = keys[len(keys)-1]
	}
	return count, nil
}

// HasWritten reports whether an entity has run with the place that a definition gives it. The run may be nil.
func HasWritten(run *store.Run, p *model.Pipeline, definition *model.Entity) bool {
	return run != nil && run.Phase() != lifecycle.New && run.Fingerprint().Place == store.PlaceOf(p, definition)
}

// checkUnconfirmed checks the emptying of a start that has no number. asked is set if the start asks for it in so many words.
func (s *Service) checkUnconfirmed(ctx context.Context, v store.View, documents int64, asked bool) ([]model.Issue, error) {
	definition := &v.Entity.Definition
	emptying := UnconfirmedEmptying{Entity: v.Name(), Documents: documents, Limit: int64(definition.Model.Options.DeleteLimit())}
	if asked {
		emptying.Limit = *deleteBound(v, nil, store.OrphanCount{})
	}
	if documents > emptying.Limit && (asked || HasWritten(v.Run, v.Pipeline, definition)) {
		src, err := s.Servers.Connections.Source(v.Pipeline)
		if err != nil {
			return nil, api.Refuse(config.About(v, connect.Unreachable(err, model.SourceUnavailable, "source")))
		}
		err = s.Servers.WithDestination(ctx, v, func(d connect.Destination) error {
			emptying.Roots = &assemble.Assembler{Source: src, Layout: d.Layout, Options: definition.Model.Options, AnyReplica: true}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return emptying.Check(ctx)
}
