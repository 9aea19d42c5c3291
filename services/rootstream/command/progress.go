package command

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/client"
	"github.com/rootstream/rootstream/services/rootstream/term"
	"github.com/rootstream/rootstream/streams/timing"
)

// Patience holds the flag --timeout, for a command that waits for the server's work.
type Patience struct {
	Timeout time.Duration `placeholder:"DURATION" help:"Give up after this long, such as 90s or 10m. By default, never."`
}

// bound gives a context that ends at the timeout, with a refusal as its cause.
func (p Patience) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if p.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	late := api.Refuse(model.WaitTimedOut.Issue("it has not finished after %v; the server goes on", p.Timeout))
	return context.WithTimeoutCause(ctx, p.Timeout, late)
}

// follow calls look at growing intervals, until it reports that the work is done. The server retries failures without
// end, so follow also prints each new error of an entity, to explain the wait.
func follow(ctx context.Context, s *Session, server *client.Client, n client.Name, look func(*term.Progress) (done bool, err error)) error {
	const longestPause = 500 * time.Millisecond
	progress := s.Err.Progress()
	defer progress.Clear()
	told := map[string]model.Code{}
	for pause := 25 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		if done, err := look(progress); done || err != nil {
			return err
		}
		if timing.Sleep(ctx, pause) != nil {
			return context.Cause(ctx)
		}
		if pause < longestPause {
			continue
		}
		statuses, _ := server.Status(ctx, n) // if the server is unreachable, look reports it
		for _, e := range statuses.Entities {
			if e.Error != nil && told[e.EntityID] != e.Error.Code {
				told[e.EntityID] = e.Error.Code
				progress.Clear()
				s.Err.Line("Still waiting: %s is %s.", nameOf(e.EntityRef), state(e.State))
				s.Err.Issue(*e.Error, nil)
			}
		}
	}
}

// during runs work, and says on standard error how far it has come. A terminal gets a line that is kept up to date: the server's
// count if the work has many entities, and otherwise what show draws. A log gets only that count, now and then, and not with --json.
func during[Result any](
	ctx context.Context, s *Session, show func(context.Context, *term.Progress), work func() (Result, error),
) (Result, error) {
	progress, every := s.Err.Progress(), 250*time.Millisecond
	if !progress.Visible() {
		if s.JSON {
			return work()
		}
		every = 5 * time.Second
	}
	s.reported.Store(nil)
	ctx, stop := context.WithCancel(ctx)
	cleared := make(chan struct{})
	go func() {
		defer close(cleared)
		defer progress.Clear()
		for timing.Sleep(ctx, every) == nil {
			reported := s.reported.Load()
			many := reported != nil && reported.Total > fewEntities
			switch {
			case many && progress.Visible():
				progress.Show(progressText(*reported), int64(reported.Done), int64(reported.Total))
			case many:
				s.Err.Line("%s.", progressText(*reported))
			case progress.Visible():
				show(ctx, progress)
			}
		}
	}()
	defer func() { stop(); <-cleared }()
	return work()
}

var stepWords = map[api.Step]string{
	api.StepChecking: "Checked", api.StepCounting: "Counted the rows of", api.StepSaving: "Saved", api.StepDeleting: "Deleted",
	api.StepWaiting: "Caught up:",
}

func progressText(p api.Progress) string {
	return fmt.Sprintf("%s %s of %s", cmp.Or(stepWords[p.Step], "Done:"), humanize.Comma(int64(p.Done)), term.Count(p.Total, "entity"))
}

// saying shows a spinner with these words.
func saying(what string) func(context.Context, *term.Progress) {
	return func(_ context.Context, progress *term.Progress) { progress.Show(what, 0, 0) }
}
