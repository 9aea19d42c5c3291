package rest

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/control"
	"github.com/rootstream/rootstream/services/control/pipelinefile"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

const (
	viewer  = control.Viewer
	manager = control.Manager
	admin   = control.SuperAdmin

	pipelinePath = "/pipelines/{pipelineId}"
	agentPath    = pipelinePath + "/agents/{agentId}"
	entityPath   = pipelinePath + "/entities/{entityId}"
	syncPath     = pipelinePath + "/commands/sync"
)

func (s *server) routes() {
	s.pipelineRoutes()
	s.agentRoutes()
	s.discoveryRoutes()
	s.entityRoutes()
	s.fileRoutes()
	s.syncRoutes()
	s.repairRoutes()
	s.monitoringRoutes()
	s.jobRoutes()
	s.upkeepRoutes()
}

func (s *server) pipelineRoutes() {
	route(s, viewer, "GET /pipelines", "listPipelines", "List the pipelines",
		func(ctx context.Context, _ *struct{}) ([]control.Pipeline, error) { return s.service.Pipelines(ctx) })
	route(s, admin, "POST /pipelines", "createPipeline", "Create a pipeline",
		func(ctx context.Context, in *struct{ Body control.PipelineSettings }) (control.Pipeline, error) {
			return s.service.CreatePipeline(ctx, in.Body)
		})
	route(s, viewer, "GET "+pipelinePath, "getPipeline", "Get a pipeline",
		func(ctx context.Context, in *InPipeline) (control.Pipeline, error) {
			return s.service.Pipeline(ctx, in.Pipeline)
		})
	route(s, admin, "PUT "+pipelinePath, "updatePipeline", "Change a pipeline's name and description",
		func(ctx context.Context, in *pipelineBody[control.PipelineSettings]) (control.Pipeline, error) {
			return s.service.UpdatePipeline(ctx, in.Pipeline, in.Body)
		})
	route(s, admin, "DELETE "+pipelinePath, "deletePipeline", "Delete a pipeline with its stopped entities",
		func(ctx context.Context, in *struct {
			InPipeline
			Forced
		}) (control.Outcome, error) {
			return s.service.DeletePipeline(ctx, in.Pipeline, in.Force)
		})
	route(s, manager, "POST "+pipelinePath+"/commands/maintenance/enter", "enterMaintenance", "Pause a pipeline and make it read-only",
		func(ctx context.Context, in *InPipeline) (control.Pipeline, error) {
			return s.service.SetMaintenance(ctx, in.Pipeline, true)
		})
	route(s, manager, "POST "+pipelinePath+"/commands/maintenance/exit", "exitMaintenance", "End a pipeline's maintenance",
		func(ctx context.Context, in *InPipeline) (control.Pipeline, error) {
			return s.service.SetMaintenance(ctx, in.Pipeline, false)
		})
}

func (s *server) agentRoutes() {
	route(s, viewer, "GET "+pipelinePath+"/agents", "listAgents", "List a pipeline's source and target, without their secrets",
		func(ctx context.Context, in *InPipeline) ([]control.Agent, error) {
			return s.service.Agents(ctx, in.Pipeline)
		})
	route(s, admin, "POST "+pipelinePath+"/agents", "addAgent", "Add a pipeline's source or target",
		func(ctx context.Context, in *pipelineBody[control.Connection]) (control.SavedAgent, error) {
			return s.service.AddAgent(ctx, in.Pipeline, in.Body)
		})
	route(s, admin, "PUT "+agentPath+"/config/credentials", "setCredentials", "Replace an agent's connection",
		func(ctx context.Context, in *agentBody[control.Connection]) (control.SavedAgent, error) {
			return s.service.SetCredentials(ctx, in.Pipeline, in.Agent, in.Body)
		})
	route(s, admin, "POST "+agentPath+"/test", "testAgent", "Test an agent's connection, as stored or as given",
		func(ctx context.Context, in *agentBody[*control.Connection]) (control.ConnectionTest, error) {
			return s.service.TestAgent(ctx, in.Pipeline, in.Agent, in.Body)
		})
	route(s, admin, "POST /connections/test", "testConnection", "Test a connection that is not saved",
		func(ctx context.Context, in *struct{ Body control.Connection }) (control.ConnectionTest, error) {
			return s.service.TestConnection(ctx, in.Body)
		})
}

