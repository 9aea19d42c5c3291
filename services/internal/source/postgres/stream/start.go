package stream

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/slot"
	"github.com/rootstream/rootstream/streams/timing"
)

// start starts a stream for the waiting members. It returns no stream if they have all failed.
func (r *Reading) start(ctx context.Context) (*stream, error) {
	var settings connection.Server
	err := r.Pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		settings, err = connection.ReadServer(ctx, conn)
		return err
	})
	if err != nil {
		return nil, err
	}
	state, err := r.Slots.Free(ctx, r.slot, func(s slot.Slot) error { return s.Check(s.Confirmed) })
	if err != nil {
		return nil, err
	}
	conn, err := r.connect(ctx)
	if err != nil {
		return nil, err
	}
	s := &stream{reading: r, conn: conn, opened: time.Now(), due: never, report: make(chan struct{}, 1), pinged: make(chan struct{}, 1)}
	if started, err := r.startReplication(ctx, s, state); !started {
		_ = conn.Close(ctx)
		return nil, err
	}
	s.decoder = newDecoder(s, conn.ParameterStatus("server_encoding"))
	r.mu.Lock()
	r.stream = s
	r.mu.Unlock()
	for _, m := range r.waitingMembers() {
		r.attach(s, m)
	}
	s.run(ctx, settings.SenderTimeout)
	return s, nil
}

// connect waits a little for a WAL sender if all are in use, since one that has just been closed takes a moment to end.
func (r *Reading) connect(ctx context.Context) (*pgconn.PgConn, error) {
	backoff := timing.Backoff{First: 20 * time.Millisecond, Longest: time.Second}
	for deadline := time.Now().Add(5 * time.Second); ; {
		conn, err := r.Pool.ReplicationConn(ctx)
		if !model.HasCode(err, model.ReplicationSlotsExhausted) || time.Now().After(deadline) {
			return conn, err
		}
		if err := backoff.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

func (r *Reading) startReplication(ctx context.Context, s *stream, state slot.Slot) (started bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, connection.OwnStatementTimeout)
	defer cancel()
	if s.server, err = readServer(ctx, s.conn, state.ServerStart); err != nil {
		return false, err
	}
	if !r.plan(s, state) {
		return false, nil
	}
	// The option publication_names cannot be empty. Without tables any name will do, since the server looks it up only for a change.
	names := strings.Join(slices.Sorted(maps.Keys(s.publications)), ",")
	if names == "" {
		names = r.slot
	}
	err = pglogrepl.StartReplication(ctx, s.conn, r.slot, s.from, pglogrepl.StartReplicationOptions{
		Mode:       pglogrepl.LogicalReplication,
		PluginArgs: []string{"proto_version '1'", "publication_names '" + names + "'"},
	})
	if err != nil {
		return false, err
	}
	// Check the slot again, because until replication had started somebody else could move it.
	now, err := r.Slots.Read(ctx, r.slot)
	if err != nil {
		return false, err
	}
	if now.Confirmed > s.from || !now.Usable() {
		return false, nil // The next attempt finds out whose gap that is.
	}
	s.confirmed.Store(uint64(now.Confirmed))
	return true, nil
}

// plan decides where a stream starts and which publications it names. It fails the members that the server cannot serve, and reports
// whether any are left.
//
// Before 18, naming a publication fails the stream at the first change from before the publication was made. So a member whose
// publications may be younger than the start is left out, and waits until the stream has got to its own position.
func (r *Reading) plan(s *stream, state slot.Slot) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.from = never
	for m := range r.waiting {
		err := s.server.continues(m)
		if err == nil && state.Confirmed > max(m.cursor, m.opened.LSN) {
			err = state.Check(max(m.cursor, m.opened.LSN))
		}
		if err != nil {
			r.fail(m, err)
			continue
		}
		m.cursor = max(m.cursor, state.Confirmed)
		if len(m.opened.Tables) == 0 {
			m.cursor = max(m.cursor, s.server.walEnd)
		}
		m.overlap.skipTo(m.cursor)
		s.from = min(s.from, m.cursor)
	}
	s.reached = s.from

	horizon := state.Horizon
	for m := range r.waiting {
		recent := m.opened.Since >= state.Confirmed && m.opened.Horizon != 0
		if recent && m.opened.Since <= s.from && connection.Precedes(horizon, m.opened.Horizon) {
			horizon = m.opened.Horizon
		}
	}
	s.publications = map[string]uint32{}
	for m := range r.waiting {
		for _, t := range m.opened.Tables {
			// An entity that is yet to notice its gap may have another version of the publication. The one that is furthest behind counts.
			_, named := s.publications[t.Publication]
			safe := m.opened.Since <= s.from || connection.Precedes(t.PublicationVersion(), horizon)
			if safe && (!named || m.cursor == s.from) {
				s.publications[t.Publication] = t.PublicationVersion()
			}
		}
	}
	return len(r.waiting) > 0
}

// attach gives a waiting member a tap, if the stream can serve it from where it is.
func (r *Reading) attach(s *stream, m *Member) {
	s.decoding.Lock()
	defer s.decoding.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.waiting[m] {
		return
	}
	if err := s.server.continues(m); err != nil {
		r.fail(m, err)
		return
	}
	unnamed := func(t position.Table) bool { return s.publications[t.Publication] != t.PublicationVersion() }
	if m.cursor < s.from || slices.ContainsFunc(m.opened.Tables, unnamed) {
		return
	}
	// The changes that the stream has passed must be ones that the member has had, and must include the last of those.
	latest := s.decoder.latestFor(m)
	had := m.cursor
	if m.overlap.open {
		had = max(had, m.overlap.last.End)
	}
	missedLast := m.overlap.awaitsLast && s.reached >= m.overlap.last.End && latest != m.overlap.last
	if latest.End > had || missedLast {
		return
	}
	delete(r.waiting, m)
	m.server = &s.server
	m.tap = &tap{member: m, stream: s, from: m.cursor, overlapEnd: m.overlap.end}
	s.decoder.bind(m.tap)
	r.review(m, latest)
}
