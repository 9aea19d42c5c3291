package natskv

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/natslink"
)

// Connector describes the target.
var Connector = connector.Target{
	TargetKind: &model.TargetKind{
		Type:       "nats-kv",
		Appearance: model.Appearance{Title: "NATS KV", Mark: "KV", Hue: "green"},
		Holds:      model.Documents,
		Connection: natslink.Settings,
		Address:    natslink.Address,
		Destination: model.Settings{
			{Name: "bucket", Label: "Bucket", Type: model.TextSetting, Moves: true},
			model.KeyMappingSetting,
			model.OwnsCollectionSetting,
		},
	},
	Open: func(settings model.Target, host connector.Host) (target.Target, error) {
		return Opener(host.NATS)(natslink.OnHost(settings, host))
	},
	Draft:   draft,
	Default: true, // It needs no server but Rootstream's own.
}

// draft gives each entity a bucket of its own.
func draft(pipeline, entity string) model.Destination {
	return model.Destination{
		Bucket:         draftBucket(pipeline + "_" + entity),
		OwnsCollection: true,
		KeyMapping:     model.KeyMapping{Separator: model.DefaultSeparator},
	}
}

var notInBucket = regexp.MustCompile(`[^a-z0-9]+`)

// draftBucket reduces a name to the characters and the length that a bucket's name allows. If that changes the
// name, it appends a hash of the original, so that different names stay different.
func draftBucket(name string) string {
	kept := notInBucket.ReplaceAllString(name, "_")
	if kept == name && len(name) <= 200 {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return strings.TrimLeft(fmt.Sprintf("%.160s_%x", strings.Trim(kept, "_"), sum[:4]), "_")
}
