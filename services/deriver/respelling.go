package deriver

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/target"
)

// keptGone is the most entries that store.RespellingRequest.Gone keeps.
const keptGone = 500

// A spellingWatch checks one window's roots for keys that have changed their spelling, as from abc to ABC. The sign is
// a root that is not new but has no document under its id. Its document may then be under the old spelling, which only
// a sweep can find.
//
// The check runs before the roots are published, since writing their documents removes the sign.
type spellingWatch struct {
	*deriver
	// inserted has the ids of the roots that are known to be new.
	inserted map[string]bool
	// findsGone is set if the log may omit a key's old spelling, so that a deleted root may have a document under another
	// id.
	findsGone bool
	asked     atomic.Bool
}

// watchSpellings returns the spellingWatch for a window, or nil if the window needs none.
func (d *deriver) watchSpellings(w *messages.Window) *spellingWatch {
	plan, layout := &d.job.View.Run.Plan, d.reader.Layout
	changed := w.Origin == messages.FromChanges || w.Origin == messages.FromFanOut
	if !changed && w.Origin != messages.FromRecheck || !d.job.MissesRespellings(plan, &layout.IDs) {
		return nil
	}
	watch := &spellingWatch{deriver: d, inserted: map[string]bool{}}
	watch.findsGone = changed && d.job.View.Pipeline.Source.Kind.OmitsOldSpelling
	if plan.SharedKey {
		return watch // Several rows can share a root key, so even a new row may change the spelling of an existing root.
	}
	for _, links := range w.Links {
		for _, key := range links.Inserted {
			watch.inserted[layout.ID(model.Key(key))] = true
		}
	}
	return watch
}

// inspect asks the capture for a sweep if one of the roots may have been respelled.
func (s *spellingWatch) inspect(ctx context.Context, roots []messages.Root) error {
	missing, err := s.withoutDocument(ctx, slices.DeleteFunc(slices.Clone(roots), func(r messages.Root) bool { return s.inserted[r.ID] }))
	if err != nil {
		return err
	}
	refs := lists.Map(missing, func(r messages.Root) assemble.Ref { return assemble.Ref{Key: model.Key(r.Key), ID: r.ID} })
	found, err := s.reader.Find(ctx, refs)
	if err != nil {
		return model.Blame(model.SourceUnavailable, err)
	}
	var live bool
	var gone []uint64
	for i, root := range missing {
		if found[i] != "" {
			live = true
		} else if (root.MayDelete || root.Defer) && s.findsGone {
			gone = append(gone, document.Spellings(model.Key(root.Key)))
		}
	}
	if gone == nil && (!live || s.asked.Load()) {
		return nil
	}
	_, err = s.job.Env.Store.Requests.Upsert(ctx, s.job.View.ID(), func(r *store.Requests) error {
		r.Respelling.Serial++
		all := append(slices.DeleteFunc(r.Respelling.Gone, func(known uint64) bool { return slices.Contains(gone, known) }), gone...)
		r.Respelling.Gone = all[max(len(all)-keptGone, 0):]
		return nil
	})
	if err == nil {
		s.asked.Store(true)
	}
	return err
}

// withoutDocument returns the roots whose id has no document in the target.
func (s *spellingWatch) withoutDocument(ctx context.Context, roots []messages.Root) ([]messages.Root, error) {
	if len(roots) == 0 {
		return nil, nil
	}
	destination, err := s.job.Destination(ctx, s.reader.Layout)
	if err != nil {
		return nil, err
	}
	_, missing, err := target.Stored(ctx, destination, roots, func(r messages.Root) string { return r.ID })
	return missing, model.Blame(model.TargetUnavailable, err)
}
