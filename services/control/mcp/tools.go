package mcp

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/control"
	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/rest/gluesync"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

const (
	viewer  = api.Viewer
	manager = api.Manager

	maxWaitSeconds = 600
)

func tools() []tool {
	return slices.Concat(findingTools(), designTools(), syncTools(), watchingTools())
}

// A tool's answer must be a JSON object, so these types wrap the lists.
type (
	pipelines struct {
		Pipelines []api.Pipeline `json:"pipelines"`
	}
	tables struct {
		Tables []gluesync.Table `json:"tables"`
	}
)

func findingTools() []tool {
	return []tool{
		newTool("list_pipelines", viewer, reads, "Lists the pipelines, each with its source and target agent.",
			func(ctx context.Context, c *control.Control, _ struct{}) (pipelines, error) {
				found, err := c.Browse.Pipelines(ctx)
				return pipelines{found}, err
			}),
		newTool("list_connectors", viewer, reads, "Lists the types of source and target, with their settings and what they can do.",
			func(_ context.Context, c *control.Control, _ struct{}) (api.Connectors, error) {
				return c.Agents.Connectors(), nil
			}),
		newTool("list_tables", viewer, reads, "Lists the tables of a pipeline's source.",
			func(ctx context.Context, c *control.Control, in listingTables) (tables, error) {
				found, err := gluesync.Tables(ctx, c, in.Pipeline, in.agent(), in.Schema)
				return tables{found}, err
			}),
		newTool("list_columns", viewer, reads, "Gives a table's columns, keys and capture state.",
			func(ctx context.Context, c *control.Control, in listingColumns) (gluesync.TableDetail, error) {
				return gluesync.Columns(ctx, c, in.Pipeline, in.agent(), model.TableName{Schema: in.Schema, Name: in.Table})
			}),
		newTool("list_entities", viewer, reads, "Lists saved entities, in the form that upsert_entities takes.",
			func(ctx context.Context, c *control.Control, in selecting) (gluesync.Entities, error) {
				return selected(in, func(those api.Selection) (gluesync.Entities, error) { return gluesync.List(ctx, c, those) })
			}),
	}
}

func designTools() []tool {
	return []tool{
		newTool("describe_data_model", manager, reads,
			"Checks a model's SELECTs against the source. Gives the model with its columns and keys, its issues, "+
				"and the verdict: CDC if changes can be followed, else SNAPSHOT_ONLY. lineage and clock show how each table and the time "+
				"lead to documents. For a table that bears on every document, pass refresh_all_on.",
			func(ctx context.Context, c *control.Control, in describing) (gluesync.Description, error) {
				return gluesync.Describe(ctx, c, in.Pipeline, in.agent(), gluesync.DescribeRequest{
					Model: in.Model, CheckKeyUniqueness: in.CheckKeyUniqueness, UntrackedTables: in.UntrackedTables, RefreshAllOn: in.RefreshAllOn,
				})
			}),
		newTool("draft_data_model_entity", manager, reads,
			"Builds a whole entity from a described model: the source Query, the target with its typed columns, and the mapping. It saves nothing.",
			func(ctx context.Context, c *control.Control, in drafting) (gluesync.Draft, error) {
				return gluesync.DraftPayload(ctx, c, in.Pipeline, in.agent(), gluesync.DraftRequest{
					EntityName: cmp.Or(in.EntityName, in.TargetCollection, in.TargetTable), Model: &in.Model,
					UntrackedTables: in.UntrackedTables, RefreshAllOn: in.RefreshAllOn, SnapshotOnly: in.SnapshotOnly,
					TargetSchema: in.TargetSchema, TargetTable: in.TargetTable,
					TargetScope: in.TargetScope, TargetCollection: in.TargetCollection, DocumentIDPrefix: in.DocumentIDPrefix,
				})
			}),
		newTool("preview_data_model", manager, reads,
			"Builds the documents that an entity would write, with personal data always masked. It writes nothing.",
			func(ctx context.Context, c *control.Control, in previewing) (api.Preview, error) {
				options := api.PreviewOptions{RootKeys: in.RootKeys, Limit: in.Limit}
				return gluesync.Preview(ctx, c, in.Pipeline, in.agent(), gluesync.PreviewRequest{Entity: &in.Entity, PreviewOptions: options})
			}),
		newTool("validate_entities", manager, reads,
			"Gives every issue of some entities, and what saving them would do. Read valid in the answer.",
			func(ctx context.Context, c *control.Control, in validating) (api.Validation, error) {
				return gluesync.Validate(ctx, c, in.Pipeline, in.Entities)
			}),
		newTool("upsert_entities", manager, overwrites,
			"Saves entities, all or none. One with an entityId replaces the saved one. A new one stays stopped until start_sync.",
			func(ctx context.Context, c *control.Control, in upserting) (gluesync.Saved, error) {
				return gluesync.Save(ctx, c, in.Pipeline, in.Entities, in.Resync)
			}),
	}
}

