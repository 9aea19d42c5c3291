package opensearch

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
)

// The suffixes of the aliases. See the package's comment.
const (
	nextSuffix  = ".next"
	oldSuffix   = ".old"
	writeSuffix = ".write"
)

// createdName matches what follows the readers' name in the name of an index that Rootstream has created:
// its definition's fingerprint, and a random part.
var createdName = regexp.MustCompile(`^\.([0-9a-f]{8})-[0-9a-f]{8}$`)

// An index is what the server reports about one.
type index struct {
	name string
	// form is the fingerprint of the definition that it was created with. It is empty if Rootstream did not create it.
	form string
	definition
	Aliases map[string]object `json:"aliases"`
}

func (x *index) has(alias string) bool {
	_, found := x.Aliases[alias]
	return found
}

func (x *index) writeAlias() string { return x.name + writeSuffix }

// incarnation changes when an index is created anew or restored from a snapshot.
func (x *index) incarnation() string { return x.setting("uuid") + "/" + x.setting("history.uuid") }

// An origin is kept in the _meta of an index that Rootstream has created.
type origin struct {
	// Entity is the id of the entity that the first index of this name was created for.
	Entity string `json:"entity"`
	// Replaces is the incarnation of the index whose documents this one has taken over.
	Replaces string `json:"replaces,omitempty"`
}

func (x *index) origin() origin {
	stored := member(member(x.Mappings, "_meta"), "rootstream")
	return origin{Entity: textOf(stored["entity"]), Replaces: textOf(stored["replaces"])}
}

// roles are the indexes of one name. Only live is always there.
type roles struct {
	live, next *index
	old        []*index
}

// written lists the indexes that are kept current.
func (r roles) written() []*index {
	if r.next == nil {
		return []*index{r.live}
	}
	return []*index{r.live, r.next}
}

func pathOf(name string) string { return "/" + url.PathEscape(name) }

// resolve asks the cluster's manager for the indexes' names and aliases. If there is no live index, it returns the others
// together with model.TargetNotFound.
func (d *destination) resolve(ctx context.Context) (roles, error) { return d.lookUp(ctx, "/_alias?") }

// describe is like resolve, and also reads the definitions.
func (d *destination) describe(ctx context.Context) (roles, error) {
	return d.lookUp(ctx, "?flat_settings=true&")
}

func (d *destination) lookUp(ctx context.Context, request string) (found roles, err error) {
	name := url.PathEscape(d.name)
	path := "/" + name + "," + name + nextSuffix + "," + name + oldSuffix + request + "ignore_unavailable=true"
	var answer map[string]*index
	if err := d.client.call(ctx, http.MethodGet, path, nil, &answer); err != nil {
		return found, explain(ctx, err, "look up the index "+d.name)
	}
	for name, x := range answer {
		if x == nil {
			return roles{}, explain(ctx, errStrangeAnswer, "look up the index "+d.name)
		}
		x.name = name
		if rest, ours := strings.CutPrefix(name, d.name); ours && createdName.MatchString(rest) {
			x.form = createdName.FindStringSubmatch(rest)[1]
		}
		isLive := name == d.name || x.has(d.name)
		switch {
		case isLive && found.live != nil:
			return roles{}, model.UnsupportedByConnector.Issue("%s is an alias of several indexes", d.name).
				WithHint("Name one index, an alias of one, or something that does not exist yet.").Fatal()
		case isLive:
			found.live = x
		case x.form == "": // Somebody else's index is never dropped, whatever its aliases are.
		case x.has(d.name + nextSuffix):
			found.next = x
		case x.has(d.name + oldSuffix):
			found.old = append(found.old, x)
		}
	}
	if found.live == nil {
		return found, model.TargetNotFound.Issue("the index %s does not exist", d.name).
			WithHint("Restore it, or run `rootstream start` to create and fill it.").Fatal()
	}
	return found, nil
}

func (d *destination) newName() string {
	var random [4]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return d.name + "." + d.form + "-" + hex.EncodeToString(random[:])
}

// create makes an index together with its aliases, so that no crash leaves one that has no role.
// An alias has only one write index, so of two processes that create an index for the same role, one fails.
func (d *destination) create(ctx context.Context, role string, from origin) (name string, err error) {
	name = d.newName()
	meta := object{}
	maps.Copy(meta, member(d.wanted.Mappings, "_meta"))
	meta["rootstream"] = from
	mappings := maps.Clone(d.wanted.Mappings)
	mappings["_meta"] = meta
	aliases := object{role: object{"is_write_index": true}, name + writeSuffix: object{}}
	err = d.change(ctx, http.MethodPut, pathOf(name), object{"settings": d.wanted.Settings, "mappings": mappings, "aliases": aliases})
	// The other reasons for this status pass, such as a cluster that has reached its limit of shards.
	if refused := refusalOf(err); refused.status == http.StatusBadRequest && !refused.isBlock() {
		if refused.Type == "validation_exception" {
			return "", model.TargetUnavailable.Issue("cannot create an index for %s: %s", d.name, refused.aboutDefinition()).Transient()
		}
		return "", invalidDefinition(&refused).Fatal()
	}
	return name, explain(ctx, err, "create an index for "+d.name)
}

// change sends a request that changes the cluster's state.
func (d *destination) change(ctx context.Context, method, path string, body any) error {
	var answer struct{ Acknowledged bool }
	err := d.client.call(ctx, method, path, body, &answer)
	if err == nil && !answer.Acknowledged {
		return errUnacknowledged
	}
	return err
}

// makeWritable gives an index its write alias, which one that somebody else has created or restored may lack.
func (d *destination) makeWritable(ctx context.Context, x *index) error {
	if x.has(x.writeAlias()) {
		return nil
	}
	add := object{"add": object{"index": x.name, "alias": x.writeAlias()}}
	return explain(ctx, d.change(ctx, http.MethodPost, "/_aliases", object{"actions": []object{add}}), "give the index "+x.name+" an alias")
}

func (d *destination) drop(ctx context.Context, indexes ...*index) error {
	for _, x := range indexes {
		if err := d.change(ctx, http.MethodDelete, pathOf(x.name), nil); err != nil && !isNoIndex(err) {
			return explain(ctx, err, "delete the index "+x.name)
		}
	}
	return nil
}

// refresh makes an index's searches see all that has been written.
func (d *destination) refresh(ctx context.Context, x *index) error {
	var answer struct {
		Shards struct{ Successful, Failed int } `json:"_shards"`
	}
	err := d.client.call(ctx, http.MethodPost, pathOf(x.name)+"/_refresh", nil, &answer)
	if err == nil && (answer.Shards.Failed > 0 || answer.Shards.Successful == 0) {
		err = errShardsFailed
	}
	return explain(ctx, err, "refresh the index "+x.name)
}
