package inspect

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/control/examine"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/logtail"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
)

// The types of the bundle pick their fields one by one, so that no key, value,
// literal or credential gets into it by default.
type (
	bundleAbout struct {
		Release     string    `json:"release"`
		Platform    string    `json:"platform"`
		NATSVersion string    `json:"natsVersion"`
		Created     time.Time `json:"created"`
	}
	bundlePipeline struct {
		Name       string           `json:"name"`
		PipelineID string           `json:"pipelineId"`
		Source     model.SourceType `json:"source"`
		Target     model.TargetType `json:"target"`
		Limits     model.Limits     `json:"limits"`
		Entities   []bundleEntity   `json:"entities"`
	}
	bundleEntity struct {
		Status        api.Status          `json:"status"`
		Options       model.Options       `json:"options"`
		WriteStrategy model.WriteStrategy `json:"writeStrategy,omitempty"`
		RefreshAllOn  []string            `json:"refreshAllOn,omitempty"`
		Root          bundleLevel         `json:"root"`
		Tables        []bundleTable       `json:"tables"`
		Verdict       model.Mode          `json:"verdict"`
		Issues        []bundleIssue       `json:"issues"`
		SkippedRoots  []bundleRoot        `json:"lastSkippedRoots"`
		Windows       []store.Window      `json:"lastWindows"`
		Jobs          []api.Job           `json:"jobs"`
	}
	bundleLevel struct {
		Name        string                        `json:"name"`
		Query       string                        `json:"query"`
		Key         []string                      `json:"key"`
		ParentLink  []model.Link                  `json:"parentLink,omitempty"`
		Cardinality model.Cardinality             `json:"cardinality,omitempty"`
		Value       string                        `json:"value,omitempty"`
		Limit       int                           `json:"limit,omitempty"`
		Fields      map[string]model.FieldMapping `json:"fields,omitempty"`
		Children    []bundleLevel                 `json:"children,omitempty"`
	}
	bundleTable struct {
		Name    string             `json:"name"`
		Tracked bool               `json:"tracked"`
		Capture query.CaptureState `json:"capture,omitempty"`
	}
	// A bundleIssue has no message, which could quote a statement.
	bundleIssue struct {
		Code     model.Code      `json:"code"`
		Level    string          `json:"level,omitempty"`
		Location *model.Location `json:"location,omitempty"`
	}
	bundleRoot struct {
		KeyHash string    `json:"keyHash"`
		At      time.Time `json:"at"`
		bundleIssue
	}
)

const (
	bundledRoots = 20
	// bundleTimeout is how long a bundle waits for one pipeline's source, which may be what is failing.
	bundleTimeout = 30 * time.Second
)

// SupportBundle gives a zip archive of what is needed to diagnose a fault. It
// holds no key, row value, SQL literal or credential.
func (s *Service) SupportBundle(ctx context.Context, release string) ([]byte, error) {
	if err := s.Mirror.Sync(ctx); err != nil {
		return nil, err
	}
	pipelines, err := config.InParallel(ctx, s.Mirror.Pipelines(), s.bundlePipeline)
	if err != nil {
		return nil, err
	}
	notifications, err := s.Notifications(ctx, api.NotificationFilter{Limit: maxListed})
	if err != nil {
		return nil, err
	}
	conn := s.Bus.Conn()
	logs, err := logtail.Collect(ctx, conn)
	if err != nil {
		return nil, err
	}

	var data bytes.Buffer
	archive, now := zip.NewWriter(&data), time.Now().UTC()
	add := func(name string, content []byte, failed error) {
		if err == nil {
			err = failed
		}
		if err == nil {
			err = addFile(archive, name, content, now)
		}
	}
	addJSON := func(name string, content any) {
		text, err := json.MarshalIndent(content, "", "  ")
		add(name, text, err)
	}
	addJSON("about.json", bundleAbout{release, runtime.GOOS + "/" + runtime.GOARCH, conn.ConnectedServerVersion(), now})
	addJSON("pipelines.json", pipelines)
	addJSON("notifications.json", notifications.Notifications)
	for i, log := range logs {
		add(fmt.Sprintf("logs/process-%d.jsonl", i+1), log, nil)
	}
	if err == nil {
		err = archive.Close()
	}
	return data.Bytes(), err
}

func addFile(archive *zip.Writer, name string, content []byte, modified time.Time) error {
	file, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: modified})
	if err == nil {
		_, err = file.Write(content)
	}
	return err
}

