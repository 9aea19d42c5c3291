// Package connectors lists the sources and targets that the program has. Nothing else names one.
package connectors

import (
	"github.com/rootstream/rootstream/services/internal/connector"
	postgressource "github.com/rootstream/rootstream/services/internal/source/postgres"
	"github.com/rootstream/rootstream/services/internal/source/sqlite"
	sqlserversource "github.com/rootstream/rootstream/services/internal/source/sqlserver"
	"github.com/rootstream/rootstream/services/internal/target/couchbase"
	"github.com/rootstream/rootstream/services/internal/target/feed"
	"github.com/rootstream/rootstream/services/internal/target/mongodb"
	"github.com/rootstream/rootstream/services/internal/target/natskv"
	"github.com/rootstream/rootstream/services/internal/target/opensearch"
	postgrestarget "github.com/rootstream/rootstream/services/internal/target/postgres"
	sqlservertarget "github.com/rootstream/rootstream/services/internal/target/sqlserver"
)

// All lists the connectors, in the order in which they are offered to users.
var All = &connector.Registry{
	Sources: []connector.Source{
		sqlserversource.CDCConnector,
		sqlserversource.TrackingConnector,
		postgressource.Connector,
		sqlite.Connector,
	},
	Targets: []connector.Target{
		couchbase.Connector,
		sqlservertarget.Connector,
		postgrestarget.Connector,
		mongodb.Connector,
		opensearch.Connector,
		natskv.Connector,
		feed.Connector,
	},
}
