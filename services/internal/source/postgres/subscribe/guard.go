package subscribe

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

// alterGuarded runs statements that make a publication. It installs the guard in the same transaction, if the login may.
func (sub *Subscriber) alterGuarded(ctx context.Context, statements, grants []string) error {
	return sub.alter(ctx, slices.Concat([]string{publication.LockGuard, publication.InstallAutomaticGuard()}, statements), grants)
}

// KeepGuard installs the guard for an entity that reads an own publication which has none, if the login may. A failure is no error,
// since the log can be read without the guard, and WithdrawTable still protects the application's writes.
func (sub *Subscriber) KeepGuard(ctx context.Context, at position.Position) {
	own := func(t position.Table) bool { return t.Publication != publication.TableName(t.Name) }
	if !sub.mayPublish || !slices.ContainsFunc(at.Tables, own) {
		return
	}
	_, _ = sub.guarding.Do(ctx, func(ctx context.Context) (struct{}, error) {
		guard, err := sub.catalog.Guard(ctx)
		if err == nil && guard.Installable {
			err = sub.alterGuarded(ctx, nil, nil)
		}
		return struct{}{}, err
	})
}

// removeUnusedGuard removes a guard that Rootstream has installed, once no pipeline of any deployment has a publication.
func (sub *Subscriber) removeUnusedGuard(ctx context.Context) error {
	if guard, err := sub.catalog.Guard(ctx); err != nil || !guard.Automatic {
		return err
	}
	return sub.alter(ctx, []string{publication.LockGuard, publication.DropAutomaticGuard}, nil)
}
