package changelog

import (
	"context"
	"io/fs"
	"sync"
	"time"
)

// A poller is the state of the goroutine that reads the file for all logs. That goroutine works in rounds of one transaction.
// A round may look at the file, which tells it the logs that have fallen behind. It then serves those of them that wait in Next.
// A log that is not behind needs no round: it can move to the end of the newest view.
type poller struct {
	start sync.Once
	kicks chan struct{}

	mu sync.Mutex
	// view is nil before the first look, and after one that failed.
	view *view
	// periodic is set once a log has been opened. The looks then go on while no log is read, or the ends of transactions would go unseen.
	periodic bool
	// askers wait for a look that has yet to begin.
	askers []*asker
	// logs holds the open logs that follow a table, and byTable the same by case-folded name. ready holds those that wait and are behind.
	logs, ready map[*log]bool
	byTable     map[string]map[*log]bool

	// The rest belongs to the goroutine. looked is when the last look began, and resting is File.AtRest at that time.
	looked     time.Time
	resting    fs.FileInfo
	boundaries boundaries
}

type asker struct {
	view    *view
	outcome chan error
}

// kick makes the goroutine see whether a round is needed.
func (p *poller) kick() {
	select {
	case p.kicks <- struct{}{}:
	default:
	}
}

func (f *Follower) startPolling() {
	f.poller.start.Do(func() { f.spawn(f.keepPolling) })
	f.poller.kick()
}

// A freshness says how much of a view has to be read anew.
type freshness bool

const (
	endOnly freshness = false
	// withInventory is for subscribers that another process may have changed, which need not show in the schema or the log.
	withInventory freshness = true
)

// freshView gives the view of a look that began after the call. Concurrent callers share one.
func (f *Follower) freshView(ctx context.Context, wanted freshness) (*view, error) {
	if wanted == withInventory {
		f.revision.Add(1)
	}
	p := &f.poller
	a := &asker{outcome: make(chan error, 1)}
	p.mu.Lock()
	p.askers = append(p.askers, a)
	p.mu.Unlock()
	f.startPolling()
	if err := f.await(ctx, a.outcome); err != nil {
		return nil, err
	}
	return a.view, nil
}

// recentView gives a view that is about as new as the last poll should be.
func (f *Follower) recentView(ctx context.Context) (*view, error) {
	f.poller.mu.Lock()
	last := f.poller.view
	f.poller.mu.Unlock()
	if last != nil && time.Since(last.taken) < 2*f.pollInterval() {
		return last, nil
	}
	return f.freshView(ctx, endOnly)
}

// currentView is recentView, but includes all that this follower has done to the subscribers.
func (f *Follower) currentView(ctx context.Context) (*view, error) {
	now, err := f.recentView(ctx)
	if err == nil && now.revision != f.revision.Load() {
		return f.freshView(ctx, endOnly)
	}
	return now, err
}

func (f *Follower) keepPolling() {
	p := &f.poller
	for {
		var due <-chan time.Time
		p.mu.Lock()
		if p.periodic {
			due = time.After(f.pollInterval() - time.Since(p.looked))
		}
		p.mu.Unlock()
		select {
		case <-p.kicks:
		case <-due:
		case <-f.ctx.Done():
			return
		}
		f.round(f.ctx)
	}
}

func (f *Follower) round(ctx context.Context) {
	p := &f.poller
	p.mu.Lock()
	last, askers := p.view, p.askers
	p.askers = nil
	serving := len(p.ready) > 0
	looking := len(askers) > 0 || p.periodic && time.Since(p.looked) >= f.pollInterval()
	p.mu.Unlock()
	if !looking && !serving {
		return
	}
	now := &view{taken: time.Now(), revision: f.revision.Load()}
	resting := f.file.AtRest()
	if looking {
		p.looked = now.taken
	}
	// A file that has been at rest since the last look is not opened, except for an asker. A file system can hide a change.
	if !serving && len(askers) == 0 && last != nil && unchanged(p.resting, resting) {
		p.publish(&view{inventory: last.inventory, end: last.end, taken: now.taken, revision: last.revision}, difference{})
		return
	}

	var requests []*request
	var viewed bool
	err := f.file.Read(ctx, func(tx Tx) error {
		// Between two looks, a log that comes late is served up to the last one. Otherwise a busy file would be read without a pause.
		if looking || !stillEnds(ctx, tx, last) {
			diff, err := f.look(ctx, tx, now, last)
			if err != nil {
				return err
			}
			last = now
			p.resting = resting
			p.boundaries.note(now.end)
			p.publish(now, diff)
		}
		viewed = true
		requests = p.takeRequests(last)
		for _, a := range askers {
			a.view = last
			a.outcome <- nil
		}
		return f.serve(ctx, tx, last, requests)
	})
	if !viewed {
		// Every log must meet the failure, or it would take the file to be unchanged.
		p.publish(nil, difference{all: true})
		requests = p.takeRequests(nil)
		for _, a := range askers {
			a.outcome <- err
		}
	}
	for _, r := range requests {
		r.finish(err)
	}
}

// stillEnds reports whether the log is known to have the last row of a view, which may be nil.
func stillEnds(ctx context.Context, tx Tx, v *view) bool {
	if v == nil {
		return false
	}
	held, err := holds(ctx, tx, v.end)
	return held && err == nil
}

func (p *poller) publish(now *view, diff difference) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.view = now
	fallBehind := func(logs map[*log]bool) {
		for l := range logs {
			l.behind = true
			if l.request != nil {
				p.ready[l] = true
			}
		}
	}
	if diff.all {
		fallBehind(p.logs)
	}
	for _, table := range diff.tables {
		fallBehind(p.byTable[table])
	}
}

// takeRequests takes the requests that are ready. Each must then be finished.
func (p *poller) takeRequests(now *view) (requests []*request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.ready {
		l.request.view = now
		requests = append(requests, l.request)
		l.request = nil
	}
	clear(p.ready)
	return requests
}

// add makes the poller watch the tables of a log. The log is behind until a round has found its position in the file.
func (p *poller) add(l *log) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.behind = true
	p.logs[l] = true
	for _, table := range l.tables {
		if p.byTable[table] == nil {
			p.byTable[table] = map[*log]bool{}
		}
		p.byTable[table][l] = true
	}
	p.periodic = true
}

func (p *poller) remove(l *log) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.behind = true
	delete(p.logs, l)
	for _, table := range l.tables {
		delete(p.byTable[table], l)
	}
}