func (s *server) discoveryRoutes() {
	route(s, viewer, "GET "+agentPath+"/discovery/schemas", "listSchemas", "List the schemas of a source or a SQL target",
		func(ctx context.Context, in *InAgent) ([]string, error) {
			return s.service.Schemas(ctx, in.Pipeline, in.Agent)
		})
	route(s, viewer, "GET "+agentPath+"/discovery/tables", "listTables", "List the tables of a schema, or of all",
		func(ctx context.Context, in *struct {
			InAgent
			Schema string `query:"schema"`
		}) ([]control.Table, error) {
			return s.service.Tables(ctx, in.Pipeline, in.Agent, in.Schema)
		})
	route(s, viewer, "GET "+agentPath+"/discovery/columns", "listColumns", "Describe a table",
		func(ctx context.Context, in *struct {
			InAgent
			Schema string `query:"tableschema"`
			Name   string `query:"tablename" required:"true"`
		}) (control.TableDetail, error) {
			return s.service.Columns(ctx, in.Pipeline, in.Agent, model.TableName{Schema: in.Schema, Name: in.Name})
		})
	route(s, manager, "POST "+agentPath+"/discovery/data-model", "describeModel", "Describe a model",
		func(ctx context.Context, in *agentBody[control.DescribeRequest]) (control.Description, error) {
			return s.service.Describe(ctx, in.Pipeline, in.Agent, in.Body)
		})
	route(s, manager, "POST "+agentPath+"/discovery/data-model/draft", "draftEntity", "Build an entity's payload from a model or a table",
		func(ctx context.Context, in *agentBody[control.DraftRequest]) (control.Draft, error) {
			return s.service.Draft(ctx, in.Pipeline, in.Agent, in.Body)
		})
	route(s, manager, "POST "+agentPath+"/discovery/data-model/preview", "previewModel", "Preview the documents of an entity that need not be saved",
		func(ctx context.Context, in *agentBody[control.PreviewRequest]) (control.Preview, error) {
			return s.service.Preview(ctx, in.Pipeline, in.Agent, in.Body)
		})
}

func (s *server) entityRoutes() {
	route(s, viewer, "GET "+pipelinePath+"/entities", "listEntities", "List entities, as a save takes them",
		func(ctx context.Context, in *Selecting) (control.Entities, error) {
			return s.service.Entities(ctx, in.selection())
		})
	route(s, manager, "POST "+pipelinePath+"/config/entities/validate", "validateEntities", "Give every issue of some entities",
		func(ctx context.Context, in *pipelineBody[control.Entities]) (control.Validation, error) {
			return s.service.Validate(ctx, in.Pipeline, in.Body)
		})
	route(s, manager, "PUT "+pipelinePath+"/config/entities", "saveEntities", "Save entities, all or none",
		func(ctx context.Context, in *struct {
			InPipeline
			Resync bool `query:"resync" doc:"Copy again the entities that the change outdates."`
			Body   control.Entities
		}) (control.Saved, error) {
			return s.service.Save(ctx, in.Pipeline, in.Body, in.Resync)
		})
	route(s, manager, "DELETE "+pipelinePath+"/config/entities", "deleteEntities", "Delete stopped entities, and leave their documents",
		func(ctx context.Context, in *struct {
			Selecting
			Forced
		}) (control.Outcome, error) {
			return s.service.DeleteEntities(ctx, in.selection(), in.Force)
		})
	route(s, viewer, "GET "+pipelinePath+"/config/groups", "listGroups", "List the groups of entities",
		func(ctx context.Context, in *InPipeline) ([]control.Group, error) {
			return s.service.Groups(ctx, in.Pipeline)
		})
	route(s, manager, "POST "+entityPath+"/preview", "previewEntity", "Preview the documents of a saved entity",
		func(ctx context.Context, in *entityBody[control.PreviewRequest]) (control.Preview, error) {
			return s.service.PreviewSaved(ctx, in.Pipeline, in.Entity, in.Body)
		})
	route(s, manager, "POST "+entityPath+"/documents", "getDocuments", "Get documents as the target holds them",
		func(ctx context.Context, in *entityBody[control.GetRequest]) (control.Documents, error) {
			return s.service.Documents(ctx, in.Pipeline, in.Entity, in.Body)
		})
}

