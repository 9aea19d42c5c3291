package sqlite

import (
	"path/filepath"

	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// Connector describes the source.
var Connector = connector.Source{
	SourceKind: &model.SourceKind{
		Type:       "sqlite",
		Appearance: model.Appearance{Title: "SQLite", Mark: "SL", Hue: "blue"},
		Dialect:    string(query.SQLite),
		URL: model.Setting{
			Name: "url", Label: "Path", Type: model.PathSetting, Required: true, Secret: true,
			Help: "The database file, on the server.", Placeholder: "/var/lib/shop.db", Hint: "Give the path of the database file.",
		},
		Address: filepath.Clean,
		Retains: "a subscription and its logged changes",
	},
	Open: Open,
}
