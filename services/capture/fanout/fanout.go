// Package fanout reads the roots of the links that the deriver has set aside because each leads to many. It does so in passes,
// beside the live changes. One pass answers all the changes of a link that came before it.
package fanout

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/capture/outbox"
	"github.com/rootstream/rootstream/services/capture/paging"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// A Runner works on the fan-outs of one session.
type Runner struct {
	job    *supervise.Job
	run    *store.Run
	reader *assemble.Assembler
	outbox *outbox.Outbox
	pages  paging.Config
	// counting is a lock that is held while the deletes of the fan-outs are counted.
	counting chan struct{}
}

// New makes the runner of an entity that can publish pages.
func New(pages paging.Config) *Runner {
	return &Runner{
		job: pages.Job, run: pages.Run, reader: pages.Reader, outbox: pages.Outbox, pages: pages, counting: make(chan struct{}, 1),
	}
}

// Pending returns the fan-outs that are pending once the deriver has taken every window that was published before the call.
func (r *Runner) Pending(ctx context.Context) (store.FanOuts, error) {
	if view, _ := r.job.Now(); !mayFanOut(&r.run.Plan) && r.of(view).Len() == 0 {
		return store.FanOuts{}, nil
	}
	if err := r.outbox.AwaitPublished(ctx); err != nil {
		return store.FanOuts{}, err
	}
	return r.job.Env.Store.LoadFanOuts(ctx, r.job.View.ID(), r.run.Generation)
}

// Await returns when the fan-outs of the windows that were published before the call have been through their lanes. It does not wait
// for the passes of later changes, so it returns even if a link keeps changing. The rechecks and deferred deletes that the passes
// caused may still be queued.
func (r *Runner) Await(ctx context.Context) error {
	asked, err := r.Pending(ctx)
	if err != nil || asked.Len() == 0 {
		return err
	}
	_, err = r.job.Until(ctx, func(view store.View) bool {
		now := r.of(view)
		return now.Serial >= asked.Serial && (now.Len() == 0 || now.Oldest().Serial > asked.Serial)
	})
	return err
}

func (r *Runner) of(view store.View) store.FanOuts { return view.Requests.FanOuts.Of(r.run.Generation) }

// mayFanOut reports whether a plan has a link that is not itself a root's key.
func mayFanOut(plan *query.Plan) bool {
	indirect := func(node query.Node) bool { return node.Route.Exists() && !node.Route.Direct }
	hasIndirect := func(table query.Tracked) bool { return slices.ContainsFunc(table.Nodes, indirect) }
	return plan.Clock != nil || slices.ContainsFunc(plan.Tables, hasIndirect)
}
