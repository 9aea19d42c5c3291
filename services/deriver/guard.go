package deriver

import (
	"context"
	"errors"
	"slices"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/streams"
)

// A verdict is the delete guard's decision on a window. It says which of the roots that the window may have removed are allowed
// to lose their documents.
type verdict struct {
	// all, if not nil, lists every root that the window may have removed. They are within the limit, so all are allowed.
	all []model.Key
	// gone is used when all is nil. It has the roots that were found to be gone, and only those are allowed.
	gone idSet
}

// An idSet is a set of document ids. It stores their hashes, to save memory.
type idSet map[uint64]struct{}

func (s idSet) add(id string) { s[store.HashID(id)] = struct{}{} }

func (s idSet) has(id string) bool {
	_, ok := s[store.HashID(id)]
	return ok
}

var errOverLimit = errors.New("more roots than the limit")

// guarded reports whether the entity's deletes are counted. A feed passes every delete on.
func (d *deriver) guarded() bool {
	return d.reader.Options.DeleteLimit() > 0 && !d.job.View.Pipeline.Target.Kind.AppendOnly()
}

// deleteLimit is how many documents a window may delete.
func (d *deriver) deleteLimit(w *messages.Window) int64 {
	return max(int64(d.reader.Options.DeleteLimit())-w.Passed, 0)
}

// guard applies the delete guard, before anything of a window is published. If the window would delete too many
// documents, it is held: guard returns an error, so the window is retried. It passes once the roots are back, an
// operator has released it, or the limit has been raised.
func (d *deriver) guard(ctx context.Context, delivery *streams.Delivery, w *messages.Window) (verdict, error) {
	if w.Origin != messages.FromRecheck { // rechecks run concurrently with windows, so they must not touch the release
		if err := d.reviewReleased(ctx, w); err != nil {
			return verdict{}, err
		}
	}
	var granted verdict
	var err error
	if d.guarded() {
		granted.all, err = d.listRemovable(ctx, w, int(d.deleteLimit(w)))
		if errors.Is(err, errOverLimit) {
			granted.gone, err = d.checkMassDelete(ctx, delivery, w)
		}
	}
	if err != nil || w.Origin == messages.FromRecheck {
		return granted, err
	}
	return granted, d.endHold(ctx)
}

// listRemovable lists the roots that the window may have removed. It returns errOverLimit if they are more than the
// limit.
func (d *deriver) listRemovable(ctx context.Context, w *messages.Window, limit int) ([]model.Key, error) {
	all, seen := []model.Key{}, map[model.Key]bool{}
	err := d.removing(ctx, w, func(keys []model.Key) error {
		for _, key := range keys {
			if seen[key] {
				continue
			}
			seen[key] = true
			all = append(all, key)
			if len(all) > limit {
				return errOverLimit
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// countOptions say how findGone counts documents.
type countOptions struct {
	// limit ends the counting once it is exceeded. A result within the limit may be lower than the true count.
	limit int64
	// exact asks for the true count, whatever the limit.
	exact bool
	// except are documents to leave out, because they are already counted or released.
	except []idSet
}

// findGone reads which of the roots that a window may have removed are really gone, and counts those that have a
// document. A root that a filter has always excluded has none.
func (d *deriver) findGone(ctx context.Context, w *messages.Window, options countOptions) (idSet, int64, error) {
	gone := idSet{}
	var stored int64
	var unchecked []string
	err := d.removing(ctx, w, func(keys []model.Key) error {
		for chunk := range slices.Chunk(keys, d.job.Limits().MaxBatchSize) {
			refs := make([]assemble.Ref, len(chunk))
			for i, key := range chunk {
				refs[i] = assemble.Ref{Key: key, ID: d.reader.Layout.ID(key)}
			}
			found, err := d.reader.Find(ctx, refs)
			if err != nil {
				return model.Blame(model.SourceUnavailable, err)
			}
			for i, ref := range refs {
				if found[i] != "" || gone.has(ref.ID) {
					continue
				}
				gone.add(ref.ID)
				if !slices.ContainsFunc(options.except, func(s idSet) bool { return s.has(ref.ID) }) {
					unchecked = append(unchecked, ref.ID)
				}
			}
			if !options.exact && stored+int64(len(unchecked)) <= options.limit {
				continue // the target need not be asked yet
			}
			n, err := d.countStored(ctx, unchecked)
			stored += n
			unchecked = unchecked[:0]
			if err != nil {
				return err
			}
			if !options.exact && stored > options.limit {
				return errOverLimit
			}
		}
		return nil
	})
	if errors.Is(err, errOverLimit) {
		err = nil
	}
	return gone, stored, err
}

func (d *deriver) countStored(ctx context.Context, ids []string) (int64, error) {
	destination, err := d.job.Destination(ctx, d.reader.Layout)
	if err != nil {
		return 0, err
	}
	present, _, err := target.Stored(ctx, destination, ids, func(id string) string { return id })
	return int64(len(present)), model.Blame(model.TargetUnavailable, err)
}
