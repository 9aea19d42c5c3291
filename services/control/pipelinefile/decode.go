package pipelinefile

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
)

// maxIssues limits the issues reported, since a text that is not a pipeline file at all could have very many.
const maxIssues = 100

// A decoder fills a File from nodes, and goes on after a mistake so that all are
// reported at once. Its messages never quote a value, which may be a secret.
type decoder struct {
	root *node
	// lines are those of the text, if there is one.
	lines      []string
	variables  Variables
	connectors *connector.Registry
	kinds      kinds
	issues     []model.Issue
	// settled holds the paths for which no more broken rules are reported, usually because they already have an error.
	settled map[string]bool
}

func (d *decoder) report(p path, at model.Location, issue model.Issue) {
	if issue.Severity == model.SeverityError {
		d.settled[p.String()] = true
	} else if len(d.issues) >= maxIssues/2 {
		return // warnings must leave room for errors
	}
	if len(p) >= 2 && p[0].field == "entities" {
		if name, _ := d.root.find(p[:2].field("name")); name != nil {
			issue.Entity = name.text
		}
	}
	if len(d.issues) < maxIssues {
		d.issues = append(d.issues, *placed(at, issue))
	}
}

func (d *decoder) decode(n *node, p path, into reflect.Value) {
	if n.kind == null {
		return
	}
	d.warnOfVariable(n, p)
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch target := into.Addr().Interface().(type) {
	case *StaticFields:
		d.eachPair(n, p, func(key, value *node) {
			d.warnOfVariable(value, p.field(key.text))
			*target = append(*target, model.StaticField{Name: key.text, Value: d.jsonScalar(value, p.field(key.text))})
		})
		return
	case shortened:
		if n.kind == scalar {
			target.setShort(n.text)
			return
		}
	}
	switch into.Kind() {
	case reflect.Struct:
		d.fields(n, p, into)
	case reflect.Map:
		d.eachPair(n, p, func(key, value *node) {
			if into.IsNil() {
				into.Set(reflect.MakeMap(into.Type()))
			}
			into.SetMapIndex(reflect.ValueOf(key.text), d.element(value, p.field(key.text), into.Type().Elem()))
		})
	case reflect.Slice:
		if d.is(list, n, p) {
			for i, item := range n.items {
				into.Set(reflect.Append(into, d.element(item, p.item(i), into.Type().Elem())))
			}
		}
	default:
		if d.is(scalar, n, p) {
			d.scalar(n, p, into)
		}
	}
}

// element decodes a member of a list or map, which cannot be left empty.
func (d *decoder) element(n *node, p path, t reflect.Type) reflect.Value {
	if n.kind == null {
		d.report(p, n.at, model.InvalidDefinition.Issue("%v is empty", p).WithHint("Give it a value, or remove it."))
	}
	value := reflect.New(t).Elem()
	d.decode(n, p, value)
	return value
}

var kindHints = map[kind]string{
	scalar: "Write one value, in quotes if it begins with [ or { or holds ': '.",
	list:   "Write [first, second], or begin each item's line with '- '.",
	object: "Write {name: value}, or one `name: value` a line, indented below it.",
}

func (d *decoder) is(want kind, n *node, p path) bool {
	if n.kind != want {
		d.report(p, n.at, model.InvalidDefinition.Issue("%v must be %v, not %v", p, want, n.kind).WithHint("%s", kindHints[want]))
	}
	return n.kind == want
}

func (d *decoder) eachPair(n *node, p path, each func(key, value *node)) {
	if !d.is(object, n, p) {
		return
	}
	first := make(map[string]*node, len(n.pairs))
	for _, pair := range n.pairs {
		if earlier, twice := first[pair.key.text]; twice {
			d.report(p.field(pair.key.text), pair.key.at,
				model.InvalidDefinition.Issue("the field %s is given twice, first on line %d", quoteName(pair.key.text), earlier.at.Line).
					WithHint("Keep one of them. If this begins a new item of a list, put '- ' before it."))
			continue
		}
		first[pair.key.text] = pair.key
		each(pair.key, pair.value)
	}
}

func (d *decoder) fields(n *node, p path, into reflect.Value) {
	names, settings := fieldNames(into.Type()), d.anySettingsAt(p)
	d.eachPair(n, p, func(key, value *node) {
		if i := slices.Index(names, key.text); i >= 0 {
			d.decode(value, p.field(key.text), into.Field(i))
		} else if setting, found := settings.Find(key.text); found {
			own := into.FieldByName("Own").Addr().Interface().(*model.SettingValues)
			*own = own.With(key.text, d.settingValue(value, p.field(key.text), setting))
		} else if len(d.issues) < maxIssues {
			d.unknown(key, p, into.Type())
		}
	})
}

