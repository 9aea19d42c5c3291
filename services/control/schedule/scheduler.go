package schedule

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/control/policy"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/streams/timing"
)

// Run runs jobs at their times until ctx ends. Every replica calls it,
// and the one that holds the lease does the work.
//
// A run is recorded after it is done. If the holder dies in between, the next
// one repeats it, which is harmless for every task.
func (s *Service) Run(ctx context.Context) {
	ctx = policy.WithCaller(ctx, policy.Caller{Name: "schedule", Role: api.SuperAdmin})
	for backoff := timing.FailureBackoff(); ctx.Err() == nil; _ = backoff.Wait(ctx) {
		err := s.Bus.Leases.WithLock(ctx, "schedules", func(ctx context.Context) error {
			if err := s.Mirror.Sync(ctx); err != nil {
				return err
			}
			stored, err := s.Store.Firings.List(ctx)
			for clock := (scheduler{s, stored}); err == nil; {
				err = clock.tick(ctx)
				if err == nil {
					err = timing.Sleep(ctx, timing.UntilTick(time.Second))
				}
			}
			return err
		})
		if ctx.Err() == nil {
			s.Log.Warn().Err(err).Msg("could not run the schedules, and will try again")
		}
	}
}

// A scheduler is the holder of the lease. It alone writes firings, so it keeps them in memory.
type scheduler struct {
	*Service
	firings map[string]*store.Firings
}

type dueRun struct {
	entityID string
	schedule model.Schedule
	store.Firing
}

// doneThrough is the time after which a schedule's next run is looked for: its last due time, or its last change if that is later.
func doneThrough(schedule model.Schedule, last store.Firing) time.Time {
	if last.Due.After(schedule.Since) {
		return last.Due
	}
	return schedule.Since
}

// tick runs the jobs that are due. A job that was due several times runs once, for the latest. Jobs run in the order of
// those times, so if both a start and a stop were missed, the later one wins.
func (s scheduler) tick(ctx context.Context) error {
	var runs []dueRun
	now := time.Now()
	for _, v := range s.Mirror.Views() {
		for _, schedule := range v.Entity.Schedules {
			times, err := model.ParseCron(schedule.Cron)
			if err != nil || schedule.Paused {
				continue
			}
			var last store.Firing
			if firings := s.firings[v.ID()]; firings != nil {
				last = (*firings)[schedule.ID]
			}
			if due, missed := times.Due(doneThrough(schedule, last), now); !due.IsZero() {
				runs = append(runs, dueRun{v.ID(), schedule, store.Firing{Due: due, Missed: missed}})
			}
		}
	}
	slices.SortStableFunc(runs, func(a, b dueRun) int { return a.Due.Compare(b.Due) })
	for _, run := range runs {
		if err := s.fire(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

// fire does one run and records it. An error leaves the run due.
func (s scheduler) fire(ctx context.Context, run dueRun) error {
	v, exists := s.Mirror.View(run.entityID)
	unchanged := func(now model.Schedule) bool { return store.Same(now, run.schedule) }
	if !exists || v.Entity.Phase() == lifecycle.Deleting || !slices.ContainsFunc(v.Entity.Schedules, unchanged) {
		return nil
	}
	log := s.Log.With().Str("pipeline", v.Pipeline.Name).Str("entity", v.Entity.Definition.Name).
		Str("job", run.schedule.ID).Str("task", string(run.schedule.Task)).Time("due", run.Due).Logger()
	if err := s.perform(ctx, v, run.schedule.Task); err == nil {
		log.Info().Msg("ran a job")
	} else if refusal := api.RefusalOf(err); refusal.Code == model.ControlUnavailable || refusal.Code == model.EditConflict {
		return err
	} else {
		run.Refusal = new(config.About(v, model.IssueOf(refusal, refusal.Code)))
		log.Warn().Str("code", string(refusal.Code)).Msg("a job was refused")
		warning := config.About(v, model.JobRefused.Issue("the scheduled %s was refused with %s", run.schedule.Task, refusal.Code))
		notification := store.Notification{PipelineID: v.Pipeline.ID, EntityID: v.ID(), Issue: warning}
		if _, err := s.Store.Notifications.Add(ctx, notification, "job."+run.schedule.ID); err != nil {
			return err
		}
	}
	run.At = time.Now().UTC()
	firings, err := s.Store.Firings.Upsert(ctx, v.ID(), func(firings *store.Firings) error {
		if *firings == nil {
			*firings = store.Firings{}
		}
		(*firings)[run.schedule.ID] = run.Firing
		maps.DeleteFunc(*firings, func(id string, _ store.Firing) bool {
			return !slices.ContainsFunc(v.Entity.Schedules, func(s model.Schedule) bool { return s.ID == id })
		})
		return nil
	})
	s.firings[v.ID()] = firings
	return err
}

func (s scheduler) perform(ctx context.Context, v store.View, task model.Task) (err error) {
	selection := api.Selection{Pipeline: v.Pipeline.ID, Entities: []string{v.ID()}}
	// Only a person may end a halt. Every task is refused, since a scheduled stop would clear the halt just as a start would.
	if v.Entity.Phase() == lifecycle.Halted {
		return api.Refuse(v.Entity.HaltCause().AsError())
	}
	switch task {
	case model.TaskStart:
		_, err = s.Operate.Start(ctx, selection, api.StartOptions{})
	case model.TaskStop:
		_, err = s.Operate.Stop(ctx, selection)
	case model.TaskSnapshot:
		err = s.refuseIfCopying(ctx, v)
		if err == nil {
			_, err = s.Operate.OneTimeSnapshot(ctx, selection, false, nil)
		}
	case model.TaskReconcile:
		err = s.requestGuardedSweep(ctx, v)
	default:
		err = api.Refuse(model.FormatTooNew.Issue("this release does not know the task %.40q", task))
	}
	return err
}

// refuseIfCopying refuses a scheduled snapshot while the previous snapshot is still running. Otherwise a snapshot that takes
// longer than its interval would be restarted each time, and never finish.
func (s scheduler) refuseIfCopying(ctx context.Context, v store.View) error {
	progress, _, err := s.Store.Progress.GetOrZero(ctx, v.ID())
	if err == nil && v.Active() && v.Copying(progress) {
		return api.Refuse(model.AlreadyUnderWay.Issue("the last snapshot of %s has not finished", v.Name()))
	}
	return err
}

// requestGuardedSweep asks for a full sweep under the delete guard, since nobody watches it.
func (s scheduler) requestGuardedSweep(ctx context.Context, v store.View) error {
	switch {
	case v.Pipeline.Maintenance:
		return api.Refuse(api.InMaintenance(v.Pipeline.Name))
	case !v.Active():
		return api.Refuse(config.NotRunning(v))
	}
	progress, _, err := s.Store.Progress.GetOrZero(ctx, v.ID())
	if err != nil {
		return err
	}
	_, err = s.Store.Requests.Upsert(ctx, v.ID(), func(r *store.Requests) error {
		if r.Job > progress.Swept.Job {
			return api.Refuse(model.AlreadyUnderWay.Issue("the last scheduled sweep of %s has not finished", v.Name()))
		}
		r.Job++
		return nil
	})
	return err
}
