package targetwatch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rootstream/rootstream/services/capture/doubt"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/outbox"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/internal/target"
)

// Restarts notices that a target's server may have lost the entity's last writes.
//
// A server that does not sync to disk loses its last writes in a power failure. The stored position of the server reveals the
// loss of writes that were made before it. Later writes are known only to the process that made them. So the progress records
// whether there are later writes, and a restart of the server puts them in doubt.
type Restarts struct {
	Job      *supervise.Job
	Run      *store.Run
	Progress *progress.Recorder
	Outbox   *outbox.Outbox
	Doubts   *doubt.Settler
	Marks    *Marks
	// AtStart is the record of the last writes as the previous session left it.
	AtStart store.LastWrites

	// mu is held during Judge. judged is set once Judge has dealt with AtStart.
	mu     sync.Mutex
	judged bool
}

// Watch judges the last writes of the previous session. It then checks for restarts regularly, and advances the stored position
// past the new writes.
func (r *Restarts) Watch(ctx context.Context) error {
	if err := r.Judge(ctx); err != nil || r.Progress.Read().LastWrites.Server == "" {
		return err
	}
	every := max(r.Job.Env.Bus.AckWait(), checkEvery)
	for r.Job.Streams.Pause(ctx, every) == nil {
		if err := r.Judge(ctx); err != nil && ctx.Err() == nil {
			return err
		}
		r.coverWrites(ctx)
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if r.Progress.Read().LastWrites.Process != "" {
		r.storePosition(closing, func(last *store.LastWrites) { last.Stopped = true })
	}
	return ctx.Err()
}

// Judge asks for a sweep or a resend if the last writes are in doubt. It retries while the target is unreachable.
func (r *Restarts) Judge(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	was := r.AtStart
	if r.judged {
		was = r.Progress.Read().LastWrites
	}
	if r.judged && was.Server == "" {
		return nil
	}
	lazy := r.Marks.destination()
	if _, err := r.Marks.sinceStored(ctx, lazy); err != nil {
		return err // If the mark shows a loss, there is no need to record a doubt as well.
	}
	var server target.Server
	var undone bool
	err := r.Job.Reporter("target").Retry(ctx, func(ctx context.Context) error {
		return lazy.Use(ctx, func(destination target.Destination) (err error) {
			server, err = serverOf(ctx, destination)
			if err == nil && server.Name != "" {
				_, undone, err = PositionSince(ctx, destination, r.positionOf(was))
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	if undone {
		return r.Marks.lost(ctx, "its server was restored or has lost its last writes")
	}
	if r.judged && was.Server == server.Name {
		return nil
	}
	if inDoubt(was, server) {
		reason := errors.New("the target's server has restarted, so the last writes may have been lost")
		// The lost writes may be those of a feed's last resend, so that one no longer answers a wait.
		r.Progress.Note(func(p *store.Progress) { p.Resend = store.Resend{} })
		if err := r.Doubts.Settle(ctx, reason); err != nil {
			return err
		}
	}
	if server.Name != "" || was.Server != "" {
		err = r.Progress.Record(ctx, func(p *store.Progress) {
			if was.Process != "" || was.Server == "" || p.LastWrites.Process != "" {
				p.LastWrites.Process = progress.ThisProcess // Work may be queued, or under way already.
			}
			p.LastWrites.Server = server.Name
			p.LastWrites.Stopped = false
		})
	}
	r.judged = r.judged || err == nil
	return err
}

// inDoubt reports whether the server may have lost the writes after the stored position. A replicated server changes its leader
// routinely, so its writes are in doubt only if the capture's process has died too, as in a power failure.
func inDoubt(last store.LastWrites, server target.Server) bool {
	wroteSince := last.Process != "" && !last.Stopped
	restarted := server.Name != "" && server.Name != last.Server
	processDied := last.Process != progress.ThisProcess
	return wroteSince && restarted && (processDied || !server.Replicated)
}

// positionOf gives the stored position, unless the target has been filled anew since.
func (r *Restarts) positionOf(last store.LastWrites) store.TargetPosition {
	if last.Fill != fillOf(r.Job, r.Run) {
		return store.TargetPosition{}
	}
	return last.Position
}

func serverOf(ctx context.Context, destination target.Destination) (target.Server, error) {
	restarter, ok := destination.(target.Restarter)
	if !ok {
		return target.Server{}, nil
	}
	server, err := restarter.Server(ctx)
	return server, failure.OfTarget(err)
}

// coverWrites stores a position that is past all the writes so far, if it can.
func (r *Restarts) coverWrites(ctx context.Context) {
	if last := r.Progress.Read().LastWrites; last.Server == "" || last.Process == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout(r.Job, r.Run))
	defer cancel()
	windows := r.Outbox.Windows()
	if r.Outbox.Settle(ctx) != nil {
		return
	}
	r.storePosition(ctx, func(last *store.LastWrites) {
		if r.Outbox.Windows() == windows {
			last.Process = ""
		}
	})
}

// storePosition stores the server's position, and applies change in the same write. It does nothing if the target is unreachable
// or may have lost writes, since other checks report both.
func (r *Restarts) storePosition(ctx context.Context, change func(*store.LastWrites)) {
	stored, err := r.Marks.stored(ctx)
	if err != nil {
		return
	}
	lazy := r.Marks.destination()
	_ = lazy.Use(ctx, func(destination target.Destination) error {
		server, err := serverOf(ctx, destination)
		if err != nil || inDoubt(r.Progress.Read().LastWrites, server) {
			return err
		}
		now, undone, err := PositionSince(ctx, destination, r.positionOf(r.Progress.Read().LastWrites))
		if err != nil || undone {
			return err
		}
		if _, loss, err := lazy.Mark(ctx, stored); err != nil || loss != "" {
			return err
		}
		return r.Progress.Record(ctx, func(p *store.Progress) {
			p.LastWrites.Position = store.TargetPosition(now)
			p.LastWrites.Fill = fillOf(r.Job, r.Run)
			p.LastWrites.Server = server.Name
			change(&p.LastWrites)
		})
	})
}
