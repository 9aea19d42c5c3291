package pipelinefile

import (
	"cmp"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
)

// A Parsed is a file together with the text that it was read from.
type Parsed struct {
	// File is complete only if Issues holds no error.
	File File
	// Issues are the errors and warnings from parsing, sorted by location.
	Issues []model.Issue

	root       *node
	lines      []string
	connectors *connector.Registry
}

var looksLikeJSON = regexp.MustCompile(`^\s*\{\s*"`)

// Parse reads YAML or JSON, in UTF-8 or UTF-16, with any line ends.
func Parse(data []byte, variables Variables, connectors *connector.Registry) *Parsed {
	text, issue := decodeText(data)
	parsed := &Parsed{lines: strings.Split(text, "\n"), connectors: connectors}
	if issue == nil {
		parsed.root, issue = readNodes(text)
	}
	if issue != nil {
		parsed.root, parsed.Issues = nil, []model.Issue{*issue}
		return parsed
	}
	parsed.File, parsed.Issues = decodeFile(parsed.root, parsed.lines, variables, connectors)
	sortByPlace(parsed.Issues)
	return parsed
}

func readNodes(text string) (*node, *model.Issue) {
	notJSON := jsonSyntax(text)
	if notJSON == nil {
		return readJSON(text)
	}
	root, issue := readYAML(text)
	if issue == nil && root.kind == object || issue != nil && issue.Code == model.LimitExceeded {
		return root, issue
	}
	if pasted := pastingMistake(text); pasted != nil {
		return nil, pasted
	}
	if looksLikeJSON.MatchString(text) {
		return nil, notJSON
	}
	return root, issue
}

// pastingMistakes are the mistakes that come from pasting out of a web page or an editor. The first group of each
// pattern marks the location to report.
var pastingMistakes = []struct {
	pattern       *regexp.Regexp
	message, hint string
}{
	{regexp.MustCompile("(?m)^(```)"), "the file holds a Markdown code fence", "Remove the lines that begin with ```."},
	{regexp.MustCompile(`(?m)^[ -]*\w+:(\x{a0})`), "a no-break space follows the colon", "Replace every no-break space by a plain one."},
	{regexp.MustCompile(`(?m)^[ \t]*(//)`), "neither YAML nor JSON has such comments", "Remove it, or begin it with #."},
}

func pastingMistake(text string) *model.Issue {
	for _, mistake := range pastingMistakes {
		if match := mistake.pattern.FindStringSubmatchIndex(text); match != nil {
			return placed(endOf(text[:match[2]]), model.InvalidDefinition.Issue("%s", mistake.message).WithHint("%s", mistake.hint))
		}
	}
	return nil
}

func decodeFile(root *node, lines []string, variables Variables, connectors *connector.Registry) (f File, _ []model.Issue) {
	if root.kind != object {
		return f, []model.Issue{*placed(root.at, model.InvalidDefinition.Issue("the file is %v, not a pipeline", root.kind).
			WithHint("A pipeline file has the fields pipeline, source, target and entities. `rootstream init` drafts one."))}
	}
	d := decoder{root: root, lines: lines, variables: variables, connectors: connectors, settled: map[string]bool{}}
	d.findKinds()
	d.decode(root, nil, reflect.ValueOf(&f).Elem())
	d.validate(&f)
	return f, d.issues
}

// checked applies the rules of Parse to a File that was not parsed, such as the body of a request. It returns the
// normalised file and any errors.
func (f *File) checked(connectors *connector.Registry) (*File, []model.Issue) {
	data, err := json.Marshal(f)
	if err != nil {
		return nil, []model.Issue{model.InvalidDefinition.Issue("a static field's value is not JSON")}
	}
	root, issue := readJSON(string(data))
	if issue != nil {
		issue.Location = nil
		return nil, []model.Issue{*issue}
	}
	clean, issues := decodeFile(root, nil, Variables{}, connectors)
	issues = slices.DeleteFunc(issues, func(i model.Issue) bool { return i.Severity != model.SeverityError })
	for i := range issues {
		issues[i].Location = nil
	}
	return &clean, issues
}

func sortByPlace(issues []model.Issue) {
	slices.SortStableFunc(issues, func(a, b model.Issue) int {
		return cmp.Or(a.Location.Line-b.Location.Line, a.Location.Column-b.Location.Column)
	})
}

// CheckStatements checks each Query entity that was parsed without an error against the structure rules that need no
// database. The issues' locations are relative to the statements, and Place converts them to locations in the file.
func (p *Parsed) CheckStatements() (issues []model.Issue) {
	for i := range p.File.Entities {
		e := &p.File.Entities[i]
		faulty := slices.ContainsFunc(p.Issues, func(i model.Issue) bool { return i.Entity == e.Name && i.Severity == model.SeverityError })
		if e.Root != nil && !faulty {
			issues = append(issues, checkModel(p.dialects(), e)...)
		}
	}
	return issues
}

// dialects gives the source's dialect, or all of them if its type is not known.
func (p *Parsed) dialects() (all []query.Dialect) {
	for _, source := range p.connectors.Sources {
		if source.Type == p.File.Source.Type || p.File.Source.Type == "" {
			all = lists.AppendNew(all, query.DialectOf(source.SourceKind))
		}
	}
	return all
}

// checkModel checks an entity's model in each dialect, and returns the shortest list of issues.
func checkModel(dialects []query.Dialect, e *Entity) []model.Issue {
	issues := slices.MinFunc(
		lists.Map(dialects, func(d query.Dialect) []model.Issue {
			return append(analyze.Check(d, e.model()), checkFieldSettings(d, e)...)
		}),
		func(a, b []model.Issue) int { return len(a) - len(b) })
	for i := range issues {
		issues[i].Entity = e.Name
	}
	return issues
}
