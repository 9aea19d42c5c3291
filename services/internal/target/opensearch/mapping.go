package opensearch

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/target/sqlvalue"
)

// An object is a part of an index's settings or mappings. A user may put any JSON there.
type object = map[string]any

// member returns the object under a name, or nil.
func member(parent object, name string) object {
	found, _ := parent[name].(object)
	return found
}

const (
	// doubleDigits is how many decimal digits a double always tells apart.
	doubleDigits = 15
	// longDigits is how many decimal digits always fit a long.
	longDigits = 18
	// longestKeyword is the most characters that always fit Lucene's limit of 32,766 bytes for a term.
	longestKeyword = 8191
	// usualKeyword is the length up to which OpenSearch's own mappings give a text a keyword.
	usualKeyword = 256
)

// metadataFields are the names that OpenSearch keeps for itself at the top of a document.
var metadataFields = []string{
	"_id", "_index", "_source", "_routing", "_version", "_seq_no", "_primary_term", "_field_names", "_ignored", "_nested_path",
	"_doc_count", "_data_stream_timestamp",
}

// A mapper makes the mapping of a body.
type mapper struct {
	source query.Dialect
	issues []model.Issue
}

// body leaves unknown fields unindexed, so that what a document holds never changes the mapping.
func (m *mapper) body(body document.Node) object {
	properties := m.properties(body.Members, "")
	for _, name := range metadataFields {
		if properties[name] != nil {
			m.refuse(name, "OpenSearch keeps that name for itself")
		}
	}
	return object{"dynamic": "false", "properties": properties}
}

func (m *mapper) refuse(path, reason string) {
	m.issues = append(m.issues, model.UnsupportedByConnector.Issue("the field %.130q cannot be indexed: %s", path, reason).
		WithHint("Give the field another name."))
}

func (m *mapper) properties(members []document.Node, parent string) object {
	properties := object{}
	for _, field := range members {
		path := parent + field.Name
		steps := strings.Split(field.Name, ".")
		if slices.ContainsFunc(steps, func(step string) bool { return strings.TrimSpace(step) == "" }) {
			m.refuse(path, "its name is blank before or after a dot")
		} else if !place(properties, steps, m.field(field, path)) {
			m.refuse(path, "OpenSearch reads a dot as a step into an object, so another field is in its way")
		}
	}
	return properties
}

// place adds a field under a path of objects. It reports false if something else is there.
func place(properties object, steps []string, field object) bool {
	there := member(properties, steps[0])
	if len(steps) > 1 {
		inner := object{}
		place(inner, steps[1:], field)
		field = object{"properties": inner}
	}
	if there == nil {
		properties[steps[0]] = field
		return true
	}
	if there["type"] != nil || field["type"] != nil {
		return false
	}
	for name := range member(field, "properties") {
		if !place(member(there, "properties"), []string{name}, member(member(field, "properties"), name)) {
			return false
		}
	}
	return true
}

func (m *mapper) field(value document.Node, path string) object {
	switch {
	case value.Item != nil && value.Item.Members != nil:
		return object{"type": "nested", "properties": m.properties(value.Item.Members, path+".")}
	case value.Item != nil:
		return m.field(*value.Item, path)
	case value.Members != nil:
		return object{"properties": m.properties(value.Members, path+".")}
	case value.Type.Family == model.Array:
		return scalar(sqlvalue.SourceType(m.source, value.Type).Items().Type)
	}
	return scalar(value.Type)
}

// scalar maps a column's type. With ignore_malformed, a value such as NaN or the date infinity is kept but not indexed.
func scalar(t model.Type) object {
	switch t.Family {
	case model.Boolean:
		return object{"type": "boolean"}
	case model.Integer:
		return object{"type": "long"}
	case model.Decimal:
		return decimal(t)
	case model.Float:
		return object{"type": "double", "ignore_malformed": true}
	case model.Date, model.DateTime, model.DateTimeOffset:
		return object{"type": "date", "ignore_malformed": true}
	case model.Text, model.Dynamic:
		return object{"type": "text", "fields": object{"keyword": keyword(usualKeyword)}}
	case model.Binary:
		return object{"type": "binary"}
	case model.UUID, model.Time, model.Other:
		return keyword(longestKeyword)
	}
	return object{"type": "object", "enabled": false} // This takes any JSON, also values whose types differ between documents.
}

func keyword(longest int) object { return object{"type": "keyword", "ignore_above": longest} }

// decimal adds a keyword with all the digits where a double could take two values for one.
func decimal(t model.Type) object {
	field := object{"type": "double", "ignore_malformed": true}
	switch {
	case t.Precision > 0 && t.Precision <= longDigits && t.Scale == 0:
		field["type"] = "long"
	case t.Precision == 0 || t.Precision > doubleDigits:
		field["fields"] = object{"keyword": keyword(longestKeyword)}
	}
	return field
}
