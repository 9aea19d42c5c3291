package config

import (
	"context"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/pipelinefile"
	"github.com/rootstream/rootstream/services/internal/model"
)

// AgentsOf gives a pipeline's source and target as callers see them, without their secrets.
func AgentsOf(p *model.Pipeline) []api.Agent {
	agents := []api.Agent{}
	if src := p.Source; src != nil {
		agent := api.Agent{
			AgentID: src.AgentID, AgentType: api.SideSource, HasURL: src.URL != "",
			EntityTypes: []api.EntityKind{api.KindQuery, api.KindSingleTable},
		}
		agent.ConnectionSettings = api.ConnectionSettings{
			Type: string(src.Type), EnableCapture: src.EnableCapture, MaxConnections: src.MaxConnections,
			MaxConcurrentSnapshots: src.MaxConcurrentSnapshots, SnapshotRowsPerSecond: src.SnapshotRowsPerSecond,
			PollInterval: model.Unless(src.PollInterval.String(), "0s"), FetchSize: src.FetchSize, MaxBatchSize: src.MaxBatchSize,
			MaxBacklogBytes: pipelinefile.SizeOf(src.MaxBacklogBytes),
		}
		if p.Target != nil && p.Target.Kind.AppendOnly() {
			agent.EntityTypes = []api.EntityKind{api.KindSingleTable}
		}
		agents = append(agents, agent)
	}
	if t := p.Target; t != nil {
		agents = append(agents, api.Agent{
			AgentID: t.AgentID, AgentType: api.SideTarget, HasURL: t.URL != "", HasPassword: t.Password != "",
			ConnectionSettings: targetSettings(t), StoredSecrets: storedSecrets(t),
			EntityTypes: []api.EntityKind{api.KindInTarget(t.Kind)},
			TargetKind:  t.Kind,
		})
	}
	for i := range agents {
		agents[i].Revision = RevisionOf(agents[i])
	}
	return agents
}

// FindAgent takes an agent's id, or "source" or "target".
func FindAgent(p *model.Pipeline, ref string) (api.Agent, error) {
	return api.Pipeline{Name: p.Name, Agents: AgentsOf(p)}.Agent(ref)
}

// SourceAgent gives the pipeline, if the agent is its source.
func (s *Saved) SourceAgent(ctx context.Context, pipeline, agent string) (*model.Pipeline, error) {
	p, err := s.Pipeline(ctx, pipeline)
	if err != nil {
		return nil, err
	}
	found, err := FindAgent(p, agent)
	if err == nil && found.AgentType != api.SideSource {
		err = api.Refuse(model.UnsupportedByConnector.Issue("only a source can be read and described").
			WithHint("Ask the pipeline's source agent."))
	}
	return p, err
}

// targetSettings returns all of a target's settings that are not secret, including the connector's own.
func targetSettings(t *model.Target) api.ConnectionSettings {
	shown := TargetFields(t)
	for _, setting := range t.Kind.OwnConnection() {
		if !setting.Secret {
			shown.ConnectorSettings = shown.ConnectorSettings.With(setting.Name, t.Own.Get(setting.Name))
		}
	}
	return shown
}

// TargetFields returns the target's settings that have a field in api.ConnectionSettings. None of them is secret.
func TargetFields(t *model.Target) api.ConnectionSettings {
	return api.ConnectionSettings{
		Type: string(t.Type), Username: t.Username, Bucket: t.Bucket, Durability: t.Durability, CAFile: t.CAFile,
		CertFile: t.CertFile, KeyFile: t.KeyFile, CredentialsFile: t.CredentialsFile, Domain: t.Domain,
	}
}

// storedSecrets names the connector's own secret settings that have a value.
func storedSecrets(t *model.Target) (names []string) {
	for _, setting := range t.Kind.OwnConnection() {
		if setting.Secret && t.Text(setting.Name) != "" {
			names = append(names, setting.Name)
		}
	}
	return names
}
