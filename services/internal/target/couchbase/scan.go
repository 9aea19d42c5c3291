package couchbase

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/couchbase/gocb/v2"
	"github.com/couchbase/gocbcore/v10"
	"golang.org/x/sync/errgroup"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams/timing"
)

const (
	// vBucketsAtOnce is how many vBuckets are scanned in parallel. It is enough to hide the latency of
	// 1,024 round trips, and leaves the server room for other scans.
	vBucketsAtOnce = 16
	// scanAttempts and the pauses between them are enough to wait out a reconnect or the move of a vBucket.
	scanAttempts = 8
	firstPause   = 50 * time.Millisecond
	longestPause = 4 * time.Second
)

var errNodeAway = errors.New("a data node is not connected")

// A scanner lists ids by range scan, several vBuckets at a time. gocb's own Scan
// fails as a whole when the server expires one vBucket's scan, and cannot resume.
//
// A scanner has its own client. gocbcore v10.8.1 panics, with its locks held, if a scan continues
// while any node is disconnected, and that client never works again.
type scanner struct {
	of   lister
	link *link
	// size is the most ids that one fetch gives.
	size int
	// starting is held while a request starts, so that only one at a time can run into that panic.
	starting sync.Mutex
}

// A span is a range of ids in one vBucket, both ends included.
type span struct {
	vBucket    uint16
	start, end string
	// resumed is set when start has been reported already.
	resumed bool
}

// A fetched holds the result of one fetch: the first ids of a span, in order.
type fetched struct {
	ids  []string
	more bool
}

func (c lister) spans(vBuckets []uint16, prefix string) []span {
	// No UTF-8 text holds the byte 0xff, so it sorts after all that can follow the prefix.
	end := prefix + "\xff"
	if len(prefix) == c.idLimit() {
		end = prefix
	}
	var spans []span
	for _, vBucket := range vBuckets {
		spans = append(spans, span{vBucket: vBucket, start: cmp.Or(prefix, "\x00"), end: end})
	}
	return spans
}

// scan reports the ids of the spans, or with firstOnly one id of each.
func (c lister) scan(ctx context.Context, nodes []string, left []span, firstOnly bool, found func(id string) error) error {
	s := &scanner{of: c, link: newLink(c.settings, nodes), size: fetchSize}
	// A client that has panicked never finishes closing, so nothing waits for that.
	defer s.link.close()
	if firstOnly {
		s.size = 1
	}
	for len(left) > 0 {
		now := left[:min(len(left), vBucketsAtOnce)]
		results, err := s.fetchAll(ctx, now)
		if err != nil {
			return c.explain(ctx, reading, err)
		}
		left = left[len(now):]
		for i, rest := range now {
			for _, id := range results[i].ids {
				if rest.resumed && id == rest.start {
					continue
				}
				if err := found(id); err != nil {
					return err
				}
				rest.start = id
				rest.resumed = true
			}
			if results[i].more && !firstOnly {
				left = append(left, rest)
			}
		}
	}
	return nil
}

func (s *scanner) fetchAll(ctx context.Context, spans []span) ([]fetched, error) {
	results := make([]fetched, len(spans))
	fetches, ctx := errgroup.WithContext(ctx)
	for i, of := range spans {
		fetches.Go(func() (err error) {
			results[i], err = s.fetchPatiently(ctx, of)
			return err
		})
	}
	return results, fetches.Wait()
}

func (s *scanner) fetchPatiently(ctx context.Context, of span) (result fetched, err error) {
	backoff := timing.Backoff{First: firstPause, Longest: longestPause}
	for attempt := 1; ; attempt++ {
		err = s.link.read(ctx, func(ctx context.Context, client *session) (err error) {
			result, err = s.fetch(ctx, client, of)
			return err
		})
		lasting := model.IsFatal(err) || model.HasCode(err, model.TargetNotFound) ||
			errors.Is(err, gocb.ErrAuthenticationFailure) || errors.Is(err, gocb.ErrTimeout)
		if err == nil || lasting || attempt == scanAttempts {
			return result, err
		}
		if err := backoff.Wait(ctx); err != nil {
			return result, err
		}
	}
}

// createScan gives nil if the span is empty.
func (c lister) createScan(ctx context.Context, client *session, of span) (gocbcore.RangeScanCreateResult, error) {
	scan, err := call(ctx, func(done func(gocbcore.RangeScanCreateResult, error)) (gocbcore.PendingOp, error) {
		return client.agent.RangeScanCreate(of.vBucket, gocbcore.RangeScanCreateOptions{
			Deadline: requestDeadline(), ScopeName: c.scope, CollectionName: c.name, KeysOnly: true,
			Range: &gocbcore.RangeScanCreateRangeScanConfig{Start: []byte(of.start), End: []byte(of.end)},
		}, done)
	})
	if errors.Is(err, gocb.ErrDocumentNotFound) {
		return nil, nil
	}
	return scan, err
}

// fetch opens a range scan on the span, reads up to s.size ids from it, and ends the scan.
func (s *scanner) fetch(ctx context.Context, client *session, of span) (fetched, error) {
	scan, err := s.of.createScan(ctx, client, of)
	if err != nil || scan == nil {
		return fetched{}, err
	}
	// Items arrive on the client's own goroutine, also after the request has timed out.
	items := make(chan string, s.size)
	collect := func(batch []gocbcore.RangeScanItem) {
		for _, item := range batch[:min(len(batch), cap(items)-len(items))] {
			items <- string(item.Key)
		}
	}
	end, err := call(ctx, func(done func(*gocbcore.RangeScanContinueResult, error)) (gocbcore.PendingOp, error) {
		return s.startSafely(client, func() (gocbcore.PendingOp, error) {
			return scan.RangeScanContinue(gocbcore.RangeScanContinueOptions{Deadline: requestDeadline(), MaxCount: uint32(s.size)}, collect, done)
		})
	})
	if err != nil || !end.Complete {
		// A scan that cannot be cancelled ends with its connection.
		_, _ = call(ctx, func(done func(*gocbcore.RangeScanCancelResult, error)) (gocbcore.PendingOp, error) {
			return s.startSafely(client, func() (gocbcore.PendingOp, error) {
				return scan.RangeScanCancel(gocbcore.RangeScanCancelOptions{Deadline: requestDeadline()}, done)
			})
		})
	}
	if err != nil {
		return fetched{}, err
	}
	var ids []string
	for range len(items) {
		ids = append(ids, <-items)
	}
	return fetched{ids, !end.Complete || len(ids) == s.size}, nil
}

// startSafely starts a request on an open scan if every node is connected. If a node drops
// right after that check, it recovers from the panic and ends the broken client.
func (s *scanner) startSafely(client *session, start func() (gocbcore.PendingOp, error)) (op gocbcore.PendingOp, err error) {
	s.starting.Lock()
	defer s.starting.Unlock()
	if client.ended() {
		return nil, errSessionEnded
	}
	report, err := client.agent.Diagnostics(gocbcore.DiagnosticsOptions{})
	if err != nil || slices.ContainsFunc(report.MemdConns, func(conn gocbcore.MemdConnInfo) bool { return conn.LocalAddr == "" }) {
		return nil, errNodeAway
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case runtime.Error:
			client.end()
			err = errSessionEnded
		default:
			panic(cause)
		}
	}()
	return start()
}
