package operate

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

func checkLimit(most *int64) error {
	if most != nil && *most < 0 {
		return api.Refuse(model.InvalidRequest.Issue("the most deletes cannot be a negative number").WithHint("Give a number from 0 up."))
	}
	return nil
}

func notConfirmed(what string, deletes, confirmed int64) model.Issue {
	return model.TooManyDeletes.Issue("%s would delete %d documents, and %d were confirmed; nothing was changed", what, deletes, confirmed)
}

// checkEmptying counts again what a start would delete, and refuses one that would go past its limits. It returns the counts by entity id.
func (s *Service) checkEmptying(ctx context.Context, views []store.View, o api.StartOptions) (map[string]int64, error) {
	confirmed := len(o.MaxDeletes) > 0
	views = slices.DeleteFunc(slices.Clone(views), func(v store.View) bool {
		empties := !o.FromNow && (o.EmptyFirst || refills(v, o.Snapshot))
		return !empties || !confirmed && v.Entity.Definition.Model.Options.DeleteLimit() == 0
	})
	emptyings, err := config.InParallel(ctx, views, s.emptying)
	if err != nil {
		return nil, err
	}
	counts := map[string]int64{}
	var issues []model.Issue
	for i, e := range emptyings {
		counts[e.EntityID] = e.Documents
		if confirmed {
			issues = append(issues, CheckEmptied(o.MaxDeletes, e.Name, e.Documents)...)
			continue
		}
		found, err := s.checkUnconfirmed(ctx, views[i], e.Documents, o.EmptyFirst)
		if err != nil {
			return nil, err
		}
		issues = append(issues, found...)
	}
	if len(issues) > 0 {
		return nil, api.Refuse(issues...)
	}
	return counts, nil
}

// CheckEmptied gives an error if emptying would delete more of an entity's documents than were confirmed. limits must not be empty.
func CheckEmptied(limits api.DeleteLimits, entity string, documents int64) []model.Issue {
	most := *limits.Of(entity)
	if documents <= most {
		return nil
	}
	issue := notConfirmed("emptying the target", documents, most).
		WithHint("If the deletes are meant, confirm the new number. If it keeps growing, stop the entity first.")
	issue.Entity = entity
	return []model.Issue{issue}
}
