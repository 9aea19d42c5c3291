// Package opensearch keeps documents in the indexes of an OpenSearch cluster.
//
// Aliases record which index has which role, so every process sees the same, and each change of roles is one step. For the name films:
//
//	films          the index that readers use
//	films.next     its replacement, while that is being filled
//	films.old      the indexes that readers used before, until they are dropped
//	<index>.write  one index. Writes go only to such an alias, so none can create an index or reach another than it has read
package opensearch

import (
	"context"
	"net/http"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

// inFlight is the most batches that one connection writes at once.
const inFlight = 32

// Open is the target.Opener of OpenSearch.
func Open(settings model.Target) (target.Target, error) {
	c, err := newClient(settings)
	if err != nil {
		return nil, err
	}
	return &connection{client: c, shares: target.NewShares(inFlight)}, nil
}

// A connection holds what a pipeline's entities share.
type connection struct {
	client *client
	shares *target.Shares
}

// A greeting is how a server describes itself.
type greeting struct {
	ClusterName string `json:"cluster_name"`
	ClusterUUID string `json:"cluster_uuid"`
	Tagline     string `json:"tagline"`
}

func (c *connection) greet(ctx context.Context) (g greeting, err error) {
	if err := c.client.call(ctx, http.MethodGet, "/", nil, &g); err != nil {
		return g, explain(ctx, err, "reach OpenSearch")
	}
	if !strings.Contains(g.Tagline, "OpenSearch") {
		return g, model.ConnectionInvalid.Issue("the server at the target's url is not OpenSearch").
			WithHint("Name the cluster's REST port, which is usually 9200, and no index.").Fatal()
	}
	return g, nil
}

func (c *connection) Ping(ctx context.Context) error {
	_, err := c.greet(ctx)
	return final(err)
}

// Identify implements target.Identifier.
func (c *connection) Identify(ctx context.Context, _ model.Destination) (model.Identity, error) {
	g, err := c.greet(ctx)
	if err != nil || g.ClusterUUID == "_na_" { // The node has yet to join its cluster.
		return model.Identity{}, err
	}
	return model.Identity{Engine: "OpenSearch", Name: g.ClusterName, ID: g.ClusterUUID, Origin: g.ClusterUUID, Server: g.ClusterUUID}, nil
}

func (c *connection) Close() error { return c.client.close() }

func (c *connection) Open(_ context.Context, spec target.Spec) (target.Destination, error) {
	d, issues := c.destination(spec)
	if len(issues) > 0 {
		return nil, issues[0].Fatal()
	}
	return d, nil
}

// destination also returns what is wrong with the spec itself.
func (c *connection) destination(spec target.Spec) (*destination, []model.Issue) {
	wanted, issues := definitionOf(spec)
	name := spec.Destination.Text("index")
	d := &destination{client: c.client, name: name, entityID: spec.EntityID, wanted: wanted, share: c.shares.Of(spec.Entity)}
	d.form = wanted.fingerprint()
	return d, append(issues, checkName(name)...)
}

// Prepare also makes the replacement that the spec calls for, so that it is there before any document of the new form.
func (c *connection) Prepare(ctx context.Context, spec target.Spec) error {
	d, issues := c.destination(spec)
	if len(issues) > 0 {
		return issues[0].Fatal()
	}
	if err := c.Ping(ctx); err != nil {
		return err
	}
	return final(d.prepare(ctx))
}

func (d *destination) prepare(ctx context.Context) error {
	_, err := d.describe(ctx)
	if model.HasCode(err, model.TargetNotFound) {
		_, err = d.create(ctx, d.name, origin{Entity: d.entityID})
	}
	if err != nil {
		return err
	}
	if _, err := d.Replacement(ctx); err != nil {
		return err
	}
	found, err := d.describe(ctx)
	if err != nil {
		return err
	}
	// An index template may have added something to an index that was just created.
	lasting := found.live
	if found.next != nil {
		lasting = found.next
	}
	if issues := lasting.unfit("the index " + lasting.name); len(issues) > 0 {
		return issues[0].Fatal()
	}
	return d.makeWritable(ctx, found.live)
}
