// Package couchbase keeps documents in the collections of a Couchbase bucket,
// on Couchbase Server 7.0 or later.
package couchbase

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"regexp"
	"sync"

	"github.com/couchbase/gocb/v2"
	"golang.org/x/sync/singleflight"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/keyvalue"
)

// inFlight is the most documents that one connection reads or writes at once.
// It is far below the 2,048 requests that gocb queues for a node.
const inFlight = 256

const defaultName = "_default"

var collectionName = regexp.MustCompile(`^(_default|[A-Za-z0-9-][A-Za-z0-9_%-]{0,250})$`)

// Open is the target.Opener of Couchbase.
func Open(given model.Target) (target.Target, error) {
	settings, err := readSettings(given)
	if err != nil {
		return nil, err
	}
	c := &connection{settings: settings, shares: target.NewShares(inFlight)}
	c.life, c.end = context.WithCancel(context.Background())
	return c, nil
}

type connection struct {
	settings settings
	shares   *target.Shares
	life     context.Context
	end      context.CancelFunc

	dials singleflight.Group
	// mu is held for the whole of a dial, so that Close waits for it.
	mu      sync.Mutex
	session *session
}

// connect gives the session. Callers share one attempt to make it, and from
// then on gocb reconnects by itself.
func (c *connection) connect(ctx context.Context) (*session, error) {
	attempt := c.dials.DoChan("", func() (any, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.life.Err() != nil {
			return nil, errors.New("the target is closed")
		}
		var err error
		if c.session == nil {
			c.session, err = dial(c.life, c.settings)
		}
		return c.session, err
	})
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

// Ping makes a connection of its own, since one that is open already says
// nothing of a password that has changed since.
func (c *connection) Ping(ctx context.Context) error {
	fresh, err := dial(ctx, c.settings)
	if err != nil {
		return err
	}
	return fresh.cluster.Close(nil)
}

func (c *connection) Close() error {
	c.end()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == nil {
		return nil
	}
	cluster := c.session.cluster
	c.session = nil
	return cluster.Close(nil)
}

func checkNames(where model.Destination) error {
	for _, name := range []string{where.Scope, where.Collection} {
		if name != "" && !collectionName.MatchString(name) {
			return model.InvalidDefinition.Issue("%.80q cannot be the name of a scope or collection", name).
				WithHint("Use at most 251 letters, digits, '_', '-' and '%%', and begin with neither '_' nor '%%'.").Fatal()
		}
	}
	return nil
}

// collection gives the destination's collection, once the server has said that it exists.
func (c *connection) collection(ctx context.Context, where model.Destination) (*collection, error) {
	if err := checkNames(where); err != nil {
		return nil, err
	}
	session, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	found := &collection{session, session.bucket.Scope(cmp.Or(where.Scope, defaultName)).Collection(cmp.Or(where.Collection, defaultName))}
	if _, err := found.id(ctx); err != nil {
		return nil, err
	}
	return found, nil
}

// usable finds out whether the collection can be read and written, and changes
// nothing: it reads an id that no document has, and deletes it on a condition.
func (c *connection) usable(ctx context.Context, where model.Destination) error {
	found, err := c.collection(ctx, where)
	if err != nil {
		return err
	}
	absent := "rootstream-probe-" + rand.Text()
	if _, err := found.Read(ctx, absent); err != nil {
		return err
	}
	_, err = found.handle.Remove(absent, &gocb.RemoveOptions{Context: ctx, Cas: 1, DurabilityLevel: c.settings.durability})
	if err == nil || errors.Is(err, gocb.ErrDocumentNotFound) {
		return nil
	}
	return found.explain(ctx, writing, err)
}

func (c *connection) Check(ctx context.Context, spec target.Spec) ([]model.Issue, error) {
	var issues []model.Issue
	if c.settings.durability == gocb.DurabilityLevelNone {
		issues = append(issues, model.WritesNotDurable.Issue("with durability none, a crash or failover of Couchbase can lose writes that it has acknowledged"))
	}
	switch err := c.usable(ctx, spec.Destination); {
	case model.IsFatal(err):
		issues = append(issues, model.IssueOf(err, model.TargetUnavailable))
	case errors.Is(err, gocb.ErrDurabilityImpossible):
		// A node may be away for a moment, so this refuses nothing.
		issue := model.IssueOf(err, model.TargetUnavailable)
		issue.Severity = model.SeverityWarning
		issues = append(issues, issue)
	case err != nil:
		return nil, err
	}
	return issues, nil
}

func (c *connection) Prepare(ctx context.Context, spec target.Spec) error {
	return c.usable(ctx, spec.Destination)
}

func (c *connection) Open(ctx context.Context, spec target.Spec) (target.Destination, error) {
	found, err := c.collection(ctx, spec.Destination)
	if err != nil {
		return nil, err
	}
	return destination{keyvalue.New(found, c.shares.Of(spec.Entity))}, nil
}
