package remove

import (
	"context"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/target"
)

// abandonReplacements drops what deleted entities had in the target besides the places that readers use.
// It returns a warning for each entity for which that fails. After one failure it asks that pipeline's target no more.
func (s *Service) abandonReplacements(ctx context.Context, views []store.View) (left []model.Issue) {
	failures := map[string]error{}
	for _, v := range views {
		if v.Run == nil || !v.Pipeline.Target.Kind.ReplacesPlaces {
			continue
		}
		if failures[v.Pipeline.ID] == nil {
			failures[v.Pipeline.ID] = s.abandonReplacement(ctx, v)
		}
		if err := failures[v.Pipeline.ID]; err != nil {
			place := v.Pipeline.Target.Kind.PlaceName(&v.Entity.Definition)
			issue := model.TargetUnavailable.Issue("the target may still have a replacement of %s: %s", place, api.Reason(err))
			left = append(left, config.About(v, issue.AsWarning().WithHint("If a change of its mapping was under way, delete that by hand.")))
		}
	}
	return left
}

func (s *Service) abandonReplacement(ctx context.Context, v store.View) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connect.Timeout)
	defer cancel()
	server, release, err := s.Servers.Target(v.Pipeline)
	if err != nil {
		return err
	}
	defer release()
	destination, err := server.Open(ctx, target.Spec{Entity: v.Entity.Definition.Name, Destination: v.Entity.Definition.Destination})
	if place, ok := destination.(target.Replacer); ok {
		return place.Abandon(ctx)
	}
	return err
}
