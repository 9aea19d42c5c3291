// Package slot reads, creates and drops replication slots.
package slot

import (
	"github.com/jackc/pglogrepl"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A Slot is the server's record of what it keeps for a reader, with the state of the server when that was read.
type Slot struct {
	Name      string
	Exists    bool
	Confirmed pglogrepl.LSN
	// Horizon is a transaction id. Whatever the slot can still decode sees the catalog changes of all older transactions.
	Horizon uint32
	// elsewhere is set for a slot of another database. Slot names are shared by all databases of a server.
	elsewhere bool
	// status is pg_replication_slots.wal_status.
	status string
	// invalidation is why the server gave the slot up. Servers before 17 do not say.
	invalidation string
	retained     int64
	// headroom is how much more WAL may be written before the slot is given up. It is nil without a limit.
	headroom *int64
	// holder is the id of the process that reads the slot, or 0. holderName is that process's application name.
	holder     int32
	holderName string

	// ServerStart is when the server was started.
	ServerStart string
	// walEnd is how far the WAL is flushed. It is 0 on a standby.
	walEnd pglogrepl.LSN
	// noneFree is set if the server has as many slots as it allows.
	noneFree bool
}

// Usable reports whether the slot keeps the WAL from now on.
func (s Slot) Usable() bool { return s.gap(s.Confirmed) == nil }

// InUse reports whether a process holds the slot.
func (s Slot) InUse() bool { return s.holder != 0 }

// Check fails if the slot cannot give every change after a position. The server does not check this: it would silently start from a
// later point.
func (s Slot) Check(at pglogrepl.LSN) error {
	if s.Exists && s.walEnd == 0 {
		return model.SourceUnavailable.Issue("the source is a standby, where replication slot %s cannot be read", s.Name).
			WithHint("Rootstream keeps trying, and goes on once the source's url leads to the primary.").Transient()
	}
	if gap := s.gap(at); gap != nil {
		return gap.Fatal()
	}
	if at > s.walEnd {
		return OtherWAL()
	}
	return nil
}

// OtherWAL is the gap of a position that is not in the server's WAL.
func OtherWAL() error {
	return model.RebuildRequired.Issue("the source's WAL is not the one that was followed: it was restored, replaced or promoted").Fatal()
}

func (s Slot) gap(at pglogrepl.LSN) *model.Issue {
	var issue model.Issue
	switch {
	case !s.Exists || s.elsewhere:
		issue = model.RebuildRequired.Issue("replication slot %s is gone: it was dropped, or the source failed over", s.Name)
	case s.status == "lost" || s.invalidation != "":
		issue = s.loss()
	case s.Confirmed == 0:
		issue = model.RebuildRequired.Issue("replication slot %s was dropped, and is being created again", s.Name)
	case s.Confirmed > at:
		issue = model.RebuildRequired.Issue("replication slot %s is at %s, past the saved position %s: it was recreated, "+
			"or something else has read it", s.Name, s.Confirmed, at)
	default:
		return nil
	}
	return &issue
}

// loss says why the server has given the slot up.
func (s Slot) loss() model.Issue {
	lost := model.RetentionExceededResyncRequired
	switch s.invalidation {
	case "", "wal_removed":
		return lost.Issue("PostgreSQL has removed WAL that replication slot %s needed", s.Name).
			WithHint("Run `rootstream start --snapshot`, and raise max_slot_wal_keep_size or keep Rootstream running.")
	case "idle_timeout":
		return lost.Issue("PostgreSQL has given up replication slot %s, which nothing had read for too long", s.Name).
			WithHint("Run `rootstream start --snapshot`, and raise idle_replication_slot_timeout or keep Rootstream running.")
	}
	// The other reasons arise while the server is a standby.
	return lost.Issue("PostgreSQL has given up replication slot %s, for the reason %s", s.Name, s.invalidation).
		WithHint("Run `rootstream start --snapshot`.")
}

func (s Slot) busy() error {
	return model.SourceUnavailable.Issue("replication slot %s is held by process %d (%q), and keeps %d MB of WAL",
		s.Name, s.holder, s.holderName, s.retained>>20).
		WithHint("Rootstream keeps trying. To free the slot: SELECT pg_terminate_backend(%d);", s.holder).Transient()
}

// retainedWarning is how many bytes of WAL a slot may retain before it gets a warning.
const retainedWarning = 1 << 30

// Health does not compare the slot with a position, because the caller's position may be older than what the running log has confirmed.
func (s Slot) Health() source.Health {
	// A url that leads to another database is reported as that, and has cost no change yet.
	s.elsewhere = false
	health := source.Health{RetainedBytes: s.retained, Stalled: s.gap(s.Confirmed)}
	if s.retained >= retainedWarning {
		health.Warnings = append(health.Warnings, model.WALRetained.Issue("replication slot %s keeps %d GB of WAL on the source", s.Name,
			s.retained>>30))
	}
	if s.headroom != nil && *s.headroom < s.retained/2 {
		health.Warnings = append(health.Warnings,
			model.RetentionRunningOut.Issue("replication slot %s has used over two thirds of max_slot_wal_keep_size, "+
				"past which PostgreSQL gives it up", s.Name))
	}
	return health
}
