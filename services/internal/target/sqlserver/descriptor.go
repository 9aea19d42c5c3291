package sqlserver

import (
	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/tsql"
)

// Connector describes the target.
var Connector = connector.Target{
	TargetKind: &model.TargetKind{
		Type:       "sqlserver",
		Appearance: model.Appearance{Title: "SQL Server", Mark: "MS", Hue: "violet"},
		Holds:      model.Rows,
		Connection: model.Settings{
			connector.DriverURL("sqlserver://user:password@host:1433?database=shop"),
			connector.Username(connector.SeparateLogin),
			connector.Password(connector.SeparateLogin),
		},
		Address: tsql.Address,
		Destination: model.Settings{
			model.TableSetting,
			model.CreateTableSetting,
			model.OwnsCollectionSetting,
			{
				Name: "acceptPolicy", Label: "Its security policy hides no row from this user", Type: model.BooleanSetting,
				Help: "A table under a filter predicate is refused otherwise.",
			},
		},
		Dialect:       string(query.TSQL),
		DefaultSchema: "dbo",
		IgnoresCase:   true,
		RefillsTables: true,
	},
	Open: func(settings model.Target, _ connector.Host) (target.Target, error) { return Open(settings) },
}
