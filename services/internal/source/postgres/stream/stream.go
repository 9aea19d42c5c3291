// Package stream speaks PostgreSQL's replication protocol. It decodes pgoutput's messages once, and shares them out as the commits
// of each entity that reads the slot.
package stream

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/streams/timing"
)

// gatherFor is how long to pause after a commit when no further data has arrived, so that messages can accumulate. The server sends
// each message separately, and a reader that is always ready costs both sides one packet for each message.
const gatherFor = 2 * time.Millisecond

// A stream is a replication connection with two goroutines. One reads it into the members' queues. The other reports to the server,
// also while the queues are full, since the server drops a reader that falls silent.
type stream struct {
	reading *Reading
	conn    *pgconn.PgConn
	server  server
	// from is where the stream started. publications has the version of each publication that it names.
	from         pglogrepl.LSN
	publications map[string]uint32
	// silence is how long the server may stay silent, although the reports that are sent every reportEvery ask it for a reply.
	silence, reportEvery time.Duration

	// decoding guards decoder and stopping. It is taken before the reading's lock.
	decoding sync.Mutex
	decoder  *decoder
	// stopping is set if the stream is to end after the transaction that it is in.
	stopping bool

	// The reading's lock guards these. Every commit before reached has been given to the members. Nothing else needs doing for any
	// member before the stream reaches due.
	reached, due pglogrepl.LSN

	// confirmed is never behind the slot.
	confirmed atomic.Uint64
	// blocked is set while the stream waits for room in the queues.
	blocked atomic.Bool
	// heard is when the server last sent something, as the time since opened.
	opened time.Time
	heard  atomic.Int64
	// report signals that a report should be sent now. pinged signals that the server has asked for one.
	report, pinged chan struct{}
	// ctx ends with the stream, and its cause says why.
	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
}

// errStopped ends a stream that is to be replaced.
var errStopped = errors.New("the stream was stopped")

// A missingPublication ends a stream that names a publication which did not exist at some change. Decoding looks the publication
// up as it was at each change, so this never heals.
type missingPublication struct{ message string }

func (e *missingPublication) Error() string { return e.message }

// run starts the goroutines, on a connection on which replication has started.
func (s *stream) run(ctx context.Context, senderTimeout time.Duration) {
	if senderTimeout == 0 {
		senderTimeout = 2 * time.Minute
	}
	s.silence = 2 * senderTimeout
	s.reportEvery = min(senderTimeout/4, 10*time.Second)
	s.ctx, s.stop = context.WithCancelCause(ctx)
	s.running.Go(func() { s.stop(s.receive(s.ctx)) })
	s.running.Go(func() {
		s.stop(s.keepReporting(s.ctx))
		_ = s.send(pglogrepl.LSN(s.confirmed.Load()), false, time.Second)
		_ = s.write(&pgproto3.Terminate{}, time.Second)
		_ = s.conn.Conn().Close()
	})
}

// confirm lets the server drop the WAL before a point.
func (s *stream) confirm(lsn pglogrepl.LSN) {
	if uint64(lsn) > s.confirmed.Load() {
		s.confirmed.Store(uint64(lsn))
		wake(s.report)
	}
}

// stopSoon ends the stream between two transactions, so that the work on a large one is not lost.
func (s *stream) stopSoon() {
	s.decoding.Lock()
	defer s.decoding.Unlock()
	s.stopping = true
	if !s.decoder.inTransaction {
		s.stop(errStopped)
	}
}

// silentFor is the time since the server last sent something.
func (s *stream) silentFor() time.Duration {
	return time.Since(s.opened) - time.Duration(s.heard.Load())
}

func (s *stream) receive(ctx context.Context) error {
	var renewed time.Time
	for {
		if now := time.Now(); now.Sub(renewed) > s.silence/16 {
			renewed = now
			if err := s.conn.Conn().SetReadDeadline(now.Add(s.silence)); err != nil {
				return err
			}
		}
		message, err := s.conn.Frontend().Receive()
		switch m := message.(type) {
		case *pgproto3.CopyData:
			s.heard.Store(int64(time.Since(s.opened)))
			err = s.handle(ctx, m.Data)
		case *pgproto3.ErrorResponse:
			err = pgconn.ErrorResponseToPgError(m)
			if connection.SQLState(err) == connection.UndefinedObject {
				return &missingPublication{m.Message}
			}
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			err = errors.New("the server ended the replication stream")
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			if s.senderIsBusy(ctx) {
				continue
			}
			return model.SourceUnavailable.Issue("the replication connection has been silent for %s", s.silence).Transient()
		}
		if err != nil {
			return err
		}
	}
}

