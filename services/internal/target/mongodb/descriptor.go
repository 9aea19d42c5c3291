package mongodb

import (
	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

// Connector describes the target.
var Connector = connector.Target{
	TargetKind: &model.TargetKind{
		Type:             "mongodb",
		Appearance:       model.Appearance{Title: "MongoDB", Mark: "MG", Hue: "green"},
		Holds:            model.Documents,
		HasUniqueIndexes: true,
		TypesNumbers:     true,
		Connection: model.Settings{
			connector.DriverURL(exampleURL),
			connector.Username(connector.SeparateLogin),
			connector.Password(connector.SeparateLogin),
			{Name: "caFile", Label: "CA file", Type: model.PathSetting, Help: "Optional: the path of a certificate on the server. It turns TLS on."},
		},
		Address: addressOf,
		Destination: model.Settings{
			{
				Name: "collection", Label: "Collection", Type: model.TextSetting, Required: true, Moves: true,
				Help: "It is created if it is absent.", Hint: "Name the collection for the documents. It is created if it is absent.",
			},
			model.KeyMappingSetting,
			model.OwnsCollectionSetting,
		},
	},
	Open: func(settings model.Target, _ connector.Host) (target.Target, error) { return Open(settings) },
}
