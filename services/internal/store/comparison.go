package store

import (
	"time"

	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// A Comparison is a request for a sweep that compares the target with the source, and rewrites only the documents that
// differ. Doubt says which parts of them to compare.
type Comparison struct {
	Serial uint64      `json:"serial"`
	Doubt  drift.Doubt `json:"doubt"`
}

// A Resend is a feed's truncate record and the snapshot after it, which settle a doubt in place of a comparison.
type Resend struct {
	// Snapshot is the serial of that snapshot.
	Snapshot uint64 `json:"snapshot"`
	// Wait is the last wait request that was made before the resend began. No later resend is needed to answer it.
	Wait uint64 `json:"wait,omitempty"`
}

// OwesComparison reports whether the last requested comparison has not finished yet.
func (p *Progress) OwesComparison() bool { return p.Comparison.Serial > p.Swept.Comparison }

// AskComparison requests a comparison that starts at the first root. It replaces an unfinished one, and covers that
// one's doubt too.
func (p *Progress) AskComparison(doubt drift.Doubt) {
	if p.OwesComparison() {
		doubt = doubt.And(p.Comparison.Doubt)
	}
	p.Comparison = Comparison{Serial: p.Comparison.Serial + 1, Doubt: doubt}
}

// WaiveComparison cancels the pending comparison, whether it has started or not.
func (p *Progress) WaiveComparison() {
	p.Swept.Comparison = p.Comparison.Serial
	if p.Sweep.Trigger == syncstatus.SweepToCompare && p.Sweep.State == syncstatus.SweepRunning {
		p.Sweep.State, p.Sweep.Finished = syncstatus.SweepInterrupted, time.Now()
	}
}
