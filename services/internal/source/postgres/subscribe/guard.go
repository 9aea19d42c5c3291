package subscribe

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

// publish runs the statements that make an entity's own publication. It installs the guard in the same transaction, if the login may.
func (sub *Subscriber) publish(ctx context.Context, statements, grants []string) error {
	return sub.alter(ctx, slices.Concat([]string{publication.LockGuard, publication.InstallAutomaticGuard()}, statements), grants)
}

// KeepGuard installs the guard for an entity whose own publication has none, if the login may. A failure is no error, since the log
// can be read without the guard, and WithdrawTable still protects the application's writes.
func (sub *Subscriber) KeepGuard(ctx context.Context, entityID string, at position.Position) {
	own := func(t position.Table) bool { return t.Publication == publication.EntityName(entityID) }
	if !sub.mayPublish || !slices.ContainsFunc(at.Tables, own) {
		return
	}
	if guard, err := sub.catalog.Guard(ctx); err == nil && guard.Installable {
		_ = sub.publish(ctx, nil, nil)
	}
}

// removeUnusedGuard removes a guard that Rootstream has installed, once no entity of any deployment has a publication.
func (sub *Subscriber) removeUnusedGuard(ctx context.Context) error {
	if guard, err := sub.catalog.Guard(ctx); err != nil || !guard.Automatic {
		return err
	}
	return sub.alter(ctx, []string{publication.LockGuard, publication.DropAutomaticGuard}, nil)
}
