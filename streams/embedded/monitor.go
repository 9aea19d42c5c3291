package embedded

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/storedir"
	"github.com/rootstream/rootstream/streams/timing"
)

// Stored tells the manifest that NATS has acknowledged a message.
func (s *Server) Stored(stream, subject string, sequence uint64) {
	s.manifest.Stored(stream, subject, sequence)
}

// Removing tells the manifest that a message is about to be acknowledged, and so to leave its stream.
func (s *Server) Removing(stream string) { s.manifest.Removing(stream) }

// Deleting tells the manifest that a stream is about to be deleted.
func (s *Server) Deleting(stream string) { s.manifest.Deleting(stream) }

// TracksKeys reports whether the manifest records the last revision of each key of a stream.
func (s *Server) TracksKeys(stream string) bool { return tracksKeys(stream) }

// roomToResume is how much free space a disk that was full must have before the server is started again.
const roomToResume = 4 << 20

// Failure returns the reason why the store accepts no writes, or nil if it works.
func (s *Server) Failure() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Refused receives an error if the store is found damaged beyond repair while the process runs.
func (s *Server) Refused() <-chan error { return s.refused }

// fail marks the store as failed. Only the first cause is kept.
func (s *Server) fail(cause error) {
	if s.failure.CompareAndSwap(nil, &cause) {
		s.log.Error().Err(cause).Msg("the store has failed, and is opened again once its disk takes writes")
	}
}

// failureIn recognises a failure of the store in a line of the server's log. The server reports it in no other way.
func failureIn(line string) error {
	for _, sign := range []string{"no space left", "not enough space", "quota exceeded"} {
		if strings.Contains(line, sign) {
			return errors.New("the disk of the data directory is full")
		}
	}
	for _, sign := range []string{"Critical write error", "failed to store a msg", "disabling JetStream", "malformed or corrupt message"} {
		if strings.Contains(line, sign) {
			return errors.New("a file of the data directory cannot be written or read")
		}
	}
	return nil
}

// monitor refreshes the manifest every second, and restarts a server whose store has failed. After one failed write,
// NATS refuses all further writes to that stream until it is restarted.
func (s *Server) monitor(ctx context.Context) {
	backoff := timing.Backoff{First: time.Second, Longest: 5 * time.Second}
	for timing.Sleep(ctx, timing.UntilTick(time.Second)) == nil {
		if s.Failure() == nil {
			s.refreshManifest()
			continue
		}
		if s.probeDisk() != nil {
			continue
		}
		s.stop()
		err := s.start()
		if errors.Is(err, errDamaged) {
			s.refused <- err
			return
		} else if err != nil {
			s.log.Error().Err(err).Msg("could not open the store again")
			s.fail(err)
		}
		if s.Failure() == nil {
			s.log.Info().Msg("the store works again")
			backoff.Reset()
		} else {
			_ = backoff.Wait(ctx)
		}
	}
}

func (s *Server) refreshManifest() {
	if err := s.manifest.Refresh(s.states); err != nil {
		if failure := failureIn(err.Error()); failure != nil {
			s.fail(failure)
		} else {
			s.log.Debug().Err(err).Msg("could not bring the manifest up to date")
		}
	}
}

func (s *Server) states() (map[string]storedir.State, error) {
	account, err := s.server.Load().JszAccount(&server.JSzOptions{Account: server.DEFAULT_GLOBAL_ACCOUNT, Streams: true, Config: true})
	if err != nil {
		return nil, err
	}
	states := map[string]storedir.State{}
	for _, stream := range account.Streams {
		if stream.Config == nil || stream.Config.Storage != server.FileStorage {
			continue
		}
		messages := stream.State.Msgs
		if messages > 0 && strings.HasSuffix(stream.Name, "_"+string(streams.Windows)) {
			messages-- // the checkpoint
		}
		lasting := messages > 0 && stream.Config.MaxAge == 0
		states[stream.Name] = storedir.State{First: stream.State.FirstSeq, Last: stream.State.LastSeq, Lasting: lasting}
	}
	// After a failed write, the server may count a message that is in no file.
	return states, s.Failure()
}

// probeDisk tests whether the disk has room again. It writes random bytes, which a file system cannot compress.
func (s *Server) probeDisk() error {
	path := filepath.Join(s.dir, "probe")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	data := make([]byte, roomToResume)
	_, _ = rand.Read(data) // never fails
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close(), os.Remove(path)); err != nil {
		return fmt.Errorf("try the disk: %w", err)
	}
	return nil
}
