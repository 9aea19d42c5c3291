package feed

import (
	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/natslink"
)

// Connector describes the target.
var Connector = connector.Target{
	TargetKind: &model.TargetKind{
		Type:        "feed",
		Appearance:  model.Appearance{Title: "Change feed", Mark: "CF", Hue: "green"},
		Holds:       model.Changes,
		Connection:  natslink.Settings,
		Address:     natslink.Address,
		Destination: model.Settings{},
	},
	Open: func(settings model.Target, host connector.Host) (target.Target, error) {
		return Opener(host.NATS)(natslink.OnHost(settings, host))
	},
}
