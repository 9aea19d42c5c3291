package capture

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
)

const (
	// looks is how often a root that keeps changing is looked at before it is left unjudged.
	looks = 3
	// tappedLinks bounds the changes that are remembered during one look.
	tappedLinks = 1_000_000
)

// judge reports the suspects that really differ. While writes flow, a document
// may only be behind. So the lanes are flushed and it is looked at again, and
// it counts only if the log shows no change to it from before the flush until
// after the look. Comparing two looks would not do: a value can change and change back.
func (v *verifier) judge(ctx context.Context) error {
	suspects := v.suspects
	v.suspects = nil
	if view, _ := v.job.Now(); v.outbox == nil || view.Holding() {
		return v.report(ctx, suspects) // nothing is on its way to the target
	}
	for range looks {
		if len(suspects) == 0 {
			return nil
		}
		findings, changed, err := v.lookWhileTapped(ctx, suspects)
		if err != nil {
			return err
		}
		suspects = slices.DeleteFunc(slices.Clone(findings), func(f finding) bool { return !changed(f.ID) })
		if err := v.report(ctx, slices.DeleteFunc(findings, func(f finding) bool { return changed(f.ID) })); err != nil {
			return err
		}
	}
	v.state.Unsettled += int64(len(suspects))
	return nil
}

// lookWhileTapped gives what still differs after a flush, and says which of those ids were changed meanwhile.
func (v *verifier) lookWhileTapped(ctx context.Context, suspects []finding) (findings []finding, changed func(id string) bool, err error) {
	var tapped []messages.Links
	var size int
	catchUp := func(context.Context) error { return nil }
	if v.log != nil {
		catchUp = v.log.catchUp
		v.log.setTap(func(window []messages.Links) {
			for _, links := range window {
				if size += len(links.Keeping) + len(links.Removing); size <= tappedLinks {
					tapped = append(tapped, links)
				}
			}
		})
		defer v.log.setTap(nil)
	}
	refs := make([]assemble.Ref, len(suspects))
	for i, suspect := range suspects {
		refs[i] = suspect.Ref
	}
	if err = catchUp(ctx); err == nil {
		err = v.finish(ctx)
	}
	if err == nil {
		findings, _, err = v.look(ctx, refs)
	}
	if err == nil && len(findings) > 0 {
		err = catchUp(ctx)
	}
	if v.log != nil {
		v.log.setTap(nil)
	}
	if err != nil || len(findings) == 0 || size > tappedLinks {
		return findings, func(string) bool { return true }, err
	}

	touched := make(map[string]bool, len(findings))
	for _, f := range findings {
		touched[f.ID] = false
	}
	byRoute := map[string][]string{}
	for _, links := range tapped {
		byRoute[links.Route] = append(append(byRoute[links.Route], links.Keeping...), links.Removing...)
	}
	for route, links := range byRoute {
		err := v.reader.Linked(ctx, route, links, func(keys []model.Key) error {
			for _, key := range keys {
				id := v.reader.Layout.ID(key)
				if _, suspect := touched[id]; suspect {
					touched[id] = true
				}
			}
			return nil
		})
		if err != nil {
			return nil, nil, fromSource(err)
		}
	}
	return findings, func(id string) bool { return touched[id] }, nil
}
