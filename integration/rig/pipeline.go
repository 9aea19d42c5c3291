package rig

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// An Entity is a Query entity, as both the pipeline file and the oracle take it.
type Entity struct {
	Name string
	// Prefix begins its ids, and Place names its collection if it shares one.
	Prefix, Place string
	Root          Level
	// Table makes it a table entity. Root then only tells the oracle what to expect.
	Table string
	// Options are the model's, Settings further fields of the entity, and Target of its target.
	Options, Settings, Target Settings
	// Canonical rewrites what a statement leaves open, such as an order, in both documents before they are compared.
	Canonical func(document map[string]any)
}

func (e *Entity) place() string { return cmp.Or(e.Place, e.Name) }

// A Level is one statement of an entity.
type Level struct {
	Name  string
	Query string
	Key   []string
	// Link is the parent link: a label that both levels have, or "child=parent".
	Link []string
	// OrderBy holds labels, each maybe followed by " DESC".
	OrderBy []string
	One     bool
	// Path, Value, Limit and Fields are the settings of those names.
	Path, Value string
	Limit       int
	Fields      map[string]Field
	// Repeats tells the oracle that the level has no key, so that equal rows are all items.
	Repeats  bool
	Children []Level
}

func (l *Level) links() (child, parent []string) {
	for _, link := range l.Link {
		from, to, _ := strings.Cut(link, "=")
		child, parent = append(child, from), append(parent, cmp.Or(to, from))
	}
	return child, parent
}

func (l *Level) settings() Settings {
	settings := Settings{"query": l.Query, "key": l.Key}
	if l.Name != "" {
		settings["name"] = l.Name
	}
	if l.One {
		settings["cardinality"] = "ONE"
	}
	if l.Path != "" {
		settings["path"] = l.Path
	}
	if l.Value != "" {
		settings["value"] = l.Value
	}
	if l.Limit != 0 {
		settings["limit"] = l.Limit
	}
	if l.Fields != nil {
		settings["fields"] = l.Fields
	}
	add := func(field string, item Settings) {
		list, _ := settings[field].([]Settings)
		settings[field] = append(list, item)
	}
	child, parent := l.links()
	for i := range child {
		add("parentLink", Settings{"childColumn": child[i], "parentColumn": parent[i]})
	}
	for _, term := range l.OrderBy {
		column, descending := strings.CutSuffix(term, " DESC")
		add("orderBy", Settings{"column": column, "descending": descending})
	}
	for i := range l.Children {
		add("children", l.Children[i].settings())
	}
	return settings
}

// A Pipeline is entities between a source and a target, in a deployment.
type Pipeline struct {
	*Deployment
	Name     string
	Source   *Source
	Target   Target
	Entities []*Entity
	// Limits are further fields of the source.
	Limits Settings
}

// Pipeline describes a pipeline named shop. Nothing is saved until Apply.
func (d *Deployment) Pipeline(source *Source, target Target, entities ...*Entity) *Pipeline {
	return &Pipeline{Deployment: d, Name: "shop", Source: source, Target: target, Entities: entities, Limits: Settings{}}
}

// File writes the pipeline file as it is now, and gives its path.
func (p *Pipeline) File() string {
	p.t.Helper()
	source := Settings{"type": p.Source.Type, "url": p.Source.URL, "enableCapture": true, "pollInterval": "50ms"}
	maps.Copy(source, p.Limits)
	var entities []Settings
	for _, e := range p.Entities {
		target := p.Target.Destination(e)
		maps.Copy(target, e.Target)
		entity := Settings{"name": e.Name, "target": target}
		if e.Table != "" {
			entity["table"] = e.Table
		} else {
			entity["root"] = e.Root.settings()
		}
		if e.Options != nil {
			entity["options"] = e.Options
		}
		maps.Copy(entity, e.Settings)
		entities = append(entities, entity)
	}
	file := Settings{"pipeline": p.Name, "source": source, "target": p.Target.Settings(), "entities": entities}
	data, err := json.MarshalIndent(file, "", " ")
	Must(p.t, err)
	path := filepath.Join(p.t.TempDir(), p.Name+".json")
	Must(p.t, os.WriteFile(path, data, 0o600))
	return path
}

// Apply saves the pipeline and starts its new entities.
func (p *Pipeline) Apply(flags ...string) string {
	p.t.Helper()
	return p.Save(append([]string{"--start"}, flags...)...)
}

// Save applies the pipeline's file, and starts nothing unless a flag says so.
func (p *Pipeline) Save(flags ...string) string {
	p.t.Helper()
	if p.Source.ungranted {
		p.grant()
	}
	return p.Run(append([]string{"apply", "-f", p.File()}, flags...)...)
}

// Of is an entity's name on the command line.
func (p *Pipeline) Of(e *Entity) string { return p.Name + "/" + e.Name }

// Wait returns when all that is committed is in the target.
func (p *Pipeline) Wait() {
	p.t.Helper()
	p.Run("wait", p.Name, "--timeout", Patience.String())
}

// Converge waits, and then every entity's collection must equal the oracle at once.
func (p *Pipeline) Converge() {
	p.t.Helper()
	p.Wait()
	for _, e := range p.Entities {
		if difference := p.Difference(e); difference != "" {
			p.t.Fatal(difference)
		}
	}
}

// Read gives what the target holds of an entity, by id.
func (p *Pipeline) Read(e *Entity) map[string]Stored {
	p.t.Helper()
	stored := p.Target.Read(p.Deployment, e)
	if e.Place != "" {
		maps.DeleteFunc(stored, func(id string, _ Stored) bool { return !strings.HasPrefix(id, e.Prefix+"::") })
	}
	return stored
}

// An Issue is what the product says is wrong.
type Issue struct{ Code, Severity, Entity, Level, Message, Hint, Detail string }

// A Status is the part of an entity's status that tests look at.
type Status struct {
	Name, EntityID, State string
	LagSeconds            float64
	Error                 *Issue
	Warnings              []Issue
	Counters              struct{ Written, Unchanged, Deleted, Skipped int }
	RetentionLeftSeconds  *float64
	BacklogBytes          int
	Snapshot              struct {
		Roots             int
		Started, Finished time.Time
	}
	Queues []struct {
		Stage           string
		Messages, Bytes int
	}
}

// Queued counts the messages in those streams.
func (s Status) Queued(stages ...string) (messages int) {
	for _, queue := range s.Queues {
		if slices.Contains(stages, queue.Stage) {
			messages += queue.Messages
		}
	}
	return messages
}

// Status gives an entity's status.
func (p *Pipeline) Status(e *Entity) Status {
	p.t.Helper()
	code, body := p.Call(http.MethodGet, "/pipelines/"+p.Name+"/entities-status", "")
	if code != http.StatusOK {
		p.t.Fatalf("status: %d %s", code, body)
	}
	all := Decode[struct{ Entities []Status }](p.t, body).Entities
	i := slices.IndexFunc(all, func(s Status) bool { return s.Name == e.Name || s.Name == p.Of(e) })
	if i < 0 {
		p.t.Fatalf("no status of %s in %s", e.Name, body)
	}
	return all[i]
}

// Await waits for an entity to be in a state, with an error of that code or else with none.
func (p *Pipeline) Await(e *Entity, state, code string) (status Status) {
	p.t.Helper()
	Eventually(p.t, func() string {
		status = p.Status(e)
		got := cmp.Or(status.Error, &Issue{})
		if status.State == state && got.Code == code {
			return ""
		}
		return p.Of(e) + " is " + status.State + " " + got.Code + " " + got.Message + ", not " + state + " " + code
	})
	return status
}