func (s *server) fileRoutes() {
	route(s, admin, "POST /pipeline-files/plan", "planFile", "Say what applying a pipeline file would do",
		func(ctx context.Context, in *applying) (control.Plan, error) {
			return s.service.Plan(ctx, &in.Body, in.options())
		})
	route(s, admin, "POST /pipeline-files/apply", "applyFile", "Apply a pipeline file",
		func(ctx context.Context, in *applying) (control.Plan, error) {
			return s.service.Apply(ctx, &in.Body, in.options())
		})
	route(s, admin, "POST /pipeline-files/draft", "draftFile", "Draft a pipeline file from a source",
		func(ctx context.Context, in *struct{ Body control.FileDraftRequest }) (control.FileDraft, error) {
			return s.service.DraftFile(ctx, in.Body)
		})
	route(s, viewer, "GET "+pipelinePath+"/file", "exportFile", "Export a pipeline file, with variables for its secrets",
		func(ctx context.Context, in *Selecting) (*pipelinefile.File, error) {
			return s.service.Export(ctx, in.selection())
		})
	route(s, viewer, "GET "+pipelinePath+"/file/text", "exportFileText", "Export a pipeline file as YAML",
		func(ctx context.Context, in *Selecting) (control.FileText, error) {
			return s.service.ExportText(ctx, in.selection())
		})
	route(s, manager, "POST "+pipelinePath+"/config/entities/file", "entitiesAsFile", "Write entities that need not be saved as a pipeline file in YAML",
		func(ctx context.Context, in *pipelineBody[control.Entities]) (control.FileText, error) {
			return s.service.EntitiesAsFile(ctx, in.Pipeline, in.Body)
		})
}

func (s *server) syncRoutes() {
	start := func(ctx context.Context, in *starting) (control.Outcome, error) {
		return s.service.Start(ctx, in.selection(), control.StartOptions{Snapshot: in.WithSnapshot, EmptyFirst: in.EmptyFirst, FromNow: in.FromNow})
	}
	stop := func(ctx context.Context, in *Selecting) (control.Outcome, error) {
		return s.service.Stop(ctx, in.selection())
	}
	route(s, manager, "POST "+syncPath+"/start", "start", "Start entities", start)
	route(s, manager, "POST "+syncPath+"/stop", "stop", "Stop entities", stop)
	route(s, manager, "POST "+syncPath+"/start-group", "startGroup", "Start the entities of groups", ofGroups(start))
	route(s, manager, "POST "+syncPath+"/stop-group", "stopGroup", "Stop the entities of groups", ofGroups(stop))
	route(s, manager, "POST "+syncPath+"/redo", "redo", "Start entities again with a snapshot",
		func(ctx context.Context, in *struct {
			Selecting
			WithSnapshot bool `query:"withSnapshot" default:"true"`
			EmptyFirst   bool `query:"emptyFirst"`
		}) (control.Outcome, error) {
			return s.service.Start(ctx, in.selection(), control.StartOptions{Snapshot: in.WithSnapshot, EmptyFirst: in.EmptyFirst})
		})
	route(s, manager, "POST "+syncPath+"/one-time-snapshot", "oneTimeSnapshot", "Copy every root once more",
		func(ctx context.Context, in *struct {
			Selecting
			EmptyFirst bool `query:"emptyFirst"`
		}) (control.Outcome, error) {
			return s.service.OneTimeSnapshot(ctx, in.selection(), in.EmptyFirst)
		})
	route(s, manager, "GET "+syncPath+"/empty-first", "countEmptying", "Count what a start with emptyFirst would delete",
		func(ctx context.Context, in *Selecting) (control.Emptyings, error) {
			return s.service.Emptyings(ctx, in.selection())
		})
	route(s, manager, "GET "+syncPath+"/refill", "countRefill", "Count what a start would delete from the tables that a snapshot refills",
		func(ctx context.Context, in *struct {
			Selecting
			WithSnapshot bool `query:"withSnapshot"`
		}) (control.Emptyings, error) {
			return s.service.Refills(ctx, in.selection(), in.WithSnapshot)
		})
	route(s, viewer, "POST "+syncPath+"/wait", "wait", "Wait until all that is committed by now is in the target",
		func(ctx context.Context, in *struct {
			Selecting
			TimeoutSeconds float64 `query:"timeoutSeconds" minimum:"0" maximum:"1000000000" doc:"0 waits for as long as the request lasts."`
		}) (control.Waited, error) {
			return s.service.Wait(ctx, in.selection(), time.Duration(in.TimeoutSeconds*float64(time.Second)))
		})
}

