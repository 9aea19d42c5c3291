package edit

import (
	"context"
	"errors"
	"slices"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/browse"
	"github.com/rootstream/rootstream/services/control/examine"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// Validate gives every issue of some entities, against their models, the source
// and the target, and says what saving them would do. It saves nothing.
func (s *Service) Validate(ctx context.Context, pipeline string, submitted []examine.Submission) (api.Validation, error) {
	p, err := s.Config.Pipeline(ctx, pipeline)
	if err != nil {
		return api.Validation{}, err
	}
	e, err := s.editOf(ctx, p, submitted)
	if err != nil {
		return api.Validation{}, err
	}
	e.settle(s.Mirror.Views())
	s.checkSizes(e)
	return e.validation(), nil
}

// Normalise gives the definitions that a save would store. Issues are ignored, except that an unreadable submission is refused.
func (s *Service) Normalise(ctx context.Context, p *model.Pipeline, submitted []examine.Submission) ([]model.Entity, error) {
	e, err := s.editOf(ctx, p, submitted)
	if err != nil {
		return nil, err
	}
	definitions := make([]model.Entity, len(e.candidates))
	for i, c := range e.candidates {
		if c.Unreadable {
			return nil, api.Refuse(c.Issues...)
		}
		definitions[i] = c.Definition
	}
	return definitions, nil
}

// Save stores entities, all or none. With resync, the entities that the change outdates are copied again instead of being
// stopped. A refusal raises a notification.
func (s *Service) Save(
	ctx context.Context, pipeline string, submitted []examine.Submission, resync bool,
) ([]browse.SavedEntity, api.SaveReport, error) {
	p, err := s.Config.Writable(ctx, pipeline)
	if err != nil {
		return nil, api.SaveReport{}, err
	}
	e, err := s.editOf(ctx, p, submitted)
	if err != nil {
		return nil, api.SaveReport{}, err
	}
	e.options.Resync = resync
	if resync && p.Target.Kind.RefillsTables {
		x := s.Examine.Open(ctx, p, true)
		err = e.checkRefills(ctx, x, s.Mirror.Views())
		x.Close()
	}
	if err == nil {
		err = s.commit(ctx, e)
	}
	if err != nil {
		if refusal, ok := errors.AsType[*api.Refusal](err); ok {
			refusal.NotificationID = s.notify(ctx, store.Notification{PipelineID: p.ID, Issue: refusalNotice(refusal)})
		}
		return nil, api.SaveReport{}, err
	}
	validation := e.validation()
	var saved []browse.SavedEntity
	report := api.SaveReport{Issues: validation.Issues, Changes: validation.Entities}
	for _, step := range e.steps {
		saved = append(saved, browse.SavedEntityOf(&step.record))
		report.ResyncDue = report.ResyncDue || step.record.ResyncDue()
	}
	return saved, report, nil
}

// refusalNotice describes a refused save for a notification. It lists only the codes, since a message can quote a statement.
func refusalNotice(refusal *api.Refusal) model.Issue {
	var codes []string
	for _, issue := range refusal.Issues {
		if isError(issue) && !slices.Contains(codes, string(issue.Code)) {
			codes = append(codes, string(issue.Code))
		}
	}
	notice := refusal.Code.Issue("a save was refused with %s", api.CommaList(codes)).AsError()
	if entity := refusal.Issues[0].Entity; api.CheckName("entity", entity) == nil {
		notice.Entity = entity
	}
	return notice
}

// maxEntities is the most entities that one request may have.
const maxEntities = 2000

func checkCount(entities int) error {
	if entities > maxEntities {
		return api.Refuse(model.LimitExceeded.Issue("the request has %d entities, and the limit is %d", entities, maxEntities))
	}
	return nil
}

func (s *Service) editOf(ctx context.Context, p *model.Pipeline, submitted []examine.Submission) (*edit, error) {
	switch {
	case p.Source == nil:
		return nil, api.Refuse(api.NoAgent(p, "source"))
	case p.Target == nil:
		return nil, api.Refuse(api.NoAgent(p, "target"))
	case len(submitted) == 0:
		return nil, api.Refuse(model.InvalidRequest.Issue("entities is empty").WithHint("Give at least one entity."))
	}
	if err := checkCount(len(submitted)); err != nil {
		return nil, err
	}
	e, views := &edit{saved: p, pipeline: p}, s.Config.ViewsOf(p)
	for _, submission := range submitted {
		c := examine.NewCandidate(submission)
		c.Identify(submission, p, views)
		e.candidates = append(e.candidates, c)
	}
	x := s.Examine.Open(ctx, p, true)
	defer x.Close()
	if x.TargetErr != nil {
		e.issues = append(e.issues, examine.TargetUnchecked(x.TargetErr))
	}
	if err := x.CheckAll(ctx, e.candidates); err != nil {
		return nil, err
	}
	s.locate(ctx, e, x)
	return e, nil
}

// CheckAdding returns the issues of adding restored entities to the pipeline p. saved is nil if the pipeline is new too. It
// contacts neither the source nor the target.
func (s *Service) CheckAdding(saved, p *model.Pipeline, entities []*store.Entity) []model.Issue {
	e := &edit{saved: saved, pipeline: p}
	for _, entity := range entities {
		e.candidates = append(e.candidates, &examine.Candidate{Definition: entity.Definition, Columns: entity.Columns})
	}
	e.settle(s.Mirror.Views())
	s.checkSizes(e)
	return e.validation().Issues
}

func isError(issue model.Issue) bool { return issue.Severity == model.SeverityError }
