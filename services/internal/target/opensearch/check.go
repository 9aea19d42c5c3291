package opensearch

import (
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

// longestName leaves room for the suffixes in OpenSearch's 255 bytes.
const longestName = 230

func checkName(name string) []model.Issue {
	forbidden := func(r rune) bool {
		return unicode.IsControl(r) || unicode.IsSpace(r) || strings.ContainsRune(`\/*?"<>|,#:%`, r)
	}
	endsIn := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	var reason string
	switch {
	case name == "" || len(name) > longestName:
		reason = fmt.Sprintf("it must have 1 to %d bytes", longestName)
	case name != strings.ToLower(name):
		reason = "it has capitals"
	case strings.ContainsAny(name[:1], "_-+."):
		reason = "it begins with one of _ - + ."
	case strings.ContainsFunc(name, forbidden):
		reason = `it has a space or one of \ / * ? " < > | , # : %`
	case slices.ContainsFunc([]string{nextSuffix, oldSuffix, writeSuffix}, endsIn):
		reason = "Rootstream's own aliases end like that"
	default:
		return nil
	}
	return []model.Issue{model.UnsupportedByConnector.Issue("%.130q cannot name an index: %s", name, reason).WithHint("Choose another name.")}
}

func (c *connection) Check(ctx context.Context, spec target.Spec) ([]model.Issue, error) {
	d, issues := c.destination(spec)
	if len(issues) > 0 {
		return issues, nil
	}
	found, err := d.describe(ctx)
	switch {
	case model.HasCode(err, model.TargetNotFound):
		return d.simulate(ctx, spec)
	case model.HasCode(err, model.UnsupportedByConnector):
		return []model.Issue{model.IssueOf(err, model.UnsupportedByConnector)}, nil
	case err != nil:
		return nil, final(err)
	}
	live := found.live
	if d.outdates(live) {
		if issues, err = d.simulate(ctx, spec); err != nil || len(issues) > 0 {
			return issues, err
		}
		return []model.Issue{model.TargetMappingDiffers.Issue("a new index is filled for %s, and readers are then switched to it: %s",
			d.name, summary(d.wanted.differences(live.definition)))}, nil
	}
	issues = live.unfit("the index " + live.name)
	if differences := d.wanted.differences(live.definition); len(differences) > 0 && live.form == "" {
		issues = append(issues, model.TargetMappingDiffers.
			Issue("the index %s is used as it is, since Rootstream did not create it: %s", live.name, summary(differences)).
			WithHint("Keep it if that is meant. For an index with the entity's mapping, choose a name that does not exist yet."))
	}
	for _, block := range []string{"write", "read_only", "read_only_allow_delete"} {
		if live.setting("blocks."+block) == "true" {
			issues = append(issues, model.TargetBlocked.Issue("the index %s has the block %s", live.name, block).AsWarning())
		}
	}
	return issues, nil
}

// simulate has the server judge the user's settings and mappings, as those of a template that is not stored.
// For a user who may not do that, they are judged only when the index is created.
func (d *destination) simulate(ctx context.Context, spec target.Spec) ([]model.Issue, error) {
	if own := spec.Destination.Own; own.Get("settings") == nil && own.Get("mappings") == nil {
		return nil, nil
	}
	template := object{"index_patterns": []string{d.newName()}, "priority": math.MaxInt32, "template": d.wanted}
	err := d.client.call(ctx, http.MethodPost, "/_index_template/_simulate", template, nil)
	switch refused := refusalOf(err); refused.status {
	case http.StatusBadRequest:
		return []model.Issue{invalidDefinition(&refused)}, nil
	case http.StatusForbidden:
		return nil, nil
	}
	return nil, final(explain(ctx, err, "check the settings and mappings"))
}

func invalidDefinition(refused *refusal) model.Issue {
	return model.TargetMappingInvalid.Issue("OpenSearch refuses the index: %s", refused.aboutDefinition())
}

// differences lists what d has and an existing index lacks. The server does not report a parameter that has its default.
func (d definition) differences(existing definition) (list []string) {
	wanted, present := d.fields(), existing.fields()
	for _, path := range slices.Sorted(maps.Keys(wanted)) {
		field, there := wanted[path], present[path]
		parent := path[:max(strings.LastIndexByte(path, '.'), 0)]
		switch {
		case there == nil && parent != "" && typeOf(present[parent]) != typeOf(wanted[parent]):
		case there == nil:
			list = append(list, path+" is not mapped")
		case typeOf(there) != typeOf(field):
			list = append(list, fmt.Sprintf("%s is %s instead of %s", path, typeOf(there), typeOf(field)))
		default:
			for _, name := range slices.Sorted(maps.Keys(field)) {
				if member(field, name) == nil && name != "type" && textOf(field[name]) != textOf(there[name]) {
					list = append(list, fmt.Sprintf("%s lacks %s: %v", path, name, field[name]))
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Settings)) {
		if name != "index.translog.durability" && textOf(d.Settings[name]) != textOf(existing.Settings[name]) {
			list = append(list, "the setting "+name+" differs")
		}
	}
	return list
}

func summary(differences []string) string {
	const shown = 5
	switch {
	case len(differences) == 0:
		return "it was created with other settings or mappings"
	case len(differences) > shown:
		return fmt.Sprintf("%s; and %d more", strings.Join(differences[:shown], "; "), len(differences)-shown)
	}
	return strings.Join(differences, "; ")
}
