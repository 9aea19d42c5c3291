package postgres

import (
	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/pglogin"
	"github.com/rootstream/rootstream/services/internal/query"
)

// Connector describes the source.
var Connector = connector.Source{
	SourceKind: &model.SourceKind{
		Type:       "postgres",
		Appearance: model.Appearance{Title: "PostgreSQL", Mark: "PG", Hue: "blue"},
		Dialect:    string(query.Postgres),
		URL:        connector.DriverURL("postgres://user:password@host:5432/shop"),
		Address:    pglogin.Address,
		Retains:    "a replication slot and a publication",
	},
	Open: Open,
}