// senderIsBusy reports whether the server's WAL sender exists, and is not waiting for us or for WAL. The sender is silent while
// it decodes a large transaction on other tables, and reconnecting would make it start that work again.
func (s *stream) senderIsBusy(ctx context.Context) (busy bool) {
	ctx, cancel := context.WithTimeout(ctx, s.silence)
	defer cancel()
	err := s.reading.Pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_stat_get_activity($1)
			WHERE backend_type = 'walsender' AND coalesce(wait_event_type, '') NOT IN ('Client', 'Activity'))`, int64(s.conn.PID())).Scan(&busy)
	})
	return err == nil && busy
}

func (s *stream) handle(ctx context.Context, data []byte) error {
	if len(data) == 0 {
		return errMalformed
	}
	switch data[0] {
	case pglogrepl.PrimaryKeepaliveMessageByteID:
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err != nil {
			return err
		}
		// This is how the slot of idle tables moves on while others are written.
		s.decoding.Lock()
		if !s.decoder.inTransaction {
			s.reading.advance(s, keepalive.ServerWALEnd)
		}
		s.decoding.Unlock()
		if keepalive.ReplyRequested {
			wake(s.pinged)
		}
	case pglogrepl.XLogDataByteID:
		record, err := pglogrepl.ParseXLogData(data[1:])
		if err != nil {
			return err
		}
		if committed, err := s.decode(ctx, record.WALData); !committed || err != nil {
			return err
		}
		if err := s.reading.awaitRoom(ctx, s); err != nil {
			return err
		}
		if s.conn.Frontend().ReadBufferLen() == 0 {
			time.Sleep(gatherFor)
		}
	}
	return nil
}

// decode takes one of pgoutput's messages, and reports whether it ended a transaction.
func (s *stream) decode(ctx context.Context, message []byte) (committed bool, err error) {
	s.decoding.Lock()
	defer s.decoding.Unlock()
	if s.stopping && !s.decoder.inTransaction {
		return false, errStopped
	}
	if err := s.decoder.decode(ctx, message); err != nil || s.decoder.inTransaction {
		return false, err
	}
	if s.stopping {
		return true, errStopped
	}
	return true, nil
}

func (s *stream) keepReporting(ctx context.Context) (err error) {
	tick := time.NewTimer(timing.UntilTick(s.reportEvery))
	defer tick.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-s.report:
			err = s.send(pglogrepl.LSN(s.confirmed.Load()), false, s.silence)
		case <-s.pinged:
			// A server that is shutting down waits until all that it sent is
			// confirmed, unless the answer confirms nothing at all.
			err = s.send(0, false, s.silence)
		case <-tick.C:
			tick.Reset(timing.UntilTick(s.reportEvery))
			err = s.send(pglogrepl.LSN(s.confirmed.Load()), true, s.silence)
			if err == nil && s.blocked.Load() {
				err = s.yieldToShutdown(ctx)
			}
		}
	}
	return err
}

// yieldToShutdown returns an error if the server is shutting down. A stream that is not being read would block the shutdown for ever.
func (s *stream) yieldToShutdown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.reportEvery)
	defer cancel()
	if err := s.reading.Pool.DB.PingContext(ctx); connection.SQLState(err) == connection.CannotConnectNow {
		return err
	}
	return nil
}

// postgresEpoch is where the protocol's clock starts.
var postgresEpoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// send reports how far the stream is received and confirmed. The message is
// built here since pglogrepl would confirm all that is received in place of 0.
func (s *stream) send(confirmed pglogrepl.LSN, wantReply bool, timeout time.Duration) error {
	s.reading.mu.Lock()
	received := s.reached
	s.reading.mu.Unlock()
	status := []byte{pglogrepl.StandbyStatusUpdateByteID}
	for _, field := range []uint64{uint64(received), uint64(confirmed), uint64(confirmed), uint64(time.Since(postgresEpoch).Microseconds())} {
		status = binary.BigEndian.AppendUint64(status, field)
	}
	status = append(status, 0)
	if wantReply {
		status[len(status)-1] = 1
	}
	return s.write(&pgproto3.CopyData{Data: status}, timeout)
}

// write goes straight to the socket. Unlike the driver's connection, the socket can be written while another goroutine reads it.
func (s *stream) write(message pgproto3.FrontendMessage, timeout time.Duration) error {
	encoded, err := message.Encode(nil)
	if err == nil {
		err = s.conn.Conn().SetWriteDeadline(time.Now().Add(timeout))
	}
	if err == nil {
		_, err = s.conn.Conn().Write(encoded)
	}
	return err
}
