package logreader

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/changestream"
	"github.com/rootstream/rootstream/streams/lease"
)

// linger is how long a reader outlives its last user. A job that is replaced lets go of it just before its successor asks for it.
const linger = 500 * time.Millisecond

// Readers are the log readers of one process. Each runs for as long as one of its pipeline's entities has a job.
type Readers struct {
	env     *supervise.Env
	running sync.WaitGroup

	mu     sync.Mutex
	shared map[readerKey]*sharedReader
}

// A readerKey holds what a reader depends on. When that changes, a new reader takes over.
type readerKey struct {
	pipelineID, readerID string
	source               source.Source
}

type sharedReader struct {
	// ctx ends with the reader, and its cause says why.
	ctx  context.Context
	stop context.CancelCauseFunc
	// loaded is closed once this process holds the lease, and reader is set.
	loaded chan struct{}
	reader *Reader
	users  int
	unused *time.Timer
}

// NewReaders starts no reader until one is asked for.
func NewReaders(env *supervise.Env) *Readers {
	return &Readers{env: env, shared: map[readerKey]*sharedReader{}}
}

// With waits until this process reads the log of the job's pipeline, and runs work for as long as it does. If the reader ends,
// work's context ends and With returns the reason. That is lease.ErrLost if a new reader should be asked for at once.
func (all *Readers) With(ctx context.Context, job *supervise.Job, work func(context.Context, *Reader) error) error {
	src, err := job.Source()
	if err != nil {
		return err
	}
	key := readerKey{pipelineID: job.View.Pipeline.ID, readerID: job.View.ReaderID(), source: src}
	shared := all.use(key)
	defer all.release(key, shared)
	select {
	case <-shared.loaded:
	case <-shared.ctx.Done():
		return context.Cause(shared.ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
	working, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(shared.ctx, cancel)()
	err = work(working, shared.reader)
	if err != nil && ctx.Err() == nil && shared.ctx.Err() != nil {
		return context.Cause(shared.ctx)
	}
	return err
}

func (all *Readers) use(key readerKey) *sharedReader {
	all.mu.Lock()
	defer all.mu.Unlock()
	shared := all.shared[key]
	if shared == nil || shared.ctx.Err() != nil {
		shared = &sharedReader{loaded: make(chan struct{})}
		shared.ctx, shared.stop = context.WithCancelCause(context.Background())
		all.shared[key] = shared
		all.running.Go(func() { shared.stop(all.run(key, shared)) })
	}
	shared.users++
	if shared.unused != nil {
		shared.unused.Stop()
	}
	return shared
}

func (all *Readers) release(key readerKey, shared *sharedReader) {
	all.mu.Lock()
	defer all.mu.Unlock()
	shared.users--
	if shared.users > 0 {
		return
	}
	shared.unused = time.AfterFunc(linger, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if shared.users > 0 {
			return
		}
		shared.stop(nil)
		if all.shared[key] == shared {
			delete(all.shared, key)
		}
	})
}

// run takes the pipeline's lease, and runs its reader.
func (all *Readers) run(key readerKey, shared *sharedReader) error {
	changes := changestream.Of(all.env.Bus, key.pipelineID)
	err := changes.WithLease(shared.ctx, func(ctx context.Context) error {
		reader, err := load(ctx, all.env, key, changes)
		if err != nil {
			return err
		}
		defer reader.close()
		shared.reader = reader
		close(shared.loaded)
		err = reader.run()
		shared.stop(retryAtOnce(err)) // The entities' sessions end now, and not only when the lease has been given back.
		return err
	})
	return retryAtOnce(err)
}

// retryAtOnce turns the errors that only call for a new reader into lease.ErrLost.
func retryAtOnce(err error) error {
	if errors.Is(err, streams.ErrTakenOver) || errors.Is(err, changestream.ErrLost) {
		return lease.ErrLost
	}
	return err
}

// Close stops every reader, and waits until each has saved its positions. The jobs must have ended.
func (all *Readers) Close() {
	all.mu.Lock()
	for _, shared := range all.shared {
		shared.stop(nil)
	}
	all.mu.Unlock()
	all.running.Wait()
}
