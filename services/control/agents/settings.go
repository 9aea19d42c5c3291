package agents

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/control/examine"
	"github.com/rootstream/rootstream/services/control/pipelinefile"
	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// SideOf says whether a connection is a source or a target.
func (s *Service) SideOf(c api.Connection) (api.Side, error) {
	if issues := model.Canonical("agentType", &c.AgentType, api.SideSource, api.SideTarget); issues != nil {
		return "", api.Refuse(issues...)
	}
	kind := strings.ToLower(c.Type)
	_, isSource := s.Registry.Source(model.SourceType(kind))
	_, isTarget := s.Registry.Target(model.TargetType(kind))
	switch {
	case c.AgentType != "":
		return c.AgentType, nil
	case isSource && !isTarget:
		return api.SideSource, nil
	case isTarget && !isSource:
		return api.SideTarget, nil
	}
	return "", api.Refuse(api.Invalid("the type %.80q does not say whether the agent is the source or the target", c.Type).
		WithHint("Set agentType to SOURCE or TARGET."))
}

// WithConnection is a copy of the pipeline with one side's connection replaced.
func (s *Service) WithConnection(saved *model.Pipeline, side api.Side, c api.Connection) (*model.Pipeline, error) {
	p := *saved
	var issues []model.Issue
	if side == api.SideSource {
		p.Source, issues = sourceOf(s.Registry, c, cmp.Or(saved.Source, &model.Source{AgentID: store.NewID()}))
	} else {
		p.Target, issues = targetOf(s.Registry, c, cmp.Or(saved.Target, &model.Target{AgentID: store.NewID()}))
	}
	if len(issues) > 0 {
		return nil, api.Refuse(issues...)
	}
	return &p, nil
}

func sourceOf(connectors *connector.Registry, c api.Connection, was *model.Source) (*model.Source, []model.Issue) {
	src := &model.Source{
		AgentID: was.AgentID, Type: cmp.Or(model.SourceType(c.Type), was.Type, "none"),
		URL: *cmp.Or(c.URL, &was.URL), EnableCapture: c.EnableCapture,
		Limits: model.Limits{
			MaxConnections: c.MaxConnections, MaxConcurrentSnapshots: c.MaxConcurrentSnapshots,
			SnapshotRowsPerSecond: c.SnapshotRowsPerSecond, FetchSize: c.FetchSize, MaxBatchSize: c.MaxBatchSize,
		},
	}
	issues := model.Canonical("a source's type", &src.Type, connectors.SourceTypes()...)
	described, _ := connectors.Source(src.Type)
	src.Kind = described.SourceKind
	if c.PollInterval != "" {
		var err error
		src.PollInterval, err = time.ParseDuration(c.PollInterval)
		if err != nil || src.PollInterval < model.MinPollInterval || src.PollInterval > model.MaxPollInterval {
			issues = append(issues, api.Invalid("pollInterval cannot be %.40q", c.PollInterval).
				WithHint("Write a time from 1ms to 1h with its unit, such as 500ms."))
		}
	}
	if c.MaxBacklogBytes != "" {
		var ok bool
		if src.MaxBacklogBytes, ok = c.MaxBacklogBytes.Bytes(); !ok {
			issues = append(issues, api.Invalid("maxBacklogBytes must be %s, not %.40q", pipelinefile.SizeRange, c.MaxBacklogBytes).
				WithHint(pipelinefile.SizeHint))
		}
	}
	hasLogin := c.Username != "" || c.Password != nil || c.CAFile != ""
	if hasLogin || c.Bucket != "" || c.Durability != "" {
		issues = append(issues, api.Invalid("a source has no username, password, bucket, durability or caFile").
			WithHint("Put its credentials in the url."))
	}
	issues = append(issues, refuseUndeclared(connectors, nil, c.ConnectionSettings)...)
	_, wrong := examine.CheckOwnSettings(c.ConnectorSettings, nil, "a source")
	issues = append(issues, wrong...)
	return src, append(issues, examine.CheckRanges(map[string]int{
		"maxConnections": c.MaxConnections, "maxConcurrentSnapshots": c.MaxConcurrentSnapshots,
		"snapshotRowsPerSecond": c.SnapshotRowsPerSecond, "fetchSize": c.FetchSize, "maxBatchSize": c.MaxBatchSize,
	})...)
}

func targetOf(connectors *connector.Registry, c api.Connection, was *model.Target) (*model.Target, []model.Issue) {
	t := &model.Target{
		AgentID: was.AgentID, Type: cmp.Or(model.TargetType(c.Type), was.Type, "none"),
		URL: *cmp.Or(c.URL, &was.URL), Password: *cmp.Or(c.Password, &was.Password),
		Username: c.Username, Bucket: c.Bucket, Durability: c.Durability, CAFile: c.CAFile,
		CertFile: c.CertFile, KeyFile: c.KeyFile, CredentialsFile: c.CredentialsFile, Domain: c.Domain,
	}
	// t has received every setting that a target can have. So if the request differs from t, it has a setting meant for a source.
	given := c.ConnectionSettings
	given.Type, given.ConnectorSettings = string(t.Type), ""
	misplaced := given != config.TargetFields(t)
	issues := model.Canonical("a target's type", &t.Type, connectors.TargetTypes()...)
	if misplaced {
		issues = append(issues, api.Invalid("a target has no enableCapture and no limits").WithHint("Set them on the source."))
	}
	described, known := connectors.Target(t.Type)
	if !known {
		return t, issues
	}
	t.Kind = described.TargetKind
	var wrong []model.Issue
	t.Own, wrong = examine.CheckOwnSettings(c.ConnectorSettings, t.Kind.OwnConnection(), "a "+string(t.Type)+" connection")
	issues = append(issues, wrong...)
	for _, setting := range t.Kind.OwnConnection() {
		if setting.Secret && t.Type == was.Type && c.ConnectorSettings.Get(setting.Name) == nil {
			t.Own = t.Own.With(setting.Name, was.Own.Get(setting.Name))
		}
	}
	for _, setting := range t.Kind.Connection {
		if len(setting.Choices) > 0 {
			choice := t.Text(setting.Name)
			issues = append(issues, model.Canonical(setting.Name, &choice, setting.Choices...)...)
			t.SetText(setting.Name, choice)
		}
	}
	return t, append(issues, refuseUndeclared(connectors, t.Kind.Connection, c.ConnectionSettings)...)
}

// refuseUndeclared refuses a certificate, key, credentials file or domain that the connector does not declare. The connector
// would ignore the setting, and connect in a way that the caller did not intend.
func refuseUndeclared(connectors *connector.Registry, declared model.Settings, c api.ConnectionSettings) (issues []model.Issue) {
	given := map[string]string{"certFile": c.CertFile, "keyFile": c.KeyFile, "credentialsFile": c.CredentialsFile, "domain": c.Domain}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if given[name] == "" || declared.Has(name) {
			continue
		}
		owners := connectors.TargetsWith(func(k *model.TargetKind) bool { return k.Connection.Has(name) })
		types := lists.Map(owners, func(t connector.Target) string { return string(t.Type) })
		issues = append(issues, api.Invalid("only a %s target has a %s", strings.Join(types, " or "), name).WithHint("Leave it out."))
	}
	return issues
}
