package policy

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// maskedValue replaces personal data in a document's body.
const maskedValue = `"****"`

// A Mask hides the personal data of one level and of its child levels. It finds the fields by name.
type Mask struct {
	hidden   map[string]bool
	children map[string]*Mask
	// values is set instead for a level whose rows are values, and not objects.
	values *valueMask
	// key is set on the root level's mask when the root key is personal data.
	key bool
	// strict makes the mask also hide the fields that it does not know.
	strict bool
}

// A valueMask describes the values of a level that has the setting value.
type valueMask struct {
	hidden bool
	// array is set if the level is an array of values, and scalar if no value can be an array or an object itself.
	array, scalar bool
}

// NewMask hides the columns that the analysis marks as personal data.
func NewMask(layout *document.Layout, analysis *query.Analysis) *Mask {
	personal := personalLabels(layout.Root.Level, analysis, nil)
	m := objectMask(layout.Root.Members, analysis, personal)
	m.key = slices.ContainsFunc(layout.Root.Level.Key, func(label string) bool { return personal[label] })
	return m
}

// personalLabels says which labels of a level are personal data, given those of its parent.
func personalLabels(level *query.Level, analysis *query.Analysis, parent map[string]bool) map[string]bool {
	personal := map[string]bool{}
	report := analysis.Level(level.Name)
	for _, column := range report.Columns {
		personal[column.Name] = column.PersonalData
	}
	for _, column := range report.Hidden {
		personal[column.Name] = column.Masked
	}
	// A parent link repeats the parent's value, under whatever label.
	for _, match := range level.Match {
		if parent[match.Given.Name] {
			personal[match.Column.Name] = true
		}
	}
	return personal
}

// objectMask makes the mask of an object with these members, given the personal labels of the level that it belongs to.
func objectMask(members []document.Member, analysis *query.Analysis, personal map[string]bool) *Mask {
	m := &Mask{hidden: map[string]bool{}, children: map[string]*Mask{}}
	for _, member := range members {
		switch child := member.Child; {
		case member.Members != nil:
			m.children[member.Name] = objectMask(member.Members, analysis, personal)
		case child == nil:
			m.hidden[member.Name] = member.Column != nil && personal[member.Column.Name]
		case child.Value == nil:
			m.children[member.Name] = objectMask(child.Members, analysis, personalLabels(child.Level, analysis, personal))
		default:
			m.children[member.Name] = &Mask{values: &valueMask{
				hidden: personalLabels(child.Level, analysis, personal)[child.Value.Name],
				array:  child.Level.Cardinality != model.One,
				scalar: !slices.Contains([]string{"", string(model.Array), string(model.Object)}, child.Value.Type.Family.JSONType()),
			}}
		}
	}
	return m
}

func (m *Mask) hides(name string) bool {
	hidden, known := m.hidden[name]
	return hidden || m.strict && !known && m.children[name] == nil
}

// Identify gives a root's key and id, or a hash for both if they are personal data.
func (m *Mask) Identify(hasher *model.Hasher, key model.Key, id string) (api.RootKey, string) {
	if m.key {
		hash := hasher.Hash(key)
		return api.RootKey{document.AppendString(nil, hash)}, hash
	}
	return api.RootKeyOf(key), id
}

// Apply returns a body with its personal data masked, and the paths of the masked fields, such as lines[].Email.
func (m *Mask) Apply(body []byte) (masked []byte, paths []string, err error) {
	paths = []string{}
	masked, err = m.value(nil, body, "", &paths)
	return masked, paths, err
}

// value appends a level's JSON: an object, an array of them, or null.
func (m *Mask) value(dst, value []byte, path string, paths *[]string) ([]byte, error) {
	if m.values != nil {
		return m.appendValues(dst, value, path, paths)
	}
	if value[0] != '{' && value[0] != '[' {
		// An earlier definition may have written a value where this one has an object.
		return appendMasked(dst, value, m.strict, path, paths), nil
	}
	decoder := json.NewDecoder(bytes.NewReader(value))
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	dst = append(dst, value[0])
	for n := 0; decoder.More(); n++ {
		if n > 0 {
			dst = append(dst, ',')
		}
		below, at, hidden := m, path+"[]", false
		if value[0] == '{' {
			token, err := decoder.Token()
			if err != nil {
				return nil, err
			}
			name, _ := token.(string)
			dst = append(document.AppendString(dst, name), ':')
			below, hidden = m.children[name], m.hides(name)
			at = path + "." + name
			if path == "" {
				at = name
			}
		}
		var item json.RawMessage
		err := decoder.Decode(&item)
		switch {
		case err != nil:
		case below != nil && !hidden:
			dst, err = below.value(dst, item, at, paths)
		default:
			dst = appendMasked(dst, item, hidden, at, paths)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(dst, value[len(value)-1]), nil
}

// appendValues appends the JSON of a level whose rows are values.
func (m *Mask) appendValues(dst, value []byte, path string, paths *[]string) ([]byte, error) {
	hides := func(item []byte) bool {
		// An earlier definition may have written an object where this one has a value.
		return m.values.hidden || m.strict && m.values.scalar && (item[0] == '{' || item[0] == '[')
	}
	if !m.values.array || value[0] != '[' {
		return appendMasked(dst, value, hides(value) || m.strict && m.values.array, path, paths), nil
	}
	var items []json.RawMessage
	if err := json.Unmarshal(value, &items); err != nil {
		return nil, err
	}
	dst = append(dst, '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendMasked(dst, item, hides(item), path+"[]", paths)
	}
	return append(dst, ']'), nil
}

// appendMasked appends a value, or if it is hidden and not null, the mask in its place.
func appendMasked(dst, value []byte, hidden bool, path string, paths *[]string) []byte {
	if !hidden || string(value) == document.Null {
		return append(dst, value...)
	}
	*paths = lists.AppendNew(*paths, path)
	return append(dst, maskedValue...)
}

// hideUnknownFields makes the mask also hide the fields that the definition does not have, since an earlier definition may
// have written them.
func (m *Mask) hideUnknownFields() {
	m.strict = true
	for _, child := range m.children {
		child.hideUnknownFields()
	}
}

// ApplyToStored masks a document that a target holds, whoever wrote it.
func (m *Mask) ApplyToStored(d *api.Document) (err error) {
	if m == nil {
		return nil
	}
	if body := bytes.TrimSpace(d.Body); body[0] == '{' {
		d.Body, d.MaskedPaths, err = m.Apply(body)
	} else {
		d.Body, d.MaskedPaths = []byte(maskedValue), []string{""}
	}
	if len(d.MaskedPaths) > 0 {
		d.SizeBytes = len(d.Body)
	}
	return err
}
