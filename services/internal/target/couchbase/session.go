package couchbase

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/couchbase/gocb/v2"
	"github.com/couchbase/gocbcore/v10"
	"github.com/couchbase/gocbcore/v10/memd"
	connstr "github.com/couchbaselabs/gocbconnstr/v2"
	"golang.org/x/sync/singleflight"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams"
)

const dialTimeout = 5 * time.Second

// A session is a client that has opened the bucket.
type session struct {
	settings settings
	options  gocb.ClusterOptions
	cluster  *gocb.Cluster
	bucket   *gocb.Bucket
	// agent is the client beneath gocb, for what gocb does not offer: looking
	// a collection up, and scanning one vBucket.
	agent     *gocbcore.Agent
	inquiries singleflight.Group
}

// dial connects in steps, because gocb left alone retries every failure until
// it can only report a timeout.
func dial(ctx context.Context, settings settings) (*session, error) {
	authorities, err := settings.authorities()
	if err != nil {
		return nil, err
	}
	if err := reach(ctx, settings, authorities); err != nil {
		return nil, err
	}
	s := &session{settings: settings, options: settings.clusterOptions(authorities)}
	if s.cluster, err = gocb.Connect(settings.url.String(), s.options); err != nil {
		return nil, errBadOption
	}
	if err := s.openBucket(ctx); err != nil {
		s.cluster.Close(nil)
		return nil, err
	}
	return s, nil
}

// reach succeeds as soon as one of the URL's nodes accepts a connection.
func reach(ctx context.Context, settings settings, authorities *x509.CertPool) error {
	resolved, err := connstr.Resolve(settings.url)
	if err != nil || len(resolved.MemdHosts) == 0 {
		return invalidSetting("the target's url names no data node", "Leave the ports out, or give the data port of every host.")
	}
	probing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	outcomes := make(chan error, len(resolved.MemdHosts))
	for _, node := range resolved.MemdHosts {
		connect := new(net.Dialer).DialContext
		// Capella's authority is known to gocb alone, which then checks the certificate.
		if capella := authorities == nil && strings.HasSuffix(strings.TrimSuffix(node.Host, "."), ".cloud.couchbase.com"); resolved.UseSsl && !capella {
			connect = (&tls.Dialer{Config: &tls.Config{RootCAs: authorities, MinVersion: tls.VersionTLS12}}).DialContext
		}
		go func() {
			conn, err := connect(probing, "tcp", fmt.Sprintf("%s:%d", node.Host, node.Port))
			if err == nil {
				conn.Close()
			}
			outcomes <- err
		}()
	}
	for range resolved.MemdHosts {
		if err = <-outcomes; err == nil {
			return nil
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return invalidSetting("Couchbase's certificate is not trusted: "+untrusted.Err.Error(),
			"Set caFile to the cluster's CA certificate, and use a host name that the node's certificate has.")
	}
	return model.TargetUnavailable.Issue("cannot connect to Couchbase: %v", err).Transient()
}

func (s *session) openBucket(ctx context.Context) error {
	s.bucket = s.cluster.Bucket(s.settings.bucket)
	deadline := time.Now().Add(requestTimeout)
	for {
		err := s.look(ctx, time.Until(deadline))
		if err == nil {
			s.agent, err = s.bucket.Internal().IORouter()
			return err
		}
		if refusal := s.refusal(ctx, err); refusal != nil {
			return refusal
		}
		if err := streams.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return model.TargetUnavailable.Issue("the server accepts connections, but did not open the bucket: %s", describe(err)).
				WithHint("Check that the url names Couchbase's data port, with couchbases:// for TLS, and that the nodes' own addresses can be reached. Rootstream keeps trying.").Transient()
		}
	}
}

// look gives nil if some data node is connected, and else why the last attempt failed.
func (s *session) look(ctx context.Context, patience time.Duration) error {
	return s.bucket.WaitUntilReady(patience, &gocb.WaitUntilReadyOptions{
		Context: ctx, RetryStrategy: neverRetry{},
		DesiredState: gocb.ClusterStateDegraded, ServiceTypes: []gocb.ServiceType{gocb.ServiceTypeKeyValue},
	})
}

// refusal explains an error of look if the server turned the connection down, and is nil otherwise.
func (s *session) refusal(ctx context.Context, err error) error {
	switch {
	case statusOf(err) == memd.StatusAccessError:
		return model.TargetNotFound.Issue("the bucket %q does not exist, or the user has no role on it", s.settings.bucket).
			WithHint("Correct the bucket's name, create it, or grant the user data_reader and data_writer.").Fatal()
	case errors.Is(err, gocb.ErrAuthenticationFailure):
		return model.AuthenticationFailed.Issue("Couchbase refused the user name and password").Fatal()
	case errors.Is(err, gocb.ErrBucketNotFound):
		return s.bucketAbsent(ctx)
	}
	return nil
}

// bucketAbsent asks the cluster manager, because a data node that is starting
// denies a bucket that exists.
func (s *session) bucketAbsent(ctx context.Context) error {
	// All the requests in flight fail together, and one answer serves them.
	_, err, _ := s.inquiries.Do("", func() (any, error) { return nil, s.askForBucket(ctx) })
	if errors.Is(err, gocb.ErrBucketNotFound) {
		return model.TargetNotFound.Issue("the bucket %q does not exist", s.settings.bucket).Fatal()
	}
	return model.TargetUnavailable.Issue("Couchbase is not serving the bucket %q; it may be warming up", s.settings.bucket).Transient()
}

// askForBucket takes a new client, since one that waits for a bucket never
// learns where the cluster manager is.
func (s *session) askForBucket(ctx context.Context) error {
	cluster, err := gocb.Connect(s.settings.url.String(), s.options)
	if err != nil {
		return err
	}
	defer cluster.Close(nil)
	_, err = cluster.Buckets().GetBucket(s.settings.bucket, &gocb.GetBucketOptions{Context: ctx})
	return err
}

type neverRetry struct{}

func (neverRetry) RetryAfter(gocb.RetryRequest, gocb.RetryReason) gocb.RetryAction {
	return &gocb.NoRetryRetryAction{}
}

// call runs one of the agent's operations, which answer through a callback.
func call[T any](ctx context.Context, start func(done func(T, error)) (gocbcore.PendingOp, error)) (T, error) {
	var result T
	finished := make(chan error, 1)
	op, err := start(func(given T, err error) {
		result = given
		finished <- err
	})
	if err != nil {
		return result, err
	}
	defer context.AfterFunc(ctx, op.Cancel)()
	err = <-finished
	return result, err
}