func (s *server) repairRoutes() {
	route(s, manager, "POST "+syncPath+"/reconcile", "reconcile", "Start a sweep",
		func(ctx context.Context, in *struct {
			InPipeline
			Entity string `query:"entityId" required:"true"`
			Mode   string `query:"mode" doc:"TARGET_IDS, SOURCE_MEMBERS or FULL, which is the default."`
			DryRun bool   `query:"dryRun"`
		}) (control.Sweep, error) {
			return s.service.Reconcile(ctx, in.Pipeline, in.Entity, store.SweepMode(in.Mode), in.DryRun)
		})
	route(s, viewer, "GET "+syncPath+"/reconcile", "getSweep", "Say where the latest sweep stands",
		func(ctx context.Context, in *struct {
			InPipeline
			Entity string `query:"entityId" required:"true"`
			ByHand bool   `query:"byHand" doc:"Leave automatic sweeps aside."`
		}) (control.Sweep, error) {
			return s.service.Sweep(ctx, in.Pipeline, in.Entity, in.ByHand)
		})
	route(s, manager, "POST "+syncPath+"/verify", "verify", "Start comparing every document with the source",
		func(ctx context.Context, in *struct {
			Selecting
			Repair bool `query:"repair" doc:"Queue what differs."`
		}) (control.Verifications, error) {
			return s.service.Verify(ctx, in.selection(), in.Repair)
		})
	route(s, viewer, "GET "+syncPath+"/verify", "getVerifications", "Say where the latest verifications stand",
		func(ctx context.Context, in *Selecting) (control.Verifications, error) {
			return s.service.Verifications(ctx, in.selection())
		})
}

func (s *server) monitoringRoutes() {
	route(s, viewer, "GET /entities-status", "listAllStatuses", "Say how every entity is doing",
		func(ctx context.Context, _ *struct{}) (control.Statuses, error) {
			return s.service.Statuses(ctx, control.Selection{})
		})
	route(s, viewer, "GET "+pipelinePath+"/entities-status", "listStatuses", "Say how a pipeline's entities are doing",
		func(ctx context.Context, in *Selecting) (control.Statuses, error) {
			return s.service.Statuses(ctx, in.selection())
		})
	route(s, manager, "GET "+entityPath+"/skipped-roots", "listSkippedRoots", "List the roots that have a data error",
		func(ctx context.Context, in *struct {
			InEntity
			Limit int `query:"limit" doc:"The default is 100, and the most is 1000."`
		}) (control.SkippedRoots, error) {
			return s.service.SkippedRoots(ctx, in.Pipeline, in.Entity, in.Limit)
		})
	route(s, viewer, "GET /notifications", "listNotifications", "List notifications, newest first",
		func(ctx context.Context, in *notificationQuery) (control.Notifications, error) {
			return s.service.Notifications(ctx, control.NotificationFilter{
				Pipeline: in.Pipeline, Entity: in.Entity, Level: model.Severity(in.Level), Unread: in.Unread, Limit: in.Limit, Offset: in.Offset,
			})
		})
	route(s, manager, "POST /notifications/read", "readNotifications", "Mark notifications as read",
		func(ctx context.Context, in *struct{ Body control.ReadRequest }) (struct{}, error) {
			return struct{}{}, s.service.MarkRead(ctx, in.Body)
		})
}
