package rest

import (
	"context"

	"github.com/rootstream/rootstream/services/control"
)

// InJob names a job.
type InJob struct {
	Job string `path:"jobId"`
}

func (s *server) jobRoutes() {
	route(s, viewer, "GET /jobs", "listJobs", "List the scheduled jobs, with their next and last runs",
		func(ctx context.Context, in *struct {
			Pipeline string   `query:"pipelineId" doc:"Its id or name. By default, all."`
			Entities []string `query:"entityId,explode" doc:"An entity's id or name. It repeats."`
		}) (control.Jobs, error) {
			return s.service.Jobs(ctx, control.Selection{Pipeline: in.Pipeline, Entities: in.Entities})
		})
	route(s, manager, "POST /jobs", "createJob", "Schedule a job",
		func(ctx context.Context, in *struct{ Body control.NewJob }) (control.Job, error) {
			return s.service.CreateJob(ctx, in.Body)
		})
	route(s, viewer, "GET /jobs/{jobId}", "getJob", "Get a job",
		func(ctx context.Context, in *InJob) (control.Job, error) { return s.service.Job(ctx, in.Job) })
	route(s, manager, "PUT /jobs/{jobId}", "updateJob", "Change, pause or resume a job",
		func(ctx context.Context, in *struct {
			InJob
			Body control.JobSettings
		}) (control.Job, error) {
			return s.service.UpdateJob(ctx, in.Job, in.Body)
		})
	route(s, manager, "DELETE /jobs/{jobId}", "deleteJob", "Delete a job",
		func(ctx context.Context, in *InJob) (control.Job, error) { return s.service.DeleteJob(ctx, in.Job) })
}
