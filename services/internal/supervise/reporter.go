package supervise

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/timing"
)

// An ErrorReporter reports one worker's errors in the entity's status. A fatal error stops the entity. Any other error shows
// as a failure that is being retried, until the worker next succeeds.
type ErrorReporter struct {
	job  *Job
	name string

	mu      sync.Mutex
	failure *model.Issue
	refresh *time.Timer
}

// Reporter returns the error reporter of one of the job's workers. The worker's name is letters and digits. The empty
// name stands for the job itself.
func (j *Job) Reporter(worker string) *ErrorReporter {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.reporters[worker] == nil {
		if j.reporters == nil {
			j.reporters = map[string]*ErrorReporter{}
		}
		j.reporters[worker] = &ErrorReporter{job: j, name: strings.TrimSuffix(j.service.Name+"-"+worker, "-")}
	}
	return j.reporters[worker]
}

// ClearFailures takes the failures of all the job's workers out of status.
func (j *Job) ClearFailures(ctx context.Context) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, r := range j.reporters {
		if r.clear(ctx) {
			j.Log.Info().Str("worker", r.name).Msg("the failure no longer applies")
		}
	}
}

// Retry calls work until it succeeds, fails fatally or ctx ends.
func (r *ErrorReporter) Retry(ctx context.Context, work func(context.Context) error) error {
	for backoff := timing.FailureBackoff(); ctx.Err() == nil; _ = backoff.Wait(ctx) {
		started := time.Now()
		err := work(ctx)
		if err == nil {
			r.Succeeded(ctx)
			return nil
		}
		if ctx.Err() == nil && r.Failed(ctx, err) {
			return err
		}
		if time.Since(started) > time.Minute {
			backoff.Reset()
		}
	}
	return ctx.Err()
}

// Failed records a failure, and reports whether it has stopped the entity.
func (r *ErrorReporter) Failed(ctx context.Context, err error) (fatal bool) {
	if errors.Is(err, ErrStopped) {
		return false
	}
	if errors.Is(err, messages.ErrTooNew) {
		err = model.FormatTooNew.Issue("%v", err).Fatal()
	}
	issue := model.IssueOf(err, model.Retrying)
	if errors.Is(err, nats.ErrReconnectBufExceeded) { // the library's message would mislead, as it speaks of a buffer
		issue.Message = "the connection to NATS is down"
	}
	// If the fault cannot be stored, carry on: the next try will fail in the same way.
	if model.IsFatal(err) && r.job.fail(ctx, issue) == nil {
		return true
	}
	if issue.Code == model.MassDeleteHeld {
		return false // a hold has its own record, and shows as HELD
	}
	issue.Entity, issue.Severity = r.job.Definition().Name, model.SeverityError
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil || r.failure.Message != issue.Message {
		r.job.Log.Warn().Str("worker", r.name).Str("code", string(issue.Code)).Str("error", issue.Message).Msg("failed, and will try again")
		r.failure = &issue
		r.record(context.WithoutCancel(ctx))
	}
	return false
}

// record stores the failure, and keeps refreshing it while it lasts.
func (r *ErrorReporter) record(ctx context.Context) {
	if r.refresh != nil {
		r.refresh.Stop()
	}
	r.refresh = time.AfterFunc(store.FailureRefresh, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.failure != nil {
			r.record(ctx)
		}
	})
	write, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = r.job.Env.Store.Failures.Set(write, r.job.View.ID(), r.name, *r.failure) // this fails if NATS itself is down
}

// Succeeded clears the worker's failure, if it has one.
func (r *ErrorReporter) Succeeded(ctx context.Context) {
	if r.clear(ctx) {
		r.job.Log.Info().Str("worker", r.name).Msg("working again")
	}
}

func (r *ErrorReporter) clear(ctx context.Context) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		return false
	}
	r.failure = nil
	r.refresh.Stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = r.job.Env.Store.Failures.Clear(ctx, r.job.View.ID(), r.name) // if this fails, the record expires
	return true
}

// Redelivered counts a redelivery.
func (r *ErrorReporter) Redelivered() {
	r.job.Metrics.Redeliveries.WithLabelValues(r.job.service.Name).Inc()
	r.job.Log.Debug().Str("worker", r.name).Msg("took over a message")
}

// Rechecked counts rechecks.
func (r *ErrorReporter) Rechecked(when streams.When, roots int) {
	r.job.Metrics.Rechecks.WithLabelValues(string(when)).Add(float64(roots))
}

// Repair asks the capture for a full sweep, to make up for dropped work. A sweep cannot tell a feed about the deletes
// in an unreadable message. So for a feed, Repair removes the checkpoint instead, which stops the entity.
func (r *ErrorReporter) Repair(ctx context.Context, cause error) error {
	if errors.Is(cause, messages.ErrUnreadable) && r.job.View.Pipeline.Target.Kind.AppendOnly() {
		r.job.Log.Error().Err(cause).Msg("the feed has lost queued changes")
		return r.job.Streams.RemoveCheckpoint(ctx)
	}
	_, err := r.job.Env.Store.Requests.Upsert(ctx, r.job.View.ID(), func(requests *store.Requests) error {
		requests.Repair++
		return nil
	})
	if err == nil {
		r.job.Notify(ctx, model.SweepDue.Issue("a full sweep is due, because %v", cause), "repair")
	}
	return err
}
