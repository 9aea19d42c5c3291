package targetwatch

import (
	"context"
	"sync"
	"time"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/internal/target"
)

// Consumers notices a feed's records that expire before a consumer has read them. Records also expire while the entity is
// stopped, so the check runs then too.
type Consumers struct {
	Job      *supervise.Job
	Run      *store.Run
	Layout   *document.Layout
	Progress *progress.Recorder

	// mu is held during a check, since each check builds on the result of the previous one.
	mu sync.Mutex
}

// Watch looks at the consumers once in each ack wait.
func (c *Consumers) Watch(ctx context.Context) error {
	c.forgetFormer()
	if !c.Job.TargetKind().AppendOnly() || c.Run.Generation == 0 {
		return nil
	}
	for {
		// If the target is unreachable, the writers report that.
		limited, cancel := context.WithTimeout(ctx, time.Minute)
		_ = c.look(limited, &LazyDestination{Job: c.Job, Layout: c.Layout})
		cancel()
		if err := c.Job.Streams.Pause(ctx, max(c.Job.Env.Bus.AckWait(), checkEvery)); err != nil {
			return err
		}
	}
}

// check updates what the progress says about the consumers. It retries while the target is unreachable.
func (c *Consumers) check(ctx context.Context, lazy *LazyDestination) error {
	if !c.Job.TargetKind().AppendOnly() {
		c.forgetFormer()
		return nil
	}
	return c.Job.Reporter("target").Retry(ctx, func(ctx context.Context) error {
		if err := c.look(ctx, lazy); !model.IsFatal(err) {
			return err
		}
		return nil // The next write, or the next reading of the mark, reports a fatal error.
	})
}

// forgetFormer drops what is known of a feed's consumers once the pipeline has another kind of target.
func (c *Consumers) forgetFormer() {
	if !c.Job.TargetKind().AppendOnly() && c.Progress.Read().Consumers != (store.Consumers{}) {
		c.Progress.Note(func(p *store.Progress) { p.Consumers = store.Consumers{} })
	}
}

func (c *Consumers) look(ctx context.Context, lazy *LazyDestination) error {
	return lazy.Use(ctx, func(destination target.Destination) error {
		if consumed, ok := destination.(target.Consumed); ok {
			return c.update(ctx, consumed)
		}
		return nil
	})
}

func (c *Consumers) update(ctx context.Context, consumed target.Consumed) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.Progress.Read()
	was := last.Consumers
	found, err := consumed.Consumers(ctx, target.Mark(was.Mark), last.Counters.Written+last.Counters.Deleted)
	now := store.Consumers{Mark: string(found.Mark), Warning: found.RunningOut, Error: found.Lost}
	if model.HasCode(err, model.AuthenticationFailed) {
		// Records still flow, but nobody can tell whether they are read.
		now = was
		now.Error = new(model.IssueOf(err, model.AuthenticationFailed))
	} else if err != nil {
		return failure.OfTarget(err)
	}
	if store.Same(now, was) {
		return nil
	}
	c.notifyIfNew(ctx, now.Warning, was.Warning)
	c.notifyIfNew(ctx, now.Error, was.Error)
	return c.Progress.Record(ctx, func(p *store.Progress) { p.Consumers = now })
}

func (c *Consumers) notifyIfNew(ctx context.Context, now, was *model.Issue) {
	if now != nil && (was == nil || was.Message != now.Message) {
		c.Job.Notify(ctx, *now, "")
	}
}
