package pipelinefile

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/rootstream/rootstream/services/internal/lists"
)

// YAML writes the file as a person would: short forms, small values on one
// line, and statements as blocks. Parse reads back exactly what it was given.
func (f *File) YAML() []byte { return f.CommentedYAML(nil) }

// CommentedYAML is like YAML, but writes comments above entities. The map is keyed by entity name, and the comments
// under the empty name go at the top of the file.
func (f *File) CommentedYAML(comments map[string][]string) []byte {
	w := yamlWriter{comments: comments}
	w.comment("", "")
	w.pairs(nodeOf(reflect.ValueOf(f)), "", "")
	return []byte(w.String())
}

// nodeOf converts a value to nodes. Every string gets the style doubleQuoted to mark it as text, though it may be written without quotes.
func nodeOf(v reflect.Value) *node {
	v = reflect.Indirect(v)
	copied := reflect.New(v.Type())
	copied.Elem().Set(v)
	switch value := copied.Interface().(type) {
	case *StaticFields:
		n := &node{kind: object}
		for _, field := range *value {
			static, _ := readJSON(string(field.Value))
			n.pairs = append(n.pairs, pair{textNode(field.Name), static})
		}
		return n
	case shortened:
		if text, ok := value.short(); ok {
			return textNode(text)
		}
	}
	n := &node{kind: object}
	switch v.Kind() {
	case reflect.Struct:
		for i, name := range fieldNames(v.Type()) {
			field := v.Field(i)
			if empty := field.IsZero() || (field.Kind() == reflect.Slice || field.Kind() == reflect.Map) && field.Len() == 0; !empty {
				n.pairs = append(n.pairs, pair{textNode(name), nodeOf(field)})
			}
		}
		if own := v.FieldByName("Own"); own.IsValid() && own.String() != "" {
			settings, _ := readJSON(own.String())
			n.pairs = append(n.pairs, settings.pairs...)
		}
	case reflect.Map:
		values := map[string]*node{}
		for key, value := range v.Seq2() {
			values[key.String()] = nodeOf(value)
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			n.pairs = append(n.pairs, pair{textNode(key), values[key]})
		}
	case reflect.Slice:
		n.kind = list
		for i := range v.Len() {
			n.items = append(n.items, nodeOf(v.Index(i)))
		}
	case reflect.Bool:
		n.kind, n.text = scalar, strconv.FormatBool(v.Bool())
	case reflect.Int:
		n.kind, n.text = scalar, strconv.FormatInt(v.Int(), 10)
	default:
		return textNode(v.String())
	}
	return n
}

func textNode(text string) *node { return &node{kind: scalar, style: doubleQuoted, text: text} }

type yamlWriter struct {
	strings.Builder
	comments map[string][]string
}

// comment writes an entity's comments. It quotes any that holds an unprintable character, so that each stays on one line.
func (w *yamlWriter) comment(entity, indent string) {
	for _, text := range w.comments[entity] {
		if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
			text = strconv.Quote(text)
		}
		w.WriteString(indent + "# " + text + "\n")
	}
}

// lineWidth is the width from which a value is spread over several lines.
const lineWidth = 100

// pairs writes an object's fields. The first field's line begins with first, which may hold a list's dash, and the other
// lines with indent.
func (w *yamlWriter) pairs(n *node, first, indent string) {
	for i, p := range n.pairs {
		start := indent
		if i == 0 {
			start = first
		}
		start += inline(p.key, true) + ":"
		spread := indent == "" || p.key.text == "root" || p.key.text == "children"
		switch value := p.value; {
		case p.key.text == "query" && value.style != plain && fitsBlock(value.text):
			header := " |"
			if !strings.HasSuffix(value.text, "\n") {
				header = " |-"
			}
			w.WriteString(start + header + "\n")
			for line := range strings.SplitSeq(strings.TrimSuffix(value.text, "\n"), "\n") {
				w.WriteString(strings.TrimRight(indent+"  "+line, " ") + "\n")
			}
		case len(value.pairs)+len(value.items) == 0:
			w.WriteString(start + " " + inline(value, false) + "\n")
		case !spread && len(start)+len(inline(value, true)) < lineWidth:
			w.WriteString(start + " " + inline(value, true) + "\n")
		case value.kind == object:
			w.WriteString(start + "\n")
			w.pairs(value, indent+"  ", indent+"  ")
		default:
			w.WriteString(start + "\n")
			for _, item := range value.items {
				if name, _ := item.find(path{}.field("name")); name != nil && p.key.text == "entities" {
					w.comment(name.text, indent+"  ")
				}
				if len(item.pairs) > 0 && (p.key.text == "entities" || p.key.text == "children") {
					w.pairs(item, indent+"  - ", indent+"    ")
				} else {
					w.WriteString(indent + "  - " + inline(item, true) + "\n")
				}
			}
		}
	}
}

// fitsBlock reports whether a block keeps the text exactly, also through an
// editor that trims the ends of lines.
func fitsBlock(text string) bool {
	body := strings.TrimSuffix(text, "\n")
	return body != "" && body == strings.TrimSpace(body) &&
		!strings.Contains(body, " \n") && !strings.Contains(body, "\t\n") &&
		!strings.ContainsFunc(body, func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' })
}

var (
	plainText = regexp.MustCompile(`^[\pL_/][\pL\pN_./-]*$`)
	plainLine = regexp.MustCompile(`^(?:\$\{\w+\}|\d+(?:ms|s|[KMGTP]i?B))$`)
	yamlWords = []string{"null", "true", "false", "yes", "no", "on", "off", "y", "n"}
)

// inline writes a value on one line; nested says that it stands between brackets.
func inline(n *node, nested bool) string {
	switch {
	case n.kind == null:
		return "null"
	case n.kind == list:
		return "[" + strings.Join(lists.Map(n.items, func(item *node) string { return inline(item, true) }), ", ") + "]"
	case n.kind == object:
		pairs := lists.Map(n.pairs, func(p pair) string { return inline(p.key, true) + ": " + inline(p.value, true) })
		return "{" + strings.Join(pairs, ", ") + "}"
	case n.style == plain,
		plainText.MatchString(n.text) && !slices.Contains(yamlWords, strings.ToLower(n.text)),
		plainLine.MatchString(n.text) && !nested:
		return n.text
	}
	return strconv.Quote(n.text) // every Go escape is also valid in YAML
}