func syncTools() []tool {
	start := func(ctx context.Context, c *control.Control, in copying, o api.StartOptions) (api.Outcome, error) {
		o.MaxDeletes = api.LimitOfEach(in.MaxDeletes)
		return selected(in.selecting, func(those api.Selection) (api.Outcome, error) {
			return c.Operate.Start(ctx, those, o)
		})
	}
	return []tool{
		newTool("start_sync", manager, overwrites, "Starts entities where they stopped. A new one takes its snapshot first.",
			func(ctx context.Context, c *control.Control, in starting) (api.Outcome, error) {
				return start(ctx, c, in.copying, api.StartOptions{Snapshot: in.WithSnapshot})
			}),
		newTool("redo_sync", manager, overwrites, "Starts entities again with a snapshot.",
			func(ctx context.Context, c *control.Control, in redoing) (api.Outcome, error) {
				return start(ctx, c, in.copying, api.StartOptions{Snapshot: *cmp.Or(in.WithSnapshot, new(true)), ConfirmSource: in.ConfirmSource})
			}),
		newTool("one_time_snapshot", manager, overwrites, "Copies every root once more, of snapshot-only or running entities.",
			func(ctx context.Context, c *control.Control, in copying) (api.Outcome, error) {
				return selected(in.selecting, func(those api.Selection) (api.Outcome, error) {
					return c.Operate.OneTimeSnapshot(ctx, those, false, api.LimitOfEach(in.MaxDeletes))
				})
			}),
		newTool("stop_sync", manager, changes, "Stops entities. Each keeps its position.",
			func(ctx context.Context, c *control.Control, in selecting) (api.Outcome, error) {
				return selected(in, func(those api.Selection) (api.Outcome, error) { return c.Operate.Stop(ctx, those) })
			}),
		newTool("reconcile_sync", manager, overwrites,
			"Starts a sweep that repairs a target which has drifted: a dry run unless dry_run is false. Follow it with get_reconcile_status.",
			func(ctx context.Context, c *control.Control, in reconciling) (api.Sweep, error) {
				return c.Operate.Reconcile(ctx, in.Pipeline, in.Entity, syncstatus.SweepMode(in.Mode), *cmp.Or(in.DryRun, new(true)), in.MaxDeletes)
			}),
		newTool("verify_sync", manager, overwrites,
			"Starts comparing every document with the source. It writes only with repair. Follow it with get_verify_status.",
			func(ctx context.Context, c *control.Control, in verifying) (api.Verifications, error) {
				return selected(in.selecting, func(those api.Selection) (api.Verifications, error) {
					return c.Operate.Verify(ctx, those, in.Repair, api.LimitOfEach(in.MaxDeletes))
				})
			}),
		newTool("release_deletes", manager, overwrites,
			"Lets one held mass delete through, once a person has confirmed its count. Follow it with get_held_deletes.",
			func(ctx context.Context, c *control.Control, in releasing) (api.Hold, error) {
				return c.Operate.Release(ctx, in.Pipeline, in.Entity, in.HoldID, in.MaxDeletes)
			}),
	}
}

func watchingTools() []tool {
	return []tool{
		newTool("get_status", viewer, reads, "Says how entities are doing: state, lag, counters, and any error with its hint.",
			func(ctx context.Context, c *control.Control, in askingStatus) (api.Statuses, error) {
				if in.Pipeline == "" && len(in.Entities) > 0 {
					return api.Statuses{}, api.Refuse(model.InvalidRequest.Issue("entity_ids needs a pipeline").WithHint("Give pipeline_id."))
				}
				return c.Inspect.Statuses(ctx, api.Selection{Pipeline: in.Pipeline, Entities: in.Entities})
			}),
		newTool("wait_for_sync", viewer, reads,
			"Waits until all that is committed in the source by now is in the target. Read done in the answer.",
			func(ctx context.Context, c *control.Control, in waiting) (api.Waited, error) {
				if in.TimeoutSeconds < 0 || in.TimeoutSeconds > maxWaitSeconds {
					return api.Waited{}, api.Refuse(model.InvalidRequest.Issue("timeout_seconds must be from 1 to %d", maxWaitSeconds).
						WithHint("Call it again to wait for longer."))
				}
				return selected(in.selecting, func(those api.Selection) (api.Waited, error) {
					return c.Operate.Wait(ctx, those, time.Duration(cmp.Or(in.TimeoutSeconds, 30))*time.Second)
				})
			}),
		newTool("get_reconcile_status", viewer, reads, "Says where the latest sweep that somebody asked for stands.",
			func(ctx context.Context, c *control.Control, in inEntity) (api.Sweep, error) {
				return c.Operate.Sweep(ctx, in.Pipeline, in.Entity, true)
			}),
		newTool("get_held_deletes", viewer, reads, "Says how many documents an entity's held window or sweep would delete.",
			func(ctx context.Context, c *control.Control, in inEntity) (api.Hold, error) {
				return c.Operate.Hold(ctx, in.Pipeline, in.Entity)
			}),
		newTool("get_verify_status", viewer, reads, "Says where the latest verifications stand, with their counts.",
			func(ctx context.Context, c *control.Control, in selecting) (api.Verifications, error) {
				return selected(in, func(those api.Selection) (api.Verifications, error) { return c.Operate.Verifications(ctx, those) })
			}),
		newTool("list_notifications", viewer, reads, "Lists what has happened, newest first.",
			func(ctx context.Context, c *control.Control, in listingNotifications) (api.Notifications, error) {
				return c.Inspect.Notifications(ctx, api.NotificationFilter{
					Pipeline: in.Pipeline, Entity: in.Entity, Level: model.Severity(in.Level), Limit: in.Limit, Offset: in.Offset,
				})
			}),
	}
}
