package targetwatch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/capture/compare"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
	"github.com/rootstream/rootstream/services/internal/target"
)

const (
	// candidates is how many of the first roots are looked up when a sample is picked, and sampleSize how many are kept.
	candidates = 256
	sampleSize = 16
	// fromFirst is how many of the kept roots come from the first roots, if the last pass recorded enough later roots for the
	// rest.
	fromFirst = 3
	// lossOfSample is how many missing documents make a loss. Fewer also do if they are at least half of the sample. Anything
	// less is taken for an edit of the target, which a sweep repairs.
	lossOfSample = 3
)

// sampledRoots holds the state of one check of the sample's roots.
type sampledRoots struct {
	*Sample
	comparer compare.Comparer
	state    *store.Sample
}

// renew checks the sample, and returns a description of the loss if too many documents are missing. Otherwise it drops the roots
// that have no document, and picks a new sample after a pass or when too few roots are left.
func (s sampledRoots) renew(ctx context.Context, pass time.Time, written bool) (loss string, err error) {
	present, absent, err := s.lookUp(ctx, s.state.Roots)
	if err != nil {
		return "", err
	}
	if enough := min(lossOfSample, max(len(present), 1)); len(absent) >= enough {
		missing, err := s.missing(ctx, absent)
		if err != nil || missing >= enough {
			return fmt.Sprintf("of %d that were looked up, %d are gone while their roots are not", len(s.state.Roots), missing), err
		}
	}
	s.state.Roots = present
	outdated := s.state.Pass.IsZero() || pass.After(s.state.Pass)
	tooFew := written && len(present) < sampleSize/2
	if !outdated && !tooFew {
		return "", nil
	}
	loss, err = s.pick(ctx)
	if err != nil && s.Log == nil {
		return "", nil // An entity that follows no log does not wait for its source. The next look tries again.
	}
	if loss == "" {
		s.state.Pass = latest(pass, s.state.Pass, s.Job.View.Entity.Starts().First)
	}
	return loss, err
}

// pick takes a new sample from the first roots, and from the keys that the last pass recorded across the whole key range. A pass
// writes the first roots first, so they also reveal a loss that happened during the pass.
func (s sampledRoots) pick(ctx context.Context) (loss string, err error) {
	keys, err := s.Reader.Keys(ctx, "", min(candidates, s.Job.Limits().FetchSize))
	if err != nil {
		return "", failure.OfSource(err)
	}
	first := slices.Clip(keys)
	if spread := s.Progress.Read().Spread; spread.KeyGeneration == s.Run.KeyGeneration {
		keys = lists.AppendNew(first, spread.Keys...)
	}
	roots := lists.Map(keys, func(key model.Key) store.RootRef { return store.RootRef{Key: key, ID: s.Reader.Layout.ID(key)} })
	present, absent, err := s.lookUp(ctx, roots)
	if err != nil {
		return "", err
	}
	if !s.everyRootWritten() {
		absent = nil // Some roots were never meant to have a document.
	}
	missing, err := s.missing(ctx, absent)
	switch {
	case err != nil:
		return "", err
	case missing == 0:
		s.state.Refilled = 0
	case s.state.Refilled == 0 || s.state.Refilled != s.state.Fill:
		s.state.Refilled = s.state.Fill + 1
		s.state.Pass = time.Time{}
		return fmt.Sprintf("of %d roots that were looked up, %d have none", len(roots), missing), nil
	}
	later := slices.DeleteFunc(slices.Clone(present), func(root store.RootRef) bool { return slices.Contains(first, root.Key) })
	early := present[:len(present)-len(later)]
	later = evenly(later, sampleSize-fromFirst)
	s.state.Roots = append(evenly(early, sampleSize-len(later)), later...)
	return "", nil
}

// evenly picks up to n roots at even distances, beginning with the first.
func evenly(roots []store.RootRef, n int) (picked []store.RootRef) {
	n = min(n, len(roots))
	for i := range n {
		picked = append(picked, roots[i*len(roots)/n])
	}
	return picked
}

// everyRootWritten reports whether each root should have a document. After a start from now, that takes a full sweep.
func (s sampledRoots) everyRootWritten() bool {
	last := s.Progress.Read().Sweep
	// A comparison of only some columns skips the roots that have no document.
	partial := last.Trigger == syncstatus.SweepToCompare && last.Mode != syncstatus.SweepFull
	wroteAll := last.MembersDone && !last.DryRun && !partial
	swept := wroteAll && last.Started.After(s.Job.View.Entity.Starts().At)
	return s.Log != nil && (!s.Run.Snapshot().Waived || swept)
}

// lookUp separates the roots that have a document from the roots that have none.
func (s sampledRoots) lookUp(ctx context.Context, roots []store.RootRef) (present []store.RootRef, absent []assemble.Ref, err error) {
	present, missing, err := target.Stored(ctx, s.comparer.Destination, roots, func(root store.RootRef) string { return root.ID })
	absent = lists.Map(missing, func(root store.RootRef) assemble.Ref { return assemble.Ref{Key: root.Key, ID: root.ID} })
	return present, absent, failure.OfTarget(err)
}

// missing counts the roots that should have a document and have none. A root may have been inserted again only a moment ago, so
// it counts only if its document is still missing after several flushes. The log must also show no change to the root meanwhile,
// because a row that is repeatedly deleted and inserted can lack its document at every check.
func (s sampledRoots) missing(ctx context.Context, roots []assemble.Ref) (int, error) {
	changes, stop := compare.WatchChanges(s.Log, s.Reader, &s.Run.Plan)
	defer stop()
	var findings []compare.Finding
	for flushes := 0; len(roots) > 0; flushes++ {
		found, _, err := s.comparer.Look(ctx, roots)
		if err != nil {
			return 0, err
		}
		findings = slices.DeleteFunc(found, func(f compare.Finding) bool { return f.Kind != syncstatus.Missing })
		roots = compare.Refs(findings)
		if len(roots) == 0 || flushes == compare.Looks {
			break
		}
		if err := s.flush(ctx, changes); err != nil {
			return 0, err
		}
	}
	certain, _, err := changes.Part(ctx, findings)
	return len(certain), err
}

// flush returns when all that was committed before the call is in the target, or is a pending fan-out. It adds those to changes.
func (s sampledRoots) flush(ctx context.Context, changes *compare.Changes) error {
	if s.Log != nil {
		if err := s.Log.PublishCommitted(ctx); err != nil {
			return err
		}
	}
	pending, err := s.FanOuts.Pending(ctx)
	if err != nil {
		return err
	}
	changes.AddFanOuts(pending)
	if err := s.Outbox.Settle(ctx); err != nil {
		return err
	}
	return s.Postponed.Await(ctx)
}
