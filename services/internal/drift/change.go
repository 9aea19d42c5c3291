package drift

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
)

// A Row is a row of the decision table in docs/schema-changes.md.
type Row int

// The rows of the table. No Change has the row TargetColumn, TargetKey or NewTable.
const (
	WantedColumn Row = iota + 1
	UnwantedColumn
	TargetColumn
	WiderInteger
	WiderType
	NarrowerType
	OtherFamily
	RenamedColumn
	DroppedColumn
	TargetKey
	MatchingKey
	LostKey
	OtherKey
	NewTable
	DroppedTable
	RewrittenValues
	Nullability
	Redefined
	OtherSettings
)

var titles = [...]string{
	WantedColumn:    "new column, replicated",
	UnwantedColumn:  "new column, not replicated",
	TargetColumn:    "new column in the target only",
	WiderInteger:    "wider integer",
	WiderType:       "wider decimal, text or time",
	NarrowerType:    "narrower type",
	OtherFamily:     "type of another family",
	RenamedColumn:   "renamed column",
	DroppedColumn:   "dropped column",
	TargetKey:       "primary key of the target",
	MatchingKey:     "primary key on the entity's key",
	LostKey:         "primary key or replica identity lost",
	OtherKey:        "other key columns",
	NewTable:        "new table",
	DroppedTable:    "dropped table",
	RewrittenValues: "values rewritten in place",
	Nullability:     "NULL allowed or forbidden",
	Redefined:       "redefined view or function",
	OtherSettings:   "other language or locale",
}

func (r Row) String() string { return fmt.Sprintf("row %d: %s", int(r), titles[r]) }

// A Verdict says what an entity does about a change.
type Verdict string

// The verdicts.
const (
	// Notify is for a change that no document depends on.
	Notify Verdict = "NOTIFY"
	// CarryOn is for a change that the entity can follow without stopping, and with exact values.
	CarryOn Verdict = "CARRY_ON"
	// Stop is for a change that would lose or corrupt data if the entity went on.
	Stop Verdict = "STOP"
)

// A Restart is the cheapest kind of start that makes the target correct after a change.
type Restart string

// The restarts, cheapest first. Each one also does all that the cheaper ones do.
const (
	Resume     Restart = "WHERE_IT_STOPPED"
	Snapshot   Restart = "SNAPSHOT"
	EmptyFirst Restart = "EMPTY_FIRST"
)

func (r Restart) compare(other Restart) int {
	order := []Restart{Resume, Snapshot, EmptyFirst}
	return cmp.Compare(slices.Index(order, r), slices.Index(order, other))
}

func (r Restart) step() string {
	switch r {
	case EmptyFirst:
		return "Run `rootstream start --empty-first`."
	case Snapshot:
		return "Run `rootstream start --snapshot`."
	}
	return "Run `rootstream start`. No copy is needed."
}

// A Change is one difference between the catalog and what an entity expects.
type Change struct {
	Table  model.TableName `json:"table"`
	Column string          `json:"column,omitempty"`
	// What describes the change for people. It names tables, columns and types, and never a value.
	What    string  `json:"what"`
	Row     Row     `json:"row"`
	Verdict Verdict `json:"verdict"`
	// Restart happens automatically, unless the verdict is Stop.
	Restart Restart `json:"restart"`

	// code is the issue code if the change stops the entity. mend tells the operator what to fix before the entity can start again.
	code model.Code
	mend string
	// advice is the hint for a change that does not stop the entity.
	advice string
	// from is the column's former type. It is set if the target may be too small for the new one.
	from *model.Type
	// to is the name under which a renamed column goes on being replicated.
	to string
}

func (c Change) String() string { return fmt.Sprintf("%s (%s)", c.What, c.Row) }

// Issue describes the change as a warning.
func (c Change) Issue() model.Issue {
	issue := model.SchemaChanged.Issue("%s", c)
	switch {
	case c.Verdict == Stop:
		issue.Hint = Changes{c}.steps()
	case c.Restart != Resume:
		issue.Hint = "Nothing needs doing: the entity copies its rows again."
	case c.advice != "":
		issue.Hint = c.advice
	}
	return issue
}

// Changes lists the schema changes that affect one entity.
type Changes []Change

// Restart returns the cheapest restart that covers all the changes.
func (changes Changes) Restart() Restart {
	restart := Resume
	for _, c := range changes {
		if c.Restart.compare(restart) > 0 {
			restart = c.Restart
		}
	}
	return restart
}

// SpoilLog reports whether the log may hold changes that lack an old value, for an entity that would stop at the first of them.
func (changes Changes) SpoilLog() bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return c.Row == LostKey && c.Restart == Snapshot })
}

// After returns the changes as they apply to an entity that is being started with this kind of restart.
func (changes Changes) After(restart Restart) Changes {
	changes = slices.Clone(changes)
	for i, c := range changes {
		if c.mend == "" && c.Restart != Resume && c.Restart.compare(restart) <= 0 {
			changes[i].Verdict, changes[i].Restart, changes[i].advice = CarryOn, Resume, ""
		}
	}
	return changes
}

// Obstacle returns the issue that stops the entity, or nil if it can go on. The issue names every change.
func (changes Changes) Obstacle() *model.Issue {
	first := slices.IndexFunc(changes, func(c Change) bool { return c.Verdict == Stop })
	if first < 0 {
		return nil
	}
	const most = 10
	var words []string
	for _, stopping := range []bool{true, false} {
		for _, c := range changes {
			if stopping == (c.Verdict == Stop) {
				words = append(words, c.String())
			}
		}
	}
	if len(words) > most {
		words = append(words[:most], fmt.Sprintf("and %d more, which `rootstream plan` lists", len(words)-most))
	}
	return new(changes[first].code.Issue("%s", strings.Join(words, "; ")).WithHint("%s", changes.steps()))
}

func (changes Changes) steps() string {
	var steps []string
	for _, c := range changes {
		if c.Row == DroppedTable {
			return c.mend
		}
		if c.mend != "" && !slices.Contains(steps, c.mend) {
			steps = append(steps, c.mend)
		}
	}
	return strings.Join(append(steps, changes.Restart().step()), " ")
}
