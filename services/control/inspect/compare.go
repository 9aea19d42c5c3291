package inspect

import (
	"context"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/control/policy"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

const maxDifferingFields = 20

// Compare compares the documents of some roots with what the source gives now. Like a verification, it compares the real
// values, including any that a preview or a policy would mask.
func (s *Service) Compare(ctx context.Context, pipeline, entity string, request api.GetRequest) (api.Comparisons, error) {
	v, err := s.Config.View(ctx, pipeline, entity)
	switch {
	case err != nil:
		return api.Comparisons{}, err
	case v.Pipeline.Target.Kind.AppendOnly():
		return api.Comparisons{}, api.Refuse(config.About(v, api.FeedKeepsNothing("compared")))
	case len(request.RootKeys) == 0 || len(request.RootKeys) > maxPreview:
		issue := model.InvalidRequest.Issue("rootKeys has %d keys, and must have from 1 to %d", len(request.RootKeys), maxPreview)
		return api.Comparisons{}, api.Refuse(issue)
	}
	ctx, cancel := context.WithTimeout(ctx, connect.AskTimeout)
	defer cancel()
	// A caller who may not read the documents may not compare them either.
	policyMask, err := s.Policy.StoredMaskOf(ctx, v)
	if err != nil {
		return api.Comparisons{}, err
	}
	var found []api.Comparison
	err = s.Servers.WithDestination(ctx, v, func(d connect.Destination) error {
		keys, unmatched, err := keysOf(d.Layout, request.RootKeys)
		if err != nil {
			return err
		}
		stored, err := d.Get(ctx, lists.Map(keys, d.Layout.ID))
		if err != nil {
			return err
		}
		found, err = s.compareWithSource(ctx, v, d, keys, stored)
		if err != nil && policyMask != nil {
			return policy.WithoutSourceMessage(connect.SourceRefusal(err)) // The database's message may quote a masked value.
		} else if err != nil {
			return connect.SourceRefusal(err)
		}
		for _, key := range unmatched {
			found = append(found, api.Comparison{RootKey: key, Result: api.ComparedAbsent, Fields: []string{}})
		}
		return nil
	})
	return api.Comparisons{Comparisons: found}, err
}

func (s *Service) compareWithSource(
	ctx context.Context, v store.View, d connect.Destination, keys []model.Key, stored [][]byte,
) ([]api.Comparison, error) {
	src, err := s.Connections.Source(v.Pipeline)
	if err != nil {
		return nil, err
	}
	definition := &v.Entity.Definition
	assembler := assemble.Assembler{Source: src, Layout: d.Layout, Options: definition.Model.Options, AnyReplica: definition.SnapshotOnly}
	if v.Run != nil {
		assembler.Settings = v.Run.Surroundings.Settings
	}
	found := make([]api.Comparison, len(keys))
	err = assembler.Build(ctx, keys, func(i int, built document.Built) error {
		found[i] = api.Comparison{RootKey: api.RootKeyOf(keys[i]), Result: compareRoot(d, keys[i], stored[i], built), Fields: []string{}}
		if found[i].Result == api.ComparedStale {
			found[i].Fields = lists.OrEmpty(document.Diff(stored[i], built.Body, maxDifferingFields))
		}
		return nil
	})
	return found, err
}

func compareRoot(d connect.Destination, key model.Key, stored []byte, built document.Built) api.ComparisonResult {
	switch rootless := d.Layout.Absent(built, d.Layout.ID(key)); {
	case rootless && stored == nil:
		return api.ComparedAbsent
	case rootless:
		return api.ComparedOrphaned
	case built.Problem != nil:
		return api.ComparedUnbuildable
	case stored == nil:
		return api.ComparedMissing
	case d.Equal(stored, built.Body):
		return api.ComparedEqual
	}
	return api.ComparedStale
}
