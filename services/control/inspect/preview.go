package inspect

import (
	"cmp"
	"context"
	"maps"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/control/examine"
	"github.com/rootstream/rootstream/services/control/policy"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
)

const (
	defaultPreview = 10
	maxPreview     = 50
)

// Preview builds documents of an entity that need not be saved, as the
// assembler would, with personal data masked. It writes nothing.
func (s *Service) Preview(
	ctx context.Context, pipeline, agent string, submitted examine.Submission, request api.PreviewOptions,
) (api.Preview, error) {
	p, err := s.Config.SourceAgent(ctx, pipeline, agent)
	if err != nil {
		return api.Preview{}, err
	}
	if submitted.Unreadable {
		return api.Preview{}, api.Refuse(submitted.Issues...)
	}
	return s.preview(ctx, p, examine.NewCandidate(submitted), request)
}

// PreviewSaved is Preview for an entity that is saved.
func (s *Service) PreviewSaved(ctx context.Context, pipeline, entity string, request api.PreviewOptions) (api.Preview, error) {
	v, err := s.Config.View(ctx, pipeline, entity)
	if err != nil {
		return api.Preview{}, err
	}
	c := &examine.Candidate{Definition: v.Entity.Definition, Saved: &v, Stored: true}
	if c.Definition.Table != nil {
		c.Definition.Table = new(*c.Definition.Table)
	}
	return s.preview(ctx, v.Pipeline, c, request)
}

func (s *Service) preview(ctx context.Context, p *model.Pipeline, c *examine.Candidate, request api.PreviewOptions) (api.Preview, error) {
	if request.Limit < 0 {
		return api.Preview{}, api.Refuse(model.InvalidRequest.Issue("limit cannot be negative"))
	}
	if len(request.RootKeys) > maxPreview {
		issue := model.LimitExceeded.Issue("rootKeys has %d keys, and a preview has at most %d", len(request.RootKeys), maxPreview)
		return api.Preview{}, api.Refuse(issue)
	}
	ctx, cancel := context.WithTimeout(ctx, connect.AskTimeout)
	defer cancel()
	x := s.Examine.Open(ctx, p, false)
	defer x.Close()
	if x.SourceErr != nil {
		return api.Preview{}, connect.SourceRefusal(x.SourceErr)
	}
	// Documents can be built whether or not their changes can be followed. Their keys, orders and masks depend on what views hold.
	c.UnfoldViews = !c.Definition.SnapshotOnly
	c.Definition.SnapshotOnly = true
	if policy.CallerOf(ctx).AlwaysMasked {
		c.Definition.PersonalData = withoutUnmarking(c.Definition.PersonalData)
	}
	x.Complete(ctx, c)
	if c.Plan() == nil || model.HasErrors(c.Issues) {
		return api.Preview{}, api.Refuse(c.Issues...)
	}
	readsMasked, err := checkPreview(c, request)
	if err != nil {
		return api.Preview{}, err
	}
	preview, err := buildPreview(ctx, x, c, request)
	if readsMasked && err != nil {
		return api.Preview{}, policy.WithoutSourceMessage(api.RefusalOf(err))
	}
	for i, d := range preview.Documents {
		if readsMasked {
			preview.Documents[i].SizeBytes = len(d.Body) // The real size would reveal the length of a masked value.
		}
	}
	return preview, err
}

func buildPreview(ctx context.Context, x *examine.Examiner, c *examine.Candidate, request api.PreviewOptions) (api.Preview, error) {
	definition := &c.Definition
	layout := document.NewLayout(definition, c.Plan(), x.TargetKind())
	assembler := assemble.Assembler{Source: x.Source, Layout: layout, Options: definition.Model.Options, AnyReplica: true}
	keys, unmatched, err := keysOf(layout, request.RootKeys)
	if err == nil && len(request.RootKeys) == 0 {
		keys, err = assembler.Keys(ctx, "", min(cmp.Or(request.Limit, defaultPreview), maxPreview))
	}
	if err != nil {
		return api.Preview{}, connect.SourceRefusal(err)
	}
	preview := api.Preview{
		Documents: []api.Document{}, MissingRootKeys: []api.RootKey{}, Failures: []api.Failure{}, Issues: lists.OrEmpty(c.Issues),
	}
	mask, owners := policy.NewMask(layout, c.Analysis), map[string]model.Key{}
	err = assembler.Build(ctx, keys, func(i int, built document.Built) error {
		if built.Body == nil && built.Problem == nil {
			preview.MissingRootKeys = append(preview.MissingRootKeys, givenKey(x.Hasher, layout, request.RootKeys, keys[i], mask))
			return nil
		}
		key := cmp.Or(built.Key, keys[i])
		id := layout.ID(key)
		if owner, taken := owners[id]; taken && owner == key {
			return nil
		} else if taken && built.Problem == nil {
			built.Problem = new(model.RootIDCollision.Issue("another root of this preview has the same id"))
		}
		shownKey, shownID := mask.Identify(x.Hasher, key, id)
		if built.Problem != nil {
			issue := *built.Problem
			issue.Entity, issue.Detail = definition.Name, ""
			preview.Failures = append(preview.Failures, api.Failure{
				RootKey: shownKey, DocumentID: shownID, Issue: issue, StopsEntity: definition.WriteStrategy == model.WriteFail,
			})
			return nil
		}
		owners[id] = key
		body, paths, err := mask.Apply(built.Body)
		preview.Documents = append(preview.Documents, api.Document{
			RootKey: shownKey, DocumentID: shownID, Body: body, SizeBytes: len(built.Body), MaskedPaths: paths,
		})
		return err
	})
	if err != nil {
		return api.Preview{}, connect.SourceRefusal(err)
	}
	preview.MissingRootKeys = append(preview.MissingRootKeys, unmatched...)
	return preview, nil
}

// givenKey returns a key as the caller wrote it, unmasked since the caller knows it already. A key that the caller did not
// give is masked.
func givenKey(hasher *model.Hasher, layout *document.Layout, given []api.RootKey, key model.Key, mask *policy.Mask) api.RootKey {
	for _, values := range given {
		if keys, _, _ := keysOf(layout, []api.RootKey{values}); len(keys) == 1 && keys[0] == key {
			return values
		}
	}
	shown, _ := mask.Identify(hasher, key, "")
	return shown
}

// checkPreview refuses to find a root by a masked key, and reports whether the model reads a masked column.
func checkPreview(c *examine.Candidate, request api.PreviewOptions) (readsMasked bool, err error) {
	root := &c.Analysis.Levels[0]
	if _, found := c.Masked.Behind(root, c.Plan().Root.Key...); found && len(request.RootKeys) > 0 {
		return true, api.Refuse(policy.MaskedKey())
	}
	_, readsMasked = c.Masked.ReadBy(c.Analysis)
	return readsMasked, nil
}

// withoutUnmarking drops the overrides that declare a column not to be personal data, and keeps the overrides that mark one.
func withoutUnmarking(overrides map[string]bool) map[string]bool {
	overrides = maps.Clone(overrides)
	maps.DeleteFunc(overrides, func(_ string, personal bool) bool { return !personal })
	return overrides
}