func (d *decoder) unknown(key *node, p path, t reflect.Type) {
	names := lists.AppendNew(fieldNames(t), settingsAt(d.kinds.target, p).Names()...)
	best, alike := nearest(key.text, names)
	if synonym := synonyms[key.text]; slices.Contains(names, synonym) {
		best, alike = synonym, true
	}
	issue := model.InvalidDefinition.Issue("unknown field %s in %v; the nearest known one is %q", quoteName(key.text), p, best)
	below, isBelow := pathToField(t, key.text)
	if t == reflect.TypeFor[Entity]() && settingsAt(d.kinds.target, p.field("target")).Has(key.text) {
		below, isBelow = path{}.field("target"), true
	}
	elsewhere, isElsewhere := pathToField(reflect.TypeFor[File](), key.text)
	switch {
	case alike:
		issue = issue.WithHint("Did you mean %s?", best)
		d.settled[p.field(best).String()] = true
	case isBelow:
		issue = issue.WithHint("%s belongs under %v.", key.text, below)
	case isElsewhere:
		issue = issue.WithHint("%s is a field of %v. Check the indentation.", key.text, elsewhere)
	case strings.Contains(key.text, ":"):
		issue = issue.WithHint("Put a space after the colon.")
	default:
		issue = issue.WithHint("The fields here are %s.", strings.Join(names, ", "))
	}
	d.report(p.field(key.text), key.at, issue)
}

// quoteName quotes a name for a message. It hides what follows a colon, because YAML reads {password:secret} as one name.
func quoteName(name string) string {
	if before, _, cut := strings.Cut(name, ":"); cut {
		name = before + ":…"
	}
	if letters := []rune(name); len(letters) > 64 {
		name = string(letters[:64]) + "…"
	}
	return strconv.Quote(name)
}

func (d *decoder) scalar(n *node, p path, into reflect.Value) {
	text, known := d.expand(n, p)
	if !known {
		return
	}
	word := strings.TrimSpace(text)
	refuse := func(must, hint string) {
		d.report(p, n.at, model.InvalidDefinition.Issue("%v must be %s", p, must).WithHint("%s", hint))
	}
	switch values := d.choices(p, into.Type()); {
	case values != nil:
		if i := slices.IndexFunc(values, func(v string) bool { return strings.EqualFold(v, word) && (v != "" || text == "") }); i >= 0 {
			into.SetString(values[i])
		} else if meant := probable(word, values); len(meant) > 0 {
			refuse(oneOf(values), "Did you mean "+strings.Join(meant, " or ")+"?")
		} else {
			refuse(oneOf(values), "Write one of these, in any letter case.")
		}
	case into.Type() == reflect.TypeFor[Duration]():
		length, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(word, " ", "")))
		if err != nil || length < model.MinPollInterval || length > model.MaxPollInterval {
			refuse("a duration from 1ms to 1h", "Write a number and its unit, such as 500ms or 2s.")
		} else {
			into.SetString(length.String())
		}
	case into.Type() == reflect.TypeFor[Size]():
		if bytes, ok := Size(word).Bytes(); ok {
			into.SetString(string(SizeOf(bytes)))
		} else {
			refuse(SizeRange, SizeHint)
		}
	case into.Kind() == reflect.Bool:
		switch strings.ToLower(word) {
		case "true", "yes", "on":
			into.SetBool(true)
		case "false", "no", "off":
			into.SetBool(false)
		default:
			refuse("true or false", "Write true or false.")
		}
	case into.Kind() == reflect.Int:
		limits := model.Ranges[p[len(p)-1].field]
		if into.Type() == reflect.TypeFor[settingNumber]() {
			limits = model.Range{Most: model.MaxSettingNumber}
		}
		number, err := strconv.Atoi(strings.TrimSuffix(strings.ReplaceAll(word, "_", ""), ".0"))
		if err != nil || number < limits.Least || number > limits.Most {
			refuse("a whole number from "+strconv.Itoa(limits.Least)+" to "+strconv.Itoa(limits.Most),
				"Write digits alone, or leave the field out for its default.")
		} else {
			into.SetInt(int64(number))
		}
	default:
		into.SetString(text)
	}
}

func oneOf(values []string) string {
	return "one of " + strings.Join(lists.Map(values, strconv.Quote), ", ")
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// jsonScalar converts a scalar to a JSON null, boolean, number or string. Digits that are not a valid JSON number, such
// as 007, become a string. A number keeps every digit.
func (d *decoder) jsonScalar(n *node, p path) json.RawMessage {
	lower := strings.ToLower(n.text)
	switch {
	case n.kind == null || !d.is(scalar, n, p):
		return json.RawMessage("null")
	case n.style == plain && (lower == "true" || lower == "false"):
		return json.RawMessage(lower)
	case n.style == plain && jsonNumber.MatchString(n.text):
		return json.RawMessage(n.text)
	}
	return quoteJSON(n.text)
}
