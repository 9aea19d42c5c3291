package changelog

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A log does nothing until it is offered a capture state. It gets one when a poll finds that one of its tables has changed, when it
// takes a mark, and about once in source.IdleWait, so that it notices a gap and its position keeps ahead of cleanup.

// A poller knows whom the next capture state is read for.
type poller struct {
	// turn is held by the one waiting log that polls on behalf of all.
	turn chan struct{}

	mu sync.Mutex
	// polled is when the last poll that succeeded began.
	polled time.Time
	// logs holds the open logs, and byTable the same by table.
	logs    map[*log]bool
	byTable map[model.TableName]map[*log]bool
	// wanted counts, for each table, the calls that wait for a state with its captures.
	wanted map[model.TableName]int
}

func newPoller() *poller {
	return &poller{
		turn: make(chan struct{}, 1), logs: map[*log]bool{}, byTable: map[model.TableName]map[*log]bool{}, wanted: map[model.TableName]int{},
	}
}

func (p *poller) add(l *log) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.logs[l] = true
	for _, table := range l.names {
		if p.byTable[table] == nil {
			p.byTable[table] = map[*log]bool{}
		}
		p.byTable[table][l] = true
	}
}

func (p *poller) remove(l *log) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.logs, l)
	for _, table := range l.names {
		delete(p.byTable[table], l)
		if len(p.byTable[table]) == 0 {
			delete(p.byTable, table)
		}
	}
}

// want adds to the number of calls that wait for the tables' captures.
func (p *poller) want(tables []model.TableName, calls int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, table := range tables {
		p.wanted[table] += calls
		if p.wanted[table] == 0 {
			delete(p.wanted, table)
		}
	}
}

// shouldPoll reports whether the state that is being read is to find out which of the followed tables have changed. That is so once
// in each interval, and whenever it adds little to the work. A call about one table must not ask about a thousand.
func (p *poller) shouldPoll(interval time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.polled) >= interval || len(p.byTable) <= max(probesPerStatement, 2*len(p.wanted))
}

func (p *poller) untilPoll(interval time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return interval - time.Since(p.polled)
}

func (p *poller) notePoll(began time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.polled = began
}

func (p *poller) followedTables() []model.TableName {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.byTable))
}

func (p *poller) allLogs() []*log {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.logs))
}

func (p *poller) logsOf(tables []model.TableName) []*log {
	p.mu.Lock()
	defer p.mu.Unlock()
	logs := map[*log]bool{}
	for _, table := range tables {
		maps.Copy(logs, p.byTable[table])
	}
	return slices.Collect(maps.Keys(logs))
}

// tablesFor lists the tables of some logs, and those that a call waits for.
func (p *poller) tablesFor(logs []*log) []model.TableName {
	p.mu.Lock()
	defer p.mu.Unlock()
	tables := maps.Clone(p.wanted)
	for _, l := range logs {
		for _, table := range l.names {
			tables[table]++
		}
	}
	return slices.Collect(maps.Keys(tables))
}

// offer gives the log a state that has the captures of its tables, unless it has yet to take a newer one. Offering nil makes it
// read a state of its own.
func (l *log) offer(state *captureState) {
	l.offering.Lock()
	defer l.offering.Unlock()
	select {
	case untaken := <-l.offers:
		if state == nil || untaken != nil && untaken.serial > state.serial {
			state = untaken
		}
	default:
	}
	l.offers <- state
}

// nextState waits for a capture state in which none of the log's tables is locked.
func (l *log) nextState(ctx context.Context) (*captureState, error) {
	interval := l.follower.limits.Load().PollInterval
	state, err := l.awaitOffer(ctx, interval)
	if err != nil {
		return nil, err
	}
	if state != nil && state.serial < l.state.serial {
		state = l.state
	}
	if state == nil || time.Since(state.taken) > interval+source.IdleWait || state.locksAny(l.names) {
		return l.freshState(ctx)
	}
	return state, nil
}

// awaitOffer waits until the log is offered a state. Meanwhile it polls for all logs, unless another one does.
func (l *log) awaitOffer(ctx context.Context, interval time.Duration) (*captureState, error) {
	p := l.follower.poller
	turn := p.turn
	defer func() {
		if turn == nil {
			<-p.turn
		}
	}()
	var due, idle <-chan time.Time
	if interval > source.IdleWait {
		idle = time.After(source.IdleWait)
	}
	for {
		select {
		case state := <-l.offers:
			return state, nil
		case <-idle:
			return l.state, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case turn <- struct{}{}:
			turn = nil
		case <-due:
			if len(l.offers) > 0 || p.untilPoll(interval) > 0 {
				break
			}
			if _, err := l.follower.states.Fresh(ctx); err != nil {
				l.follower.shareFailure(ctx)
				return nil, err
			}
		}
		due = time.After(p.untilPoll(interval))
	}
}

// shareFailure makes every log meet the failure of a poll at once, and not only when it gets the turn.
func (f *Follower) shareFailure(ctx context.Context) {
	if ctx.Err() == nil {
		for _, l := range f.poller.allLogs() {
			l.offer(nil)
		}
	}
}
