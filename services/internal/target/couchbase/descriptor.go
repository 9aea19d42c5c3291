package couchbase

import (
	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

// The durability levels say how safe a write is before it counts as done. The empty
// value means durabilityMajorityAndPersistActive, or durabilityMajority where the bucket is ephemeral.
const (
	durabilityNone                     = "none"
	durabilityMajority                 = "majority"
	durabilityMajorityAndPersistActive = "majorityAndPersistActive"
	durabilityPersistToMajority        = "persistToMajority"
)

var durabilities = []string{durabilityNone, durabilityMajority, durabilityMajorityAndPersistActive, durabilityPersistToMajority}

// Connector describes the target.
var Connector = connector.Target{
	TargetKind: &model.TargetKind{
		Type:       "couchbase",
		Appearance: model.Appearance{Title: "Couchbase", Mark: "CB", Hue: "red"},
		Holds:      model.Documents,
		RendersGS1: true,
		Connection: model.Settings{
			{
				Name: "url", Label: "Address", Type: model.TextSetting, Required: true, Secret: true, Placeholder: "couchbase://host",
				Help: "It is stored encrypted, and never shown again.", Hint: "Give the cluster's address: couchbase://host.",
			},
			{Name: "username", Label: "Username", Type: model.TextSetting, Draft: "rootstream"},
			{Name: "password", Label: "Password", Type: model.TextSetting, Secret: true, Draft: "secret"},
			{
				Name: "bucket", Label: "Bucket", Type: model.TextSetting, Required: true, Moves: true,
				Hint: "Name the bucket that holds the collections.",
			},
			{Name: "durability", Label: "Durability", Type: model.TextSetting, Choices: durabilities, Placeholder: "Default: survives a crash"},
			{Name: "caFile", Label: "CA file", Type: model.PathSetting, Help: "Optional: the path of a certificate on the server."},
			{Name: "certFile", Label: "Client certificate file", Type: model.PathSetting, Help: "In place of a username and password."},
			{Name: "keyFile", Label: "Client key file", Type: model.PathSetting},
		},
		Address: addressOf,
		Destination: model.Settings{
			{Name: "scope", Label: "Scope", Type: model.TextSetting, Default: defaultName, Moves: true},
			{Name: "collection", Label: "Collection", Type: model.TextSetting, Default: defaultName, Moves: true},
			model.KeyMappingSetting,
			model.OwnsCollectionSetting,
		},
	},
	Open: func(settings model.Target, _ connector.Host) (target.Target, error) { return Open(settings) },
}
