package operate

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// Emptyings counts the documents that a start with EmptyFirst would delete now.
func (s *Service) Emptyings(ctx context.Context, selection api.Selection) (api.Emptyings, error) {
	views, err := s.Config.SelectedWritable(ctx, selection)
	if err != nil {
		return api.Emptyings{}, err
	}
	entities, err := config.InParallel(ctx, views, s.emptying)
	return api.Emptyings{Entities: entities}, err
}

func (s *Service) emptying(ctx context.Context, v store.View) (api.Emptying, error) {
	target, definition := v.Pipeline.Target.Kind, &v.Entity.Definition
	if target.AppendOnly() {
		return api.Emptying{EntityRef: config.RefOf(v), Place: "the feed", Whole: true, Feed: true}, nil
	}
	emptying := api.Emptying{EntityRef: config.RefOf(v), Place: target.PlaceName(definition)}
	err := s.Servers.WithDestination(ctx, v, func(d connect.Destination) error {
		keyspaces := []document.IDs{d.Layout.IDs}
		if v.Run != nil && target.HoldsDocuments() && v.Run.Fingerprint().Place == store.PlaceOf(v.Pipeline, definition) {
			for _, earlier := range v.Run.Keyspaces {
				keyspaces = append(keyspaces, document.NewIDs(earlier.Key, earlier.Mapping, target))
			}
		}
		owner := definition.Destination.OwnsCollection || target.HoldsRows()
		for i, ids := range keyspaces {
			emptying.Whole = emptying.Whole || owner && ids.Covers("")
			err := d.List(ctx, ids.Prefix(), func(page []string) error {
				for _, id := range page {
					if slices.IndexFunc(keyspaces, func(other document.IDs) bool { return emptied(&other, id, owner) }) == i {
						emptying.Documents++
					}
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	if model.HasCode(err, model.TargetNotFound) {
		err = nil
	}
	return emptying, err
}

// emptied reports whether emptying deletes the document with this id. If the ids have no prefix and the entity does not own
// the place, an id that cannot be parsed as a key is kept, since somebody else may have written it.
func emptied(ids *document.IDs, id string, ownsPlace bool) bool {
	_, explained := ids.KeyOfID(id)
	return ids.Covers(id) && (explained || ownsPlace || ids.Prefix() != "")
}

// Refills counts the rows that a start would delete even without EmptyFirst, because its snapshot empties and refills a
// table. Empty tables are left out.
func (s *Service) Refills(ctx context.Context, selection api.Selection, withSnapshot bool) (api.Emptyings, error) {
	views, err := s.Config.SelectedWritable(ctx, selection)
	if err != nil {
		return api.Emptyings{}, err
	}
	views = slices.DeleteFunc(slices.Clone(views), func(v store.View) bool { return !refills(v, withSnapshot) })
	entities, err := config.InParallel(ctx, views, s.emptying)
	return api.Emptyings{Entities: lists.OrEmpty(slices.DeleteFunc(entities, func(e api.Emptying) bool { return e.Documents == 0 }))}, err
}

// refills reports whether a start would empty and refill the entity's table without being asked to.
func refills(v store.View, withSnapshot bool) bool {
	return v.Entity.Definition.RefillsTable(v.Pipeline.Target.Kind) && (withSnapshot || startCopies(v))
}

// startCopies reports whether a plain start would set off a snapshot.
func startCopies(v store.View) bool { return !working(v) && v.State().Asked().Snapshot }
