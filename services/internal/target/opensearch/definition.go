package opensearch

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

// A definition is an index's settings and mappings. The settings are flat, as in "index.number_of_shards".
type definition struct {
	Settings object `json:"settings"`
	Mappings object `json:"mappings"`
}

// definitionOf makes the definition from the model's types, and lays the user's settings and mappings over it.
func definitionOf(spec target.Spec) (definition, []model.Issue) {
	m := mapper{source: spec.Source}
	d := definition{Settings: object{"index.translog.durability": "request"}, Mappings: m.body(spec.Outline())}
	overlay(d.Mappings, decodeObject(spec.Destination.Own.Get("mappings")))
	d.raiseLimits()
	d.set("", decodeObject(spec.Destination.Own.Get("settings")))
	return d, append(m.issues, d.unfit("the entity's index")...)
}

// decodeObject returns nil for a setting that is left out. Anything but an object has been refused by then.
func decodeObject(text []byte) (decoded object) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&decoded)
	return decoded
}

// overlay merges objects at every level, and removes what is set to null.
// A field that gets another type loses its generated parameters, which that type may not have.
func overlay(base, over object) {
	if kind, named := over["type"].(string); named && kind != typeOf(base) {
		maps.DeleteFunc(base, func(name string, _ any) bool { return name != "properties" || kind != "nested" && kind != "object" })
	}
	for name, value := range over {
		inner, isObject := value.(object)
		switch {
		case value == nil:
			delete(base, name)
		case isObject && member(base, name) != nil:
			overlay(member(base, name), inner)
		default:
			base[name] = value
		}
	}
}

func typeOf(field object) string {
	kind, _ := field["type"].(string)
	return cmp.Or(kind, "object")
}

// set adds settings, which may be nested or flat, with or without "index" in front.
func (d definition) set(prefix string, settings object) {
	for name, value := range settings {
		if inner, isObject := value.(object); isObject {
			d.set(prefix+name+".", inner)
		} else {
			d.Settings["index."+strings.TrimPrefix(prefix+name, "index.")] = value
		}
	}
}

// raiseLimits lifts OpenSearch's default limits on a mapping where the model is past them.
func (d definition) raiseLimits() {
	const usualFields, usualNested = 1000, 50
	all, nested := d.fields(), 0
	for _, field := range all {
		if typeOf(field) == "nested" {
			nested++
		}
	}
	if len(all) > usualFields/2 {
		d.Settings["index.mapping.total_fields.limit"] = 2 * len(all)
	}
	if nested > usualNested {
		d.Settings["index.mapping.nested_fields.limit"] = nested
	}
}

// fields gives every field of the mapping by its path.
func (d definition) fields() map[string]object {
	all := map[string]object{}
	var walk func(prefix string, parent object)
	walk = func(prefix string, parent object) {
		for _, group := range []object{member(parent, "properties"), member(parent, "fields")} {
			for name := range group {
				all[prefix+name] = member(group, name)
				walk(prefix+name+".", member(group, name))
			}
		}
	}
	walk("", d.Mappings)
	return all
}

// fingerprint is part of the name of an index that is created with the definition.
func (d definition) fingerprint() string {
	text, _ := json.Marshal(d) // It holds only what JSON can, and names are sorted.
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:4])
}

// setting gives a setting as text, which is how the server reports all of them. It is empty for one that is not set.
func (d definition) setting(name string) string { return textOf(d.Settings["index."+name]) }

func textOf(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

// unfit lists what would keep an index from holding documents exactly and durably.
func (d definition) unfit(subject string) (issues []model.Issue) {
	refuse := func(present bool, what, effect string) {
		if present {
			issues = append(issues, model.UnsupportedByConnector.Issue("%s has %s, so %s", subject, what, effect).
				WithHint("Remove that from the entity's settings or mappings, or from the index and its template."))
		}
	}
	const differs = "a document would not read back as it was written"
	source := member(d.Mappings, "_source")
	filtered := func(name string) bool { return source[name] != nil && textOf(source[name]) != "[]" }
	refuse(textOf(source["enabled"]) == "false" || filtered("includes") || filtered("excludes"), "a _source that is off or filtered", differs)
	refuse(d.setting("derived_source.enabled") == "true", "a derived source", differs)
	for _, name := range []string{"default_pipeline", "final_pipeline"} {
		refuse(cmp.Or(d.setting(name), "_none") != "_none", "a "+name, differs)
	}
	refuse(textOf(member(d.Mappings, "_routing")["required"]) == "true", "a required _routing", "no document can be written by its id")
	refuse(d.setting("append_only.enabled") == "true", "append_only", "no document can be changed")
	refuse(strings.EqualFold(d.setting("translog.durability"), "async"), "an async translog", "a crash would lose acknowledged writes")
	return issues
}
