package changelog

import (
	"context"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/streams/timing"
)

func (f *Follower) newLog(subscription source.Subscription) *log {
	return &log{
		follower: f, tables: subscription.Tables, layouts: map[captureID]*layout{}, indexed: map[captureID]indexedColumns{},
		anySize: subscription.AnySize, stopsAtGap: subscription.StopsAtGap, withoutSnapshot: subscription.WithoutSnapshot,
		writeOnly: subscription.WriteOnly, names: tableNames(subscription.Tables), offers: make(chan *captureState, 1),
	}
}

// Subscribe implements source.Capturer. The server keeps changes for its
// retention period whoever reads them, so this only takes a position.
func (f *Follower) Subscribe(ctx context.Context, subscription source.Subscription) (source.Position, error) {
	ctx = source.OnPrimary(ctx)
	l := f.newLog(subscription)
	state, err := l.awaitCaptures(ctx)
	if err == nil {
		err = f.requireFork(ctx, state)
	}
	if err != nil {
		return "", err
	}
	p := position{Type: f.kind, Commit: state.head, Time: state.headTime, Fork: state.fork, Tables: map[string]tablePosition{}}
	for i := range l.tables {
		tracked := &l.tables[i]
		if err := l.loadLayouts(ctx, state.captures[tracked.Name]); err != nil {
			return "", err
		}
		c, _ := preferred(state.captures[tracked.Name], l.layouts, tracked.Watch)
		saved := tablePositionAt(c, state.head)
		saved.Storage = state.storageCovered(c)
		if state.head.before(c.lowWater) {
			saved.Floor = c.lowWater
		} else {
			const recent = 1000
			past := changeRange{capture: c, layout: l.layouts[c.captureID], after: c.lowWater, through: state.head}
			if err := f.mechanism.awaitVisible(ctx, state, past, recent); err != nil {
				return "", err
			}
		}
		p.Tables[quoteTable(tracked.Name)] = saved
	}
	return p.encode(), nil
}

// awaitCaptures gives a capture state in which every table has a capture that has begun.
func (l *log) awaitCaptures(ctx context.Context) (*captureState, error) {
	deadline := time.Now().Add(30 * time.Second)
	for {
		state, err := l.freshState(ctx)
		if err != nil {
			return nil, err
		}
		var pending *query.Tracked
		for i, tracked := range l.tables {
			captures := state.captures[tracked.Name]
			if len(captures) == 0 {
				return nil, model.CaptureNotEnabled.Issue("the changes of %s are not captured", tracked.Name).Fatal()
			}
			if slices.ContainsFunc(captures, func(c capture) bool { return c.pending }) {
				pending = &l.tables[i]
			}
		}
		if pending == nil {
			return state, nil
		}
		if time.Now().After(deadline) {
			return nil, model.CaptureStalled.Issue("the capture job has not yet taken up %s", pending.Name).Transient()
		}
		if err := timing.Sleep(ctx, l.follower.limits.Load().PollInterval); err != nil {
			return nil, err
		}
	}
}

// Open implements source.Capturer.
func (f *Follower) Open(ctx context.Context, subscription source.Subscription, after source.Position) (source.Log, error) {
	ctx = source.OnPrimary(ctx)
	l := f.newLog(subscription)
	var err error
	l.at, err = decodePosition(after, f.kind)
	if err != nil {
		return nil, err
	}
	// The log is added first, so that a poll finds every change that its first state lacks.
	f.poller.add(l)
	state, err := l.freshState(ctx)
	if err == nil {
		_, err = l.check(ctx, state)
	}
	if err != nil {
		f.poller.remove(l)
		return nil, err
	}
	l.offer(state)
	return l, nil
}

// Retain implements source.Capturer. The server cleans up by age alone.
func (f *Follower) Retain(context.Context, string, map[string]source.Position) error { return nil }

// Unsubscribe implements source.Capturer. Captures stay, as others may read them.
func (f *Follower) Unsubscribe(context.Context, string) error { return nil }
