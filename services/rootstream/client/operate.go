package client

import (
	"context"
	"net/http"

	"github.com/rootstream/rootstream/services/control"
)

// Jobs lists the schedules of entities. The zero Name means those of all pipelines.
func (c *Client) Jobs(ctx context.Context, n Name) (control.Jobs, error) {
	return call[control.Jobs](ctx, c, request{method: http.MethodGet, path: []string{"jobs"}}.with("pipelineId", n.Pipeline).with("entityId", n.Entity))
}
