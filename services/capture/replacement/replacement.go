// Package replacement moves readers to a new place in the target when the entity calls for another form, such as another mapping
// of a search index. See target.Replacer.
//
// The target records which replacement there is, and the entity's progress whether a sweep has filled it. Each session compares
// the two, so it goes on from wherever the last one ended.
package replacement

import (
	"context"
	"errors"
	"strings"

	"github.com/rootstream/rootstream/services/capture/agenda"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/streams/lease"
)

// A Keeper looks after one entity's replacements. It does nothing for a kind of target that has none.
type Keeper struct {
	job      *supervise.Job
	layout   *document.Layout
	agenda   agenda.Agenda
	progress *progress.Recorder
	// looked is closed once the progress has the replacement that this session's definition calls for.
	looked chan struct{}
}

// NewKeeper makes the keeper of a session.
func NewKeeper(owed agenda.Agenda, layout *document.Layout, recorder *progress.Recorder) *Keeper {
	return &Keeper{job: owed.Job, layout: layout, agenda: owed, progress: recorder, looked: make(chan struct{})}
}

// Run replaces the entity's place whenever that is called for, until ctx ends.
// It keeps looking, since a capture that has lost its lease may still make a replacement of its own.
func (k *Keeper) Run(ctx context.Context) error {
	if !k.job.TargetKind().ReplacesPlaces {
		return nil
	}
	if err := k.look(ctx); err != nil {
		return err
	}
	close(k.looked)
	for {
		if err := k.complete(ctx); err != nil {
			return err
		}
		if err := k.Tidy(ctx); err != nil {
			return err
		}
		if err := k.look(ctx); err != nil {
			return err
		}
	}
}

// look asks the target for the replacement. If it is a new one, recording its name puts a sweep on the agenda.
func (k *Keeper) look(ctx context.Context) error {
	var name string
	err := k.retry(ctx, func(ctx context.Context, place target.Replacer) (err error) {
		name, err = place.Replacement(ctx)
		return err
	})
	if err != nil || name == k.progress.Read().Replacement.Name {
		return err
	}
	return k.progress.Record(ctx, func(p *store.Progress) {
		p.Replacement.Name = name
		if name != "" {
			p.Replacement.Serial++
		}
	})
}

// complete returns when there is no replacement left to switch to.
func (k *Keeper) complete(ctx context.Context) error {
	for k.progress.Read().Replacement.Name != "" {
		filled := func(p store.Progress) bool {
			view, _ := k.job.Now()
			return !k.agenda.OwesWrites(view, p)
		}
		if err := k.until(ctx, filled); err != nil {
			return err
		}
		if err := k.retry(ctx, k.switchOver); err != nil {
			return err
		}
		if err := k.look(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (k *Keeper) switchOver(ctx context.Context, place target.Replacer) error {
	if err := lease.Confirm(ctx); err != nil {
		return err
	}
	name := k.progress.Read().Replacement.Name
	lacking, err := place.Switch(ctx, name)
	switch {
	case errors.Is(err, target.ErrReplacementGone):
		return nil
	case err != nil:
		return err
	case len(lacking) > 0:
		const shown = 5
		issue := model.ReplacementIncomplete.Issue("readers are not switched to %s, since it lacks documents that they have now", name)
		issue.Detail = "ids " + strings.Join(lacking[:min(len(lacking), shown)], ", ")
		return issue.Transient()
	}
	k.job.Log.Info().Str("replacement", name).Msg("readers switched")
	return nil
}

// Tidy drops the places that readers have been switched away from. It first gives their last reads an ack wait to end.
// A failure is only logged, and only once, since readers and writers do not need it to succeed.
func (k *Keeper) Tidy(ctx context.Context) error {
	for first := true; k.job.TargetKind().ReplacesPlaces; first = false {
		if err := k.job.Streams.Pause(ctx, k.job.Env.Bus.AckWait()); err != nil {
			return err
		}
		place, err := k.open(ctx)
		if err == nil {
			err = place.DropReplaced(ctx)
		}
		if err == nil || model.HasCode(err, model.TargetNotFound) {
			break
		}
		if first && ctx.Err() == nil && k.job.View.Active() {
			k.job.Log.Warn().Err(err).Msg("could not drop what has been replaced in the target")
		}
	}
	return nil
}

// Await returns once readers have the place that the entity calls for, and their searches see all that has been written to it.
func (k *Keeper) Await(ctx context.Context) error {
	if !k.job.TargetKind().ReplacesPlaces {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-k.looked:
	}
	if err := k.until(ctx, func(p store.Progress) bool { return p.Replacement.Name == "" }); err != nil {
		return err
	}
	return k.retryAs(ctx, "search", func(ctx context.Context, place target.Replacer) error {
		if searched, ok := place.(target.Searched); ok {
			return searched.MakeSearchable(ctx)
		}
		return nil
	})
}

func (k *Keeper) until(ctx context.Context, met func(store.Progress) bool) error {
	for {
		recorded, changed := k.progress.Recorded(), k.job.Env.Mirror.ChangedFor(k.job.View.ID())
		if met(k.progress.Read()) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-recorded:
		case <-changed:
		}
	}
}

func (k *Keeper) open(ctx context.Context) (target.Replacer, error) {
	destination, err := k.job.Destination(ctx, k.layout)
	if err != nil {
		return nil, err
	}
	place, ok := destination.(target.Replacer)
	if !ok {
		return nil, model.UnsupportedByConnector.Issue("the connector says that it replaces its destinations, but cannot").Fatal()
	}
	return place, nil
}

func (k *Keeper) retry(ctx context.Context, work func(context.Context, target.Replacer) error) error {
	return k.retryAs(ctx, "replacement", work)
}

// retryAs repeats work until it succeeds or fails fatally. Its failures show in status under the worker's name.
func (k *Keeper) retryAs(ctx context.Context, worker string, work func(context.Context, target.Replacer) error) error {
	var place target.Replacer
	return k.job.Reporter(worker).Retry(ctx, func(ctx context.Context) (err error) {
		if place == nil {
			if place, err = k.open(ctx); err != nil {
				return err
			}
		}
		err = work(ctx, place)
		if model.HasCode(err, model.TargetNotFound) {
			return model.IssueOf(err, model.TargetNotFound).Transient() // The watcher of marks decides when that stops the entity.
		}
		return failure.OfTarget(err)
	})
}
