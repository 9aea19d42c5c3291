package operate

import (
	"context"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/control/policy"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
	"github.com/rootstream/rootstream/streams/timing"
)

// A waiter is the state of Wait for one entity. serial numbers the request that the entity's capture has to answer.
type waiter struct {
	api.EntityWaited
	serial uint64
	// refusedSince is when the wait first saw the entity being refused a login or a privilege. It is zero while there is no refusal.
	refusedSince time.Time
	// nextCheck is when the entity's failures are next read.
	nextCheck time.Time
}

// refusalGracePeriod is how long a refused login or privilege must last to end a wait. Workers retry more often than that,
// so a wait that begins just after the problem was fixed does not fail on the old refusal.
var refusalGracePeriod = 3 * timing.FailureBackoff().Longest

// Wait returns once everything that was committed before the call is in the target. That includes finishing a pending start,
// a snapshot and the snapshot's sweep. If an entity is stopped, held or failed, Wait returns at once with Done false. It
// does the same after refusalGracePeriod if an entity is refused a login or a privilege. A timeout of 0 means none.
func (s *Service) Wait(ctx context.Context, selection api.Selection, timeout time.Duration) (api.Waited, error) {
	started := time.Now()
	views, err := s.Config.Selected(ctx, selection)
	if err != nil {
		return api.Waited{}, err
	}
	caughtUp := api.BeginStep(ctx, api.StepWaiting, len(views))
	waiters, err := config.InParallel(ctx, views, func(ctx context.Context, v store.View) (*waiter, error) {
		progress, _, err := s.Store.Progress.GetOrZero(ctx, v.ID())
		if err != nil {
			return nil, err
		}
		requests, err := s.Store.Requests.Upsert(ctx, v.ID(), func(r *store.Requests) error {
			// After a crash, a NATS server that does not sync to disk may have kept an answer but lost its request. So the new serial
			// must exceed both.
			r.Wait = max(r.Wait, progress.Wait.Serial) + 1
			return nil
		})
		if err != nil {
			return nil, err
		}
		waited := api.EntityWaited{EntityRef: config.RefOf(v)}
		return &waiter{EntityWaited: waited, serial: requests.Wait, nextCheck: started.Add(time.Second)}, nil
	})
	if err != nil {
		return api.Waited{}, err
	}
	queue := waitQueue{pending: waiters, poll: s.poll, mirror: s.Mirror, caughtUp: caughtUp}
	timedOut := false
	for backoff := (timing.Backoff{First: 5 * time.Millisecond, Longest: 200 * time.Millisecond}); ; {
		if err := queue.round(ctx, pendingPerRound); err != nil {
			return api.Waited{}, err
		}
		if len(queue.pending) == 0 || queue.failed {
			break
		}
		timedOut = timeout > 0 && time.Since(started) > timeout
		if timedOut {
			break
		}
		if err := backoff.Wait(ctx); err != nil {
			return api.Waited{}, err
		}
	}
	if len(queue.pending) > pendingPerRound { // The last round may have passed over some that are done.
		if err := queue.round(ctx, len(queue.pending)); err != nil {
			return api.Waited{}, err
		}
	}
	survey := s.Store.Survey(ctx, len(waiters))
	entities, err := config.InParallel(ctx, waiters, func(ctx context.Context, w *waiter) (api.EntityWaited, error) {
		v, exists := s.Mirror.View(w.EntityID)
		if !exists {
			return w.EntityWaited, nil
		}
		status, err := conditionOf(ctx, survey, v)
		w.State = status.State
		if timedOut && !w.Done && w.Error == nil {
			w.Error = new(config.About(v, timeoutIssue(timeout, status.Error)))
		}
		return w.EntityWaited, err
	})
	return api.Waited{Done: len(queue.pending) == 0, Entities: entities}, err
}

func timeoutIssue(timeout time.Duration, cause *model.Issue) model.Issue {
	if cause == nil {
		return model.WaitTimedOut.Issue("the entity has not caught up after %v", timeout)
	}
	return model.WaitTimedOut.Issue("the entity has not caught up after %v: %s: %s", timeout, cause.Code, cause.Message).
		WithHint("%s", cause.Hint)
}

// poll marks a waiter as done, or gives it the reason why it never will be.
func (s *Service) poll(ctx context.Context, w *waiter) error {
	if w.Done {
		return nil
	}
	v, exists := s.Mirror.View(w.EntityID)
	if !exists {
		w.State, w.Error = syncstatus.StateStopped, new(model.NotFound.Issue("the entity %q was deleted", w.Name))
		return nil
	}
	progress, _, err := s.Store.Progress.GetOrZero(ctx, w.EntityID)
	if err != nil {
		return err
	}
	if holdOf(v, progress).State == api.HoldReleasing {
		return nil // The release will either let the deletes through or hold them again.
	}
	// A full status queries every stream, so it is read only if the entity looks stopped, failed or held.
	if !v.Active() || v.Holding() || progress.Swept.Held != nil {
		status, err := conditionOf(ctx, s.Store.Survey(ctx, 1), v)
		if err != nil {
			return err
		}
		if slices.Contains([]syncstatus.State{syncstatus.StateStopped, syncstatus.StateHeld, syncstatus.StateFailed}, status.State) {
			w.Error = status.Error
			if w.Error == nil {
				w.Error = new(config.NotRunning(v))
			}
			return nil
		}
	}
	if answer := progress.Wait; answer.Serial >= w.serial {
		w.Done = answer.Issue == nil
		if !w.Done {
			w.Error = new(config.About(v, policy.RedactionFor(ctx, v.Pipeline).Issue(*answer.Issue)))
		}
	} else {
		s.checkRefused(ctx, w, v)
	}
	return nil
}

// checkRefused ends the wait if the entity has been refused a login or a privilege for refusalGracePeriod, since only a
// person can fix that. The entity itself keeps trying.
func (s *Service) checkRefused(ctx context.Context, w *waiter, v store.View) {
	now := time.Now()
	if now.Before(w.nextCheck) {
		return
	}
	w.nextCheck = now.Add(time.Second)
	// An error in reading the failures is ignored. It says nothing about the entity, and NATS may be back by the next check.
	failure, _ := s.Store.Failures.Any(ctx, w.EntityID)
	switch {
	case failure == nil || failure.Code != model.AuthenticationFailed:
		w.refusedSince = time.Time{}
	case w.refusedSince.IsZero():
		w.refusedSince = now
	case now.Sub(w.refusedSince) >= refusalGracePeriod:
		w.Error = policy.RedactionFor(ctx, v.Pipeline).Failure(new(config.About(v, *failure)))
	}
}
