package postgres

import (
	"context"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
)

// sightings are the tables that were described while the server was in one state.
type sightings struct {
	mu        sync.Mutex
	server    server
	relations map[model.TableName]*relation
}

// glance is inspect for those who ask again and again. The catalog changes only
// by a commit, so a table is described anew only after one. The relations are shared.
func (d *database) glance(ctx context.Context, names []model.TableName) (s server, relations []*relation, err error) {
	err = d.with(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		// The server is read first, so that no description is older than the state that it is kept under.
		if s, err = readServer(ctx, conn); err != nil {
			return err
		}
		if relations = d.seen.at(s, names); relations == nil {
			if relations, err = readRelations(ctx, conn, names); err == nil {
				d.seen.keep(s, names, relations)
			}
		}
		return err
	})
	return s, relations, err
}

// at gives nil unless all the tables were described in that state.
func (k *sightings) at(s server, names []model.TableName) []*relation {
	k.mu.Lock()
	defer k.mu.Unlock()
	unseen := func(name model.TableName) bool {
		_, seen := k.relations[name]
		return !seen
	}
	if k.server != s || slices.ContainsFunc(names, unseen) {
		return nil
	}
	relations := make([]*relation, len(names))
	for i, name := range names {
		relations[i] = k.relations[name]
	}
	return relations
}

func (k *sightings) keep(s server, names []model.TableName, relations []*relation) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.server != s {
		k.server, k.relations = s, map[model.TableName]*relation{}
	}
	for i, name := range names {
		k.relations[name] = relations[i]
	}
}
