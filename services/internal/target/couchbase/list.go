package couchbase

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/couchbase/gocb/v2"
	"github.com/couchbase/gocbcore/v10"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/streams"
)

const (
	// fetchSize is the most ids that one request gives.
	fetchSize = 2000
	// persistTime is ample for a healthy node to get a write to its disk.
	persistTime = time.Second
	// codeNoPlan is how the query service says that no index serves a statement.
	codeNoPlan = 4000
)

// bookkeeping begins the ids that transactions and Sync Gateway keep among an
// application's documents. They are no entity's, so a sweep must not see them.
var bookkeeping = []string{"_txn:", "_sync:"}

type destination struct{ target.Destination }

// Empty goes over the ids twice, because a range scan reads the disk and may
// miss what was written just before.
func (d destination) Empty(ctx context.Context, prefix string, ours func(id string) bool) error {
	persisted := time.Now().Add(persistTime)
	if err := d.Destination.Empty(ctx, prefix, ours); err != nil {
		return err
	}
	if err := streams.Sleep(ctx, time.Until(persisted)); err != nil {
		return err
	}
	return d.Destination.Empty(ctx, prefix, ours)
}

// Scan has nothing open on the server while found runs, so nothing can expire
// however long that takes.
func (c *collection) Scan(ctx context.Context, prefix string, found func(id string) error) error {
	collectionID, err := c.id(ctx)
	if err != nil || len(prefix) > c.idLimit() {
		return err
	}
	visit := func(id string) error {
		foreign := func(mark string) bool { return strings.HasPrefix(id, mark) && !strings.HasPrefix(prefix, mark) }
		if slices.ContainsFunc(bookkeeping, foreign) {
			return nil
		}
		return found(id)
	}
	if c.agent.Internal().BucketCapabilityStatus(gocbcore.BucketCapabilityRangeScan) != gocbcore.CapabilityStatusSupported {
		return c.queryIDs(ctx, prefix, visit)
	}
	return c.scanIDs(ctx, collectionID, prefix, visit)
}

// queryIDs pages through an index from the prefix on, until an id no longer has it.
func (c *collection) queryIDs(ctx context.Context, prefix string, found func(id string) error) error {
	for comparison, from := ">=", prefix; ; comparison = ">" {
		ids, err := c.queryPage(ctx, comparison, from)
		if err != nil {
			return c.explainQuery(ctx, err)
		}
		for _, id := range ids {
			if !strings.HasPrefix(id, prefix) {
				return nil
			}
			if err := found(id); err != nil {
				return err
			}
			from = id
		}
		if len(ids) < fetchSize {
			return nil
		}
	}
}

// keyspace is the collection's name in SQL++. No valid name holds a backtick.
func (c *collection) keyspace() string {
	return fmt.Sprintf("`%s`.`%s`.`%s`", c.settings.bucket, c.handle.ScopeName(), c.handle.Name())
}

func (c *collection) queryPage(ctx context.Context, comparison, from string) ([]string, error) {
	statement := fmt.Sprintf("SELECT RAW META(d).id FROM %s AS d WHERE META(d).id %s $edge ORDER BY META(d).id LIMIT %d", c.keyspace(), comparison, fetchSize)
	rows, err := c.cluster.Query(statement, &gocb.QueryOptions{
		Context: ctx, Adhoc: true, Readonly: true, ScanConsistency: gocb.QueryScanConsistencyRequestPlus,
		NamedParameters: map[string]any{"edge": from},
	})
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var ids []string
	for rows.Next() {
		var id string
		if err := rows.Row(&id); err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, rows.Err()
}

func (c *collection) explainQuery(ctx context.Context, err error) error {
	create := fmt.Sprintf("CREATE INDEX `rootstream_ids` ON %s(META().id)", c.keyspace())
	switch {
	case queryCode(err) == codeNoPlan:
		return model.ReconcileIndexMissing.Issue("the ids of %s cannot be listed without an index. Run: %s", c, create).Fatal()
	case errors.Is(err, gocb.ErrServiceNotAvailable):
		return model.ReconcileIndexMissing.Issue("the ids of %s cannot be listed without the query and index services. Add them, then run: %s", c, create).Fatal()
	case errors.Is(err, gocb.ErrAuthenticationFailure):
		// From 7.6 on, a missing index shows as the lack of the right to scan without one.
		return model.AuthenticationFailed.Issue("the user may not query the ids of %s", c).
			WithHint("Grant the user the role %s on it, and if it has no index run: %s", querying.role, create).Fatal()
	}
	return c.explain(ctx, querying, err)
}
