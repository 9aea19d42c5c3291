package couchbase

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/rootstream/rootstream/streams/timing"
)

const (
	// redialPause is the least time between a failed dial and the next one.
	redialPause = 200 * time.Millisecond
	// readAttempts is how often one read is sent before a lost connection fails it.
	readAttempts = 5
)

var errClosed = errors.New("the target is closed")

// A link keeps a session with the bucket, and replaces each one that ends.
type link struct {
	settings settings
	life     context.Context
	end      context.CancelFunc
	current  atomic.Pointer[session]
	dials    singleflight.Group

	// mu is held for the whole of a dial, so that close waits for it.
	mu sync.Mutex
	// nodes are the data nodes that the cluster last had. The nodes that the URL names may have left the cluster since.
	nodes    []string
	failedAt time.Time
}

func newLink(settings settings, nodes []string) *link {
	l := &link{settings: settings, nodes: nodes}
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

// session gives the current session. If there is none, callers share one attempt to make it.
func (l *link) session(ctx context.Context) (*session, error) {
	if s := l.current.Load(); s != nil && !s.ended() {
		return s, nil
	}
	attempt := l.dials.DoChan("", func() (any, error) { return l.redial() })
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case outcome := <-attempt:
		if outcome.Err != nil {
			return nil, outcome.Err
		}
		return outcome.Val.(*session), nil
	}
}

func (l *link) redial() (*session, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil {
		return nil, errClosed
	}
	if old := l.current.Load(); old != nil {
		if !old.ended() {
			return old, nil
		}
		l.nodes = old.lastNodes
	}
	if err := timing.Sleep(l.life, time.Until(l.failedAt.Add(redialPause))); err != nil {
		return nil, errClosed
	}
	s, err := dial(l.life, l.settings, l.nodes)
	if err != nil {
		l.failedAt = time.Now()
		return nil, err
	}
	l.current.Store(s)
	return s, nil
}

// once calls requests with the current session, and does not repeat the call. The function must not use the link itself.
func (l *link) once(ctx context.Context, requests func(context.Context, *session) error) error {
	s, err := l.session(ctx)
	if err != nil {
		return err
	}
	return s.run(ctx, requests)
}

// read is like once, but repeats the call when the connection is lost. It is for requests that change nothing.
func (l *link) read(ctx context.Context, requests func(context.Context, *session) error) (err error) {
	for range readAttempts {
		err = l.once(ctx, requests)
		if !connectionLost(err) {
			break
		}
	}
	return err
}

func connectionLost(err error) bool {
	_, broken := errors.AsType[*net.OpError](err)
	return broken || errors.Is(err, errSessionEnded) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// close ends the session, and gives a channel that is closed when its client has shut down.
func (l *link) close() <-chan struct{} {
	l.end()
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.current.Swap(nil); s != nil {
		s.end()
		return s.closed
	}
	return l.life.Done()
}
