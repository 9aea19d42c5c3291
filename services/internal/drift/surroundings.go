package drift

import (
	"fmt"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// Surroundings are what the results of a Query entity's statements depend on, besides tables and views. They are stored with the plan.
type Surroundings struct {
	// Settings is the source's text for its sessions' settings, which all reads of the run use. It is empty if none were recorded.
	Settings  string     `json:"session,omitempty"`
	Functions []Function `json:"functions,omitempty"`
}

// A Function is a user's function that the statements call, with a hash of its definition.
type Function struct {
	Name       model.TableName `json:"name"`
	Definition string          `json:"definition"`
}

// RecordFunctions pairs the names of functions with the texts that a source gives for them.
func RecordFunctions(names []query.Name, texts []string) []Function {
	var functions []Function
	for i, name := range names {
		functions = append(functions, Function{Name: model.TableName(name), Definition: hash(texts[i])})
	}
	return functions
}

// FunctionNames names the functions.
func (s Surroundings) FunctionNames() []query.Name {
	return lists.Map(s.Functions, func(f Function) query.Name { return query.Name(f.Name) })
}

// CompareSurroundings lists the differences in what both the earlier and the present surroundings have.
func (e Entity) CompareSurroundings(was, now Surroundings) Changes {
	var changes Changes
	if was.Settings != "" && now.Settings != "" && was.Settings != now.Settings {
		changes = append(changes, e.redefinition(OtherSettings, "the login's language or locale has changed"))
	}
	for _, is := range now.Functions {
		if before := find(was.Functions, func(f Function) bool { return f.Name == is.Name }); before != nil && *before != is {
			change := e.redefinition(Redefined, fmt.Sprintf("the function %s was redefined", is.Name))
			change.Table = is.Name
			changes = append(changes, change)
		}
	}
	return changes
}
