package overlap

import (
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
)

// A Keyspace is the ids that an entity writes, in a place that others may write too.
type Keyspace struct {
	// Place is the same for all names of one collection, bucket or table.
	Place string
	kind  model.TargetType
	// container is the part of the location that comes from the connection's settings, such as a bucket. For a feed it is the
	// pipeline's id.
	container, prefix string
}

// KeyspaceOf gives the keyspace of a definition in its pipeline's target.
func KeyspaceOf(p *model.Pipeline, d *model.Entity) Keyspace {
	t, ids := p.Target, d.Destination.KeyMapping
	space := Keyspace{kind: t.Type, container: t.Bucket, Place: t.Kind.PlaceName(d)}
	for _, part := range t.Kind.OwnConnection().Place(t.Text) {
		space.container += strconv.Quote(part)
	}
	if t.Kind.AppendOnly() {
		space.container = p.ID
	}
	if t.Kind.IgnoresCase {
		space.Place = strings.ToLower(space.Place)
	}
	if t.Kind.DefaultSchema != "" {
		space.Place = strings.TrimPrefix(space.Place, t.Kind.DefaultSchema+".")
	}
	if ids.Prefix != "" && !t.Kind.ReplacesPlaces {
		space.prefix = ids.Prefix + ids.Separator
	}
	return space
}

// Overlaps reports whether a sweep of one keyspace could delete the other's documents, supposing that they are on one
// server.
func (k Keyspace) Overlaps(other Keyspace) bool {
	return k.Where() == other.Where() && nested(k.prefix, other.prefix)
}

// A Place names a collection, a bucket or a table, without its server. Only keyspaces of one Place can overlap.
type Place struct {
	kind            model.TargetType
	container, name string
}

// Where gives the keyspace's place.
func (k Keyspace) Where() Place { return Place{k.kind, k.container, k.Place} }

func nested(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }

// SharedKeyspace returns the issue of an entity whose ids another entity writes too. other is the full name of that
// entity.
func SharedKeyspace(target *model.TargetKind, d *model.Entity, other string) model.Issue {
	if target.HoldsRows() {
		return model.DocumentKeyspaceShared.Issue("%s writes the table %s too", other, target.PlaceName(d)).
			WithHint("Give each entity a table of its own.")
	}
	if target.ReplacesPlaces {
		return model.DocumentKeyspaceShared.Issue("%s writes %s too", other, target.PlaceName(d)).
			WithHint("Give each entity an index of its own. One search can name several.")
	}
	return model.DocumentKeyspaceShared.Issue("%s writes %s too, and their ids cannot be told apart", other, target.PlaceName(d))
}
