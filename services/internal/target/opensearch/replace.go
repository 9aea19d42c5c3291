package opensearch

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/streams/timing"
)

// outdates reports whether the entity wants another definition than Rootstream created the index with.
func (d *destination) outdates(x *index) bool { return x.form != "" && x.form != d.form }

// Replacement implements target.Replacer.
func (d *destination) Replacement(ctx context.Context) (string, error) {
	found, err := d.describe(ctx)
	if err != nil {
		return "", err
	}
	live, next := found.live, found.next
	if next != nil {
		if d.outdates(live) && next.form == d.form && next.origin().Replaces == live.incarnation() {
			return next.name, nil
		}
		if err := d.drop(ctx, next); err != nil {
			return "", err
		}
	}
	if !d.outdates(live) {
		return "", nil
	}
	return d.create(ctx, d.name+nextSuffix, origin{Entity: live.origin().Entity, Replaces: live.incarnation()})
}

// Switch implements target.Replacer. The aliases that users have given the index move with it.
func (d *destination) Switch(ctx context.Context, name string) (lacking []string, err error) {
	found, err := d.describe(ctx)
	if err != nil {
		return nil, err
	}
	live, next := found.live, found.next
	if next == nil || next.name != name || next.origin().Replaces != live.incarnation() {
		return nil, target.ErrReplacementGone
	}
	if lacking, err := d.findLacking(ctx, live, next); err != nil || len(lacking) > 0 {
		return lacking, err
	}
	if err := d.refresh(ctx, next); err != nil {
		return nil, err
	}
	// If either index has lost its role meanwhile, must_exist fails the whole request.
	remove := func(x *index, alias string) object {
		return object{"remove": object{"index": x.name, "alias": alias, "must_exist": true}}
	}
	actions := []object{remove(next, d.name+nextSuffix), {"add": object{"index": live.name, "alias": d.name + oldSuffix}}}
	for alias, properties := range live.Aliases {
		if alias != live.writeAlias() && alias != d.name+oldSuffix {
			moved := object{"index": next.name, "alias": alias}
			maps.Copy(moved, properties)
			actions = append(actions, remove(live, alias), object{"add": moved})
		}
	}
	if err := d.change(ctx, http.MethodPost, "/_aliases", object{"actions": actions}); err != nil {
		return nil, explain(ctx, err, "switch the alias "+d.name)
	}
	return nil, d.refresh(ctx, next)
}

// findLacking returns some ids that live has and next lacks, if there are any. It tries those of the last call first,
// so that a switch which is held up does not list the index again and again.
func (d *destination) findLacking(ctx context.Context, live, next *index) (lacking []string, err error) {
	if last := d.lacking.Load(); last != nil {
		if lacking, err = d.lackingAmong(ctx, live, next, *last); err != nil || len(lacking) > 0 {
			return lacking, err
		}
	}
	for ids, err := range d.pages(ctx, live) {
		if err == nil {
			lacking, err = d.lackingAmong(ctx, live, next, ids)
		}
		if err != nil || len(lacking) > 0 {
			d.lacking.Store(&lacking)
			return lacking, err
		}
	}
	return nil, nil
}

// lackingAmong looks several times, since a writer may be between the two indexes.
func (d *destination) lackingAmong(ctx context.Context, live, next *index, ids []string) ([]string, error) {
	const looks = 4
	backoff := timing.Backoff{First: 50 * time.Millisecond, Longest: time.Second}
	for look := 1; ; look++ {
		absent, err := d.filter(ctx, next, ids, false)
		if err != nil {
			return nil, err
		}
		if ids, err = d.filter(ctx, live, absent, true); err != nil || len(ids) == 0 || look == looks {
			return ids, err
		}
		if err := backoff.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

// filter returns the ids that an index has, or those that it lacks.
func (d *destination) filter(ctx context.Context, x *index, ids []string, present bool) (kept []string, err error) {
	entries, err := d.read(ctx, x, ids, false)
	for i, e := range entries {
		if e.Found == present {
			kept = append(kept, ids[i])
		}
	}
	return kept, err
}

// DropReplaced implements target.Replacer.
func (d *destination) DropReplaced(ctx context.Context) error {
	found, err := d.resolve(ctx)
	if err != nil {
		return err
	}
	return d.drop(ctx, found.old...)
}

// Abandon implements target.Replacer.
func (d *destination) Abandon(ctx context.Context) error {
	found, err := d.resolve(ctx)
	if err != nil && !model.HasCode(err, model.TargetNotFound) {
		return err
	}
	return d.drop(ctx, slices.DeleteFunc(append(found.old, found.next), func(x *index) bool { return x == nil })...)
}
