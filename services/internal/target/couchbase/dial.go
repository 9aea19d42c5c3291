package couchbase

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/couchbase/gocb/v2"
	"github.com/couchbase/gocbcore/v10/memd"
	connstr "github.com/couchbaselabs/gocbconnstr/v2"
	"golang.org/x/sync/semaphore"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams/timing"
)

const dialTimeout = 5 * time.Second

// dial makes a session through the URL's hosts. If that fails, it also tries the nodes known from an earlier session.
//
// gocb reports the failure of whichever host answers first. A node that has left the cluster keeps running and
// refuses every login, so after a failure each host is dialed separately.
func dial(ctx context.Context, settings settings, known []string) (*session, error) {
	s, err := dialURL(ctx, settings)
	if err == nil || ctx.Err() != nil || model.HasCode(err, model.TargetNotFound) {
		return s, err
	}
	hosts, _ := settings.hosts()
	hosts = slices.Compact(slices.Sorted(slices.Values(append(hosts, known...))))
	if len(hosts) < 2 {
		return nil, err
	}
	return dialEach(ctx, settings, hosts)
}

// dialEach keeps the first session that any of the hosts gives.
func dialEach(ctx context.Context, settings settings, hosts []string) (*session, error) {
	dialing, stop := context.WithCancel(ctx)
	defer stop()
	sessions := make([]*session, len(hosts))
	failures := make([]error, len(hosts))
	var dials sync.WaitGroup
	for i, host := range hosts {
		dials.Go(func() {
			sessions[i], failures[i] = dialHost(dialing, settings, host)
			if failures[i] == nil {
				stop()
			}
		})
	}
	dials.Wait()
	sessions = slices.DeleteFunc(sessions, func(s *session) bool { return s == nil })
	switch {
	case len(sessions) > 0:
		for _, extra := range sessions[1:] {
			extra.end()
		}
		return sessions[0], nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, combineFailures(failures)
}

func dialHost(ctx context.Context, settings settings, host string) (*session, error) {
	alone, err := connstr.Parse(host)
	if err != nil {
		return nil, model.TargetUnavailable.Issue("cannot read the address of the node %s", host).Transient()
	}
	settings.url.Addresses = alone.Addresses
	return dialURL(ctx, settings)
}

// combineFailures merges the hosts' failures into one error. The error is fatal only if every host's failure is.
func combineFailures(failures []error) error {
	if at := slices.IndexFunc(failures, func(err error) bool { return model.HasCode(err, model.TargetNotFound) }); at >= 0 {
		return failures[at]
	}
	refused := slices.IndexFunc(failures, model.IsFatal)
	away := slices.IndexFunc(failures, func(err error) bool { return !model.IsFatal(err) })
	if refused < 0 || away < 0 {
		return failures[0]
	}
	outage := model.IssueOf(failures[away], model.TargetUnavailable)
	refusal := model.IssueOf(failures[refused], model.TargetUnavailable)
	return model.TargetUnavailable.
		Issue("%s. Another node, which may have left the cluster, says: %s", outage.Message, refusal.Message).
		WithHint("%s", refusal.Hint).Transient()
}

// dialURL connects in separate steps, because gocb by itself retries every failure and then reports only a timeout.
func dialURL(ctx context.Context, settings settings) (*session, error) {
	files, err := settings.readFiles()
	if err != nil {
		return nil, err
	}
	if err := reach(ctx, settings, files); err != nil {
		return nil, err
	}
	s := &session{settings: settings, closed: make(chan struct{}), properties: propertyCache{lock: semaphore.NewWeighted(1)}}
	s.life, s.cancel = context.WithCancel(context.Background())
	if s.cluster, err = settings.connect(files, s.beforeLogin); err != nil {
		return nil, errBadOption
	}
	if err := s.openBucket(ctx, files); err != nil {
		s.cancel()
		s.cluster.Close(nil)
		return nil, err
	}
	// A node that is down does not fail the dial. The requests that go to that node report the failure.
	_ = s.look(ctx, gocb.ClusterStateOnline, dialTimeout)
	s.established.Store(true)
	return s, nil
}

func (s *session) openBucket(ctx context.Context, files tlsFiles) error {
	s.bucket = s.cluster.Bucket(s.settings.bucket)
	deadline := requestDeadline()
	for {
		err := s.look(ctx, gocb.ClusterStateDegraded, time.Until(deadline))
		switch {
		case err == nil:
			s.agent, err = s.bucket.Internal().IORouter()
			return err
		case statusOf(err) == memd.StatusAccessError:
			return s.settings.noBucket("does not exist, or the user has no role on it")
		case errors.Is(err, gocb.ErrAuthenticationFailure):
			return s.settings.loginRefused(reasonOf(err))
		case errors.Is(err, gocb.ErrBucketNotFound):
			return s.settings.bucketAbsent(ctx, files)
		}
		if err := timing.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return model.TargetUnavailable.Issue("the server accepts connections, but did not open the bucket: %s", describe(err)).
				WithHint("Check that the url names Couchbase's data port, with couchbases:// for TLS, " +
					"and that the nodes' own addresses can be reached. Rootstream keeps trying.").Transient()
		}
	}
}

// noBucket returns a transient error, since a bucket that was dropped may be about to be created again.
func (s settings) noBucket(why string) error {
	return model.TargetNotFound.Issue("the bucket %q %s", s.bucket, why).
		WithHint("Correct the bucket's name, or create it. %s",
			s.grantHint(fmt.Sprintf("`%s`", s.bucket), reading.role, writing.role)).Transient()
}

// bucketAbsent asks the cluster manager whether the bucket exists, because a data node that is starting reports an existing bucket as
// missing. It uses a new client, since a client that is waiting for a bucket never learns where the cluster manager is.
func (s settings) bucketAbsent(ctx context.Context, files tlsFiles) error {
	cluster, err := s.connect(files, func() {})
	if err != nil {
		return errBadOption
	}
	defer cluster.Close(nil)
	if _, err := cluster.Buckets().GetBucket(s.bucket, &gocb.GetBucketOptions{Context: ctx}); errors.Is(err, gocb.ErrBucketNotFound) {
		return s.noBucket("does not exist")
	}
	return model.TargetUnavailable.Issue("Couchbase is not serving the bucket %q; it may be warming up", s.bucket).Transient()
}
