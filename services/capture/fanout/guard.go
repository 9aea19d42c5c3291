package fanout

import (
	"context"
	"errors"
	"slices"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/target"
)

var errOverLimit = errors.New("more documents have lost their roots than the limit")

func (r *Runner) guarded() bool { return r.reader.Options.DeleteLimit() > 0 }

// Guard applies the delete guard to the pending fan-outs. Call it after the log has been published, and before deletes are: a root may
// be gone because of a link that was set aside.
//
// It counts the documents that have lost their roots, beside the live changes. If they are too many it publishes the links as a window,
// which the deriver holds like any other. The caller's deletes then queue behind that window.
func (r *Runner) Guard(ctx context.Context) error {
	if !r.guarded() {
		return nil
	}
	// Two callers must not both publish the links, or the operator would have to release them twice.
	select {
	case r.counting <- struct{}{}:
		defer func() { <-r.counting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	pending, err := r.Pending(ctx)
	if err != nil {
		return err
	}
	links, passed := removing(pending)
	err = r.countGone(ctx, links, max(int64(r.reader.Options.DeleteLimit())-passed, 0))
	searchFailed := errors.Is(err, source.ErrSearchFailed)
	if !searchFailed && !errors.Is(err, errOverLimit) {
		return err
	}
	if err := r.outbox.PublishFanOuts(ctx, links, passed, pending.Oldest().Since); err != nil || !searchFailed {
		return err
	}
	// The deriver cannot count this window either, so it does not hold it but asks for a refresh. The caller has to see that request,
	// or its deletes would pass uncounted.
	return r.outbox.AwaitPublished(ctx)
}

// removing returns the pending links that may have removed roots, and the deletes that have passed the guard beside them.
func removing(pending store.FanOuts) (routes []messages.Links, passed int64) {
	for route, fanOuts := range pending.Routes {
		links := messages.Links{Route: route}
		for link, fanOut := range fanOuts {
			if request := fanOut.Pending(); request.Removing {
				links.Removing = append(links.Removing, link)
				passed = max(passed, request.Passed)
			}
		}
		if len(links.Removing) > 0 {
			routes = append(routes, links)
		}
	}
	return routes, passed
}

// countGone returns errOverLimit if the links lead to more than limit roots that are gone and have a document.
func (r *Runner) countGone(ctx context.Context, routes []messages.Links, limit int64) error {
	stored := map[uint64]struct{}{}
	count := func(keys []model.Key) error {
		for batch := range slices.Chunk(keys, r.job.Limits().MaxBatchSize) {
			ids, err := r.orphansAmong(ctx, batch)
			if err != nil {
				return err
			}
			for _, id := range ids {
				stored[store.HashID(id)] = struct{}{}
			}
			if int64(len(stored)) > limit {
				return errOverLimit
			}
		}
		return nil
	}
	for _, links := range routes {
		if err := r.reader.Linked(ctx, links.Route, links.Removing, count); err != nil {
			if errors.Is(err, errOverLimit) || errors.Is(err, source.ErrSearchFailed) {
				return err
			}
			return failure.OfSource(err)
		}
	}
	return nil
}

// orphansAmong returns the ids of the keys that have a document and no root.
func (r *Runner) orphansAmong(ctx context.Context, keys []model.Key) ([]string, error) {
	refs := lists.Map(keys, func(key model.Key) assemble.Ref { return assemble.Ref{Key: key, ID: r.reader.Layout.ID(key)} })
	found, err := r.reader.Find(ctx, refs)
	if err != nil {
		return nil, err
	}
	var gone []string
	for i, ref := range refs {
		if found[i] == "" {
			gone = append(gone, ref.ID)
		}
	}
	if len(gone) == 0 {
		return nil, nil
	}
	destination, err := r.job.Destination(ctx, r.reader.Layout)
	if err != nil {
		return nil, err
	}
	orphans, _, err := target.Stored(ctx, destination, gone, func(id string) string { return id })
	return orphans, failure.OfTarget(err)
}
