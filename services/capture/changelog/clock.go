package changelog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/timing"
)

const (
	// tickEvery is the least time between two ticks that nobody waits for.
	tickEvery = time.Second
	// tickPauseFactor stretches that time to a multiple of how long the last tick took, so that a search which lacks an index does
	// not keep the source busy.
	tickPauseFactor = 4
	// saveClockEvery is how often a reading is saved when no tick has found a root, and saveFoundEvery when one has. They only bound
	// what is searched again after a crash.
	saveFoundEvery = time.Second
	saveClockEvery = time.Minute
)

// A clock treats the passing of time as a change. Each tick reads the source's clock. The last reading and the new one are a link,
// from which the plan's routes lead to the roots that have crossed a bound in between.
type clock struct {
	plan       *query.Clock
	reader     *assemble.Assembler
	checkpoint *streams.Checkpoint
	// routes has the JSON of each of the plan's routes.
	routes []string

	// ticking is a lock that is held during a tick. It guards ticked, which is when the last whole tick began.
	ticking chan struct{}
	ticked  time.Time

	mu sync.Mutex
	// reading is the last reading up to which every window has been published.
	reading messages.ClockReading
	// published is set when a window has been published since the reading was last saved.
	published bool
}

// openClock returns the clock of a plan, or nil if it has none. It goes on from the checkpoint's reading. If that is not of this
// clock it takes a first one and saves it, which has to happen before a snapshot or a sweep reads anything.
func openClock(ctx context.Context, plan *query.Clock, reader *assemble.Assembler, checkpoint *streams.Checkpoint) (*clock, error) {
	if plan == nil {
		checkpoint.Clock = nil
		return nil, nil
	}
	c := &clock{plan: plan, reader: reader, checkpoint: checkpoint, ticking: make(chan struct{}, 1)}
	for _, route := range plan.Routes {
		text, err := json.Marshal(route)
		if err != nil {
			return nil, err
		}
		c.routes = append(c.routes, string(text))
	}
	if saved := checkpoint.Clock; saved != nil && saved.SQL == plan.SQL {
		c.reading = *saved
		return c, nil
	}
	first, err := reader.Clock(ctx, plan)
	if err != nil {
		return nil, failure.OfSource(err)
	}
	c.reading = messages.ClockReading{SQL: plan.SQL, Value: string(first)}
	checkpoint.Clock = new(c.reading)
	return c, checkpoint.Save(ctx, checkpoint.Position)
}

// KeepTicking follows the source's clock until ctx ends. It returns at once if the plan has no clock.
func (f *Follower) KeepTicking(ctx context.Context) error {
	for f.clock != nil {
		began := time.Now()
		if err := f.tick(ctx); err != nil {
			return err
		}
		if err := f.clock.saveIfOlder(ctx, saveClockEvery, saveFoundEvery); err != nil {
			return err
		}
		pause := max(tickEvery, f.job.Limits().PollInterval, tickPauseFactor*time.Since(began))
		if err := timing.Sleep(ctx, time.Until(began.Add(pause))); err != nil {
			return err
		}
	}
	return nil
}

// tick returns when a window has been published for every root that crossed a bound before the call.
func (f *Follower) tick(ctx context.Context) error {
	c, called := f.clock, time.Now()
	if c == nil {
		return nil
	}
	select {
	case c.ticking <- struct{}{}:
		defer func() { <-c.ticking }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.ticked.After(called) {
		return nil // Another caller's tick has done the work.
	}
	began := time.Now()
	now, err := c.reader.Clock(ctx, c.plan)
	if err != nil {
		return failure.OfSource(err)
	}
	link, err := c.linkUpTo(now)
	if err != nil {
		return err
	}
	refreshes, err := c.watchFinds(ctx, link)
	if err != nil {
		return err
	}
	if refreshes {
		if err := f.job.Env.Store.AskRefresh(ctx, f.job.View.ID(), f.lag.lastTick(), true); err != nil {
			return err
		}
	}
	links, err := c.leading(ctx, link)
	if err != nil {
		return err
	}
	if len(links) > 0 {
		f.show(links)
		if err := f.out.PublishTick(ctx, links, f.lag.lastTick()); err != nil {
			return err
		}
	}
	c.advance(now, len(links) > 0 || refreshes)
	c.ticked = began
	f.lag.ticked(began)
	return nil
}

var errFound = errors.New("the route leads to a root")

func stopAtFirst(roots []model.Key) error {
	if len(roots) > 0 {
		return errFound
	}
	return nil
}

// linkUpTo returns the link from the last reading to a new one. It is empty if no time has passed.
func (c *clock) linkUpTo(now model.Value) (model.Key, error) {
	last := c.last().Value
	if last == string(now) {
		return "", nil
	}
	key, ok := model.NewKey([]byte(last), []byte(now))
	if !ok {
		return "", fmt.Errorf("the source's clock %s gave NULL", c.plan.SQL)
	}
	return key, nil
}

// watchFinds reports whether a row that bears on every document may have crossed a bound.
func (c *clock) watchFinds(ctx context.Context, key model.Key) (bool, error) {
	if key == "" {
		return false, nil
	}
	for i := range c.plan.Watches {
		err := c.reader.Roots(ctx, &c.plan.Watches[i], []model.Key{key}, stopAtFirst)
		if errors.Is(err, errFound) || errors.Is(err, source.ErrSearchFailed) {
			return true, nil
		}
		if err != nil {
			return false, failure.OfSource(err)
		}
	}
	return false, nil
}

// leading returns the link for each route on which it may lead to a root. Most ticks find none, and so need no window.
func (c *clock) leading(ctx context.Context, key model.Key) (links []messages.Links, err error) {
	if key == "" {
		return nil, nil
	}
	link := []string{string(key)}
	for _, route := range c.routes {
		err := c.reader.Linked(ctx, route, link, stopAtFirst)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		// A search that fails is handed on too. The deriver retries it or asks for a refresh, and the log is read meanwhile.
		if err != nil {
			links = append(links, messages.Links{Route: route, Removing: link})
		}
	}
	return links, nil
}

func (c *clock) last() messages.ClockReading {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reading
}

func (c *clock) advance(now model.Value, published bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reading.Value = string(now)
	c.published = c.published || published
}

// saveIfOlder saves the last reading if the checkpoint has another, and is older than idle. It may be only as old as found if a tick
// has found a root since. One goroutine calls it at a time.
func (c *clock) saveIfOlder(ctx context.Context, idle, found time.Duration) error {
	c.mu.Lock()
	reading, oldest := c.reading, idle
	if c.published {
		oldest = found
	}
	due := reading != *c.checkpoint.Clock && time.Since(c.checkpoint.Saved) >= oldest
	c.published = c.published && !due
	c.mu.Unlock()
	if !due {
		return nil
	}
	c.checkpoint.Clock = &reading
	return c.checkpoint.Save(ctx, c.checkpoint.Position)
}