func (s *Service) bundlePipeline(ctx context.Context, p *model.Pipeline) (_ bundlePipeline, err error) {
	bundled := bundlePipeline{Name: p.Name, PipelineID: p.ID, Entities: []bundleEntity{}}
	if p.Source == nil || p.Target == nil {
		return bundled, nil
	}
	bundled.Source, bundled.Target, bundled.Limits = p.Source.Type, p.Target.Type, p.Source.WithDefaults()
	asking, cancel := context.WithTimeout(ctx, bundleTimeout)
	defer cancel()
	x := s.Examine.Open(asking, p, false)
	defer x.Close()
	bundled.Entities, err = config.InParallel(ctx, s.Config.ViewsOf(p), func(ctx context.Context, v store.View) (bundleEntity, error) {
		entity, err := s.bundleEntity(ctx, v)
		entity.assess(asking, x, v)
		return entity, err
	})
	return bundled, err
}

func (s *Service) bundleEntity(ctx context.Context, v store.View) (e bundleEntity, err error) {
	definition := &v.Entity.Definition
	e.Options, e.WriteStrategy, e.RefreshAllOn = definition.Model.Options, definition.WriteStrategy, definition.RefreshAllOn
	e.Root = redactedLevel(query.DialectOf(v.Pipeline.Source.Kind), definition.Model.Root)
	e.Status, err = statusOf(ctx, s.Store.Survey(ctx, 1), v)
	if err != nil {
		return e, err
	}
	if e.Status.Error != nil {
		e.Status.Error.Detail = ""
	}
	for i := range e.Status.Warnings {
		e.Status.Warnings[i].Detail = ""
	}
	progress, _, err := s.Store.Progress.GetOrZero(ctx, v.ID())
	if err != nil {
		return e, err
	}
	skipped, err := s.Store.Skipped.Newest(ctx, v.ID(), bundledRoots)
	if err != nil {
		return e, err
	}
	jobs, err := s.Schedule.JobsOf(ctx, v)
	for _, job := range jobs {
		if job.LastRun != nil && job.LastRun.Error != nil {
			job.LastRun.Error.Detail = ""
		}
	}
	e.Windows, e.Jobs = lists.OrEmpty(progress.Windows), lists.OrEmpty(jobs)
	e.SkippedRoots = lists.OrEmpty(lists.Map(skipped, func(root store.Skipped) bundleRoot {
		return bundleRoot{s.Store.Hasher.Hash(root.Key), root.At, codeOnly(root.Issue)}
	}))
	return e, err
}

// assess adds the verdict and the tables as the source has them now. If it cannot
// be asked, the tables are those of the entity's last run.
func (e *bundleEntity) assess(ctx context.Context, x *examine.Examiner, v store.View) {
	var analysis *query.Analysis
	err := x.SourceErr
	if err == nil {
		options := source.DescribeOptions{EnableCapture: v.Pipeline.Source.EnableCapture}
		analysis, err = source.Describe(ctx, x.Source, &v.Entity.Definition, options)
	}
	if err == nil {
		e.Verdict, e.Issues = analysis.Verdict.Mode, lists.OrEmpty(lists.Map(analysis.Issues, codeOnly))
		e.Tables = lists.OrEmpty(lists.Map(analysis.Tables, func(t query.TableReport) bundleTable {
			return bundleTable{t.Name.String(), t.Tracked, t.Capture}
		}))
		return
	}
	issue := model.IssueOf(err, model.DescribeUnavailable)
	if refused, ok := errors.AsType[*source.LevelError](err); ok {
		issue = refused.Issue()
	}
	e.Verdict, e.Issues, e.Tables = model.ModeNotAssessed, []bundleIssue{codeOnly(issue)}, []bundleTable{}
	if v.Run == nil {
		return
	}
	for _, name := range v.Run.Plan.Reads {
		tracked := slices.ContainsFunc(v.Run.Plan.Tables, func(t query.Tracked) bool { return t.Name == name })
		e.Tables = append(e.Tables, bundleTable{Name: name.String(), Tracked: tracked})
	}
}

func codeOnly(issue model.Issue) bundleIssue {
	return bundleIssue{issue.Code, issue.Level, issue.Location}
}

func redactedLevel(d query.Dialect, l model.Level) bundleLevel {
	return bundleLevel{
		Name: l.Name, Query: query.Redact(d, l.Query), Key: l.Key, ParentLink: l.ParentLink, Cardinality: l.Cardinality,
		Value: l.Value, Limit: l.Limit, Fields: l.Fields,
		Children: lists.Map(l.Children, func(child model.Level) bundleLevel { return redactedLevel(d, child) }),
	}
}
