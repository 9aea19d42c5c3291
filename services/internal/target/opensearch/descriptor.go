package opensearch

import (
	"strings"

	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

// Connector describes the target.
var Connector = connector.Target{
	TargetKind: &model.TargetKind{
		Type:           "opensearch",
		Appearance:     model.Appearance{Title: "OpenSearch", Mark: "OS", Hue: "blue"},
		Holds:          model.Documents,
		ReplacesPlaces: true,
		Connection: model.Settings{
			connector.DriverURL(exampleURL),
			connector.Username(""),
			connector.Password(""),
			{Name: "caFile", Label: "CA file", Type: model.PathSetting, Help: "Optional: the path of a certificate on the server."},
		},
		Address: addressOf,
		Destination: model.Settings{
			{
				Name: "index", Label: "Index", Type: model.TextSetting, Required: true, Moves: true,
				Help: "The name that readers search. It is created if it is absent.", Hint: "Name the index, in lower case.",
			},
			{
				Name: "settings", Label: "Index settings", Type: model.ObjectSetting, Placeholder: `{"number_of_shards": 2}`,
				Help: "A change fills a new index, and readers are switched to it.",
			},
			{
				Name: "mappings", Label: "Mappings", Type: model.ObjectSetting, Placeholder: `{"properties": {"title": {"analyzer": "english"}}}`,
				Help: "They are laid over the mapping that is made from the model.",
			},
			model.KeyMappingSetting,
			model.OwnsCollectionSetting,
		},
	},
	Open: func(settings model.Target, _ connector.Host) (target.Target, error) { return Open(settings) },
	Draft: func(_, entity string) model.Destination {
		destination := model.Destination{KeyMapping: model.KeyMapping{Prefix: strings.ToUpper(entity), Separator: model.DefaultSeparator}}
		destination.SetText("index", strings.TrimLeft(strings.ToLower(entity), "_"))
		return destination
	},
}
