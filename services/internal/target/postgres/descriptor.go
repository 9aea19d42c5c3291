package postgres

import (
	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/pglogin"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/target"
)

// Connector describes the target.
var Connector = connector.Target{
	TargetKind: &model.TargetKind{
		Type:       "postgres",
		Appearance: model.Appearance{Title: "PostgreSQL", Mark: "PG", Hue: "blue"},
		Holds:      model.Rows,
		Connection: model.Settings{
			connector.DriverURL("postgres://user:password@host:5432/shop"),
			connector.Username(connector.SeparateLogin),
			connector.Password(connector.SeparateLogin),
		},
		Address:          pglogin.Address,
		Destination:      model.Settings{model.TableSetting, model.CreateTableSetting, model.DocumentColumnSetting, model.OwnsCollectionSetting},
		Dialect:          string(query.Postgres),
		DefaultSchema:    "public",
		KeepsExactValues: true,
	},
	Open: func(settings model.Target, _ connector.Host) (target.Target, error) { return Open(settings) },
}
