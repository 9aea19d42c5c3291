package stream

import (
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/slot"
)

// A System says whose WAL a server writes.
type System struct {
	ID       string
	Timeline int32
}

// Identify asks the server, through a replication connection of its own.
func Identify(ctx context.Context, pool *connection.Pool) (System, error) {
	ctx, cancel := context.WithTimeout(ctx, connection.OwnStatementTimeout)
	defer cancel()
	conn, err := pool.ReplicationConn(ctx)
	if err != nil {
		return System{}, err
	}
	defer func() { _ = conn.Close(ctx) }()
	found, err := pglogrepl.IdentifySystem(ctx, conn)
	return System{ID: found.SystemID, Timeline: found.Timeline}, connection.Classify(err)
}

// A server is the one that a stream is connected to.
type server struct {
	System
	started string
	// walEnd is where the WAL ended when the stream started.
	walEnd pglogrepl.LSN
	// branches says, for each earlier timeline, up to where it shares its WAL with this one.
	branches map[int32]pglogrepl.LSN
}

func readServer(ctx context.Context, conn *pgconn.PgConn, started string) (server, error) {
	found, err := pglogrepl.IdentifySystem(ctx, conn)
	s := server{System: System{ID: found.SystemID, Timeline: found.Timeline}, started: started, walEnd: found.XLogPos}
	if err != nil || s.Timeline == 1 {
		return s, err
	}
	history, err := pglogrepl.TimelineHistory(ctx, conn, s.Timeline)
	if connection.SQLState(err) != "" {
		return s, nil // The server has no history to give, so positions of earlier timelines have a gap.
	}
	s.branches = parseHistory(string(history.Content))
	return s, err
}

// parseHistory reads a timeline history file. Each line has a timeline, the point at which it was left, and a reason.
func parseHistory(text string) map[int32]pglogrepl.LSN {
	branches := map[int32]pglogrepl.LSN{}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		timeline, errTimeline := strconv.ParseInt(fields[0], 10, 32)
		point, errPoint := pglogrepl.ParseLSN(fields[1])
		if errTimeline == nil && errPoint == nil {
			branches[int32(timeline)] = point
		}
	}
	return branches
}

// continues fails unless the WAL up to a member's position is this server's. After a promotion it is, if the standby had it all.
func (s *server) continues(m *Member) error {
	at := m.opened
	switch {
	case m.server != nil && (m.server.System != s.System || m.server.started != s.started):
		// The member is opened again, and so checks its overlap again.
		return model.SourceUnavailable.Issue("PostgreSQL has been restarted").Transient()
	case at.System != s.ID, at.Timeline != s.Timeline && s.branches[at.Timeline] < at.LSN:
		return slot.OtherWAL()
	}
	return nil
}
