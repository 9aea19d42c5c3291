package api

import (
	"strings"

	"github.com/rootstream/rootstream/services/control/pipelinefile"
	"github.com/rootstream/rootstream/services/internal/model"
)

// A Pipeline is a pipeline as callers see it. It holds no credential.
type Pipeline struct {
	PipelineID  string  `json:"pipelineId"`
	Name        string  `json:"name"`
	Description string  `json:"description"`
	Maintenance bool    `json:"maintenance"`
	Agents      []Agent `json:"agents"`
	Entities    int     `json:"entities" doc:"How many entities it has."`
	Revision    string  `json:"revision" doc:"Changes with the name and the description."`
}

// Agent finds one of the pipeline's agents by its id, or as "source" or "target".
func (p Pipeline) Agent(ref string) (Agent, error) {
	for _, agent := range p.Agents {
		if agent.AgentID == ref || strings.EqualFold(string(agent.AgentType), ref) {
			return agent, nil
		}
	}
	return Agent{}, Refuse(model.NotFound.Issue("the pipeline %q has no agent %.130q", p.Name, ref).
		WithHint(`Give an id from the pipeline's list of agents, or "source" or "target".`))
}

// PipelineSettings create or change a pipeline.
type PipelineSettings struct {
	Name        string `json:"name" required:"true"`
	Description string `json:"description,omitempty"`
	IfRevision  string `json:"ifRevision,omitempty" doc:"Refuse a change unless the pipeline still has this revision."`
}

// A Side says whether an agent is a pipeline's source or its target.
type Side string

// The sides.
const (
	SideSource Side = "SOURCE"
	SideTarget Side = "TARGET"
)

// An Agent is one of a pipeline's two connections, without its secrets.
type Agent struct {
	AgentID   string `json:"agentId"`
	AgentType Side   `json:"agentType"`
	ConnectionSettings
	HasURL        bool     `json:"hasUrl"`
	HasPassword   bool     `json:"hasPassword"`
	StoredSecrets []string `json:"storedSecrets,omitempty" doc:"The secrets of connectorSettings that have a value."`
	// TargetKind describes a target's connector to the REST and MCP code in the same process. It is nil for a source.
	TargetKind *model.TargetKind `json:"-"`
	// EntityTypes are the kinds that an entity may have on this agent's side of the pipeline.
	EntityTypes []EntityKind `json:"entityTypes"`
	Revision    string       `json:"revision" doc:"Changes with the settings, but not with the value of a secret."`
}

// ConnectionSettings are the parts of a connection that are not secret.
type ConnectionSettings struct {
	Type string `json:"type,omitempty" doc:"One of the types at GET /connectors."`

	EnableCapture          bool   `json:"enableCapture,omitempty"`
	MaxConnections         int    `json:"maxConnections,omitempty"`
	MaxConcurrentSnapshots int    `json:"maxConcurrentSnapshots,omitempty"`
	SnapshotRowsPerSecond  int    `json:"snapshotRowsPerSecond,omitempty"`
	PollInterval           string `json:"pollInterval,omitempty" example:"500ms"`
	FetchSize              int    `json:"fetchSize,omitempty"`
	MaxBatchSize           int    `json:"maxBatchSize,omitempty"`

	MaxBacklogBytes pipelinefile.Size `json:"maxBacklogBytes,omitempty"`

	Username   string `json:"username,omitempty"`
	Bucket     string `json:"bucket,omitempty"`
	Durability string `json:"durability,omitempty"`
	CAFile     string `json:"caFile,omitempty"`

	CertFile        string `json:"certFile,omitempty" doc:"Couchbase: a client certificate's path on the server. Send an empty password."`
	KeyFile         string `json:"keyFile,omitempty" doc:"Couchbase: the path, on the server, of that certificate's key."`
	CredentialsFile string `json:"credentialsFile,omitempty" doc:"NATS targets: the server's path of a user's JWT and seed."`
	Domain          string `json:"domain,omitempty" doc:"NATS targets: the JetStream domain."`

	ConnectorSettings model.SettingValues `json:"connectorSettings,omitempty" doc:"See ownConnection at GET /connectors."`
}

// A SavedAgent is an agent that has just been saved.
type SavedAgent struct {
	Agent
	// Issues are warnings, such as that the agent cannot be reached now or that entities need a resync.
	Issues []model.Issue `json:"issues"`
}

// A Connection is all that an agent connects with. A secret that is left out
// keeps its stored value.
type Connection struct {
	AgentType Side `json:"agentType,omitempty" doc:"SOURCE or TARGET. Needed for a new agent of a type that can be either."`
	ConnectionSettings
	URL      *string `json:"url,omitempty"`
	Password *string `json:"password,omitempty"`

	IfRevision string `json:"ifRevision,omitempty" doc:"Refuse a change unless the agent still has this revision."`
}

// A ConnectionTest says whether an agent connects, and if not, why.
type ConnectionTest struct {
	Connected bool          `json:"connected"`
	Issues    []model.Issue `json:"issues"`
}

// A ForeignKey leads from Columns to the References of another table.
type ForeignKey struct {
	Columns    []string        `json:"columns"`
	Table      model.TableName `json:"table"`
	References []string        `json:"references"`
}

// A Group is the entities that are started and stopped together under a name.
type Group struct {
	GroupID   string   `json:"groupId"`
	Name      string   `json:"name"`
	EntityIDs []string `json:"entityIds"`
}

// An EntityKind is an entity's type on one side of its pipeline, the source or the target.
type EntityKind string

// The kinds. On the source side an entity is a Query or a SingleTable. On the target side it is a NoSqlEntity or a SingleTable.
const (
	KindQuery       EntityKind = "Query"
	KindSingleTable EntityKind = "SingleTable"
	KindNoSQL       EntityKind = "NoSqlEntity"
)

// KindInSource returns an entity's kind on the source side.
func KindInSource(definition *model.Entity) EntityKind {
	if definition.Table != nil {
		return KindSingleTable
	}
	return KindQuery
}

// KindInTarget returns the kind that every entity has in a target of this type.
func KindInTarget(target *model.TargetKind) EntityKind {
	if target.HoldsRows() {
		return KindSingleTable
	}
	return KindNoSQL
}
