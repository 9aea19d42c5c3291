// Package bind resolves the names of a statement. It makes a bound.Block of each SELECT, with the views and CTEs unfolded, and
// says of each output column what it is made of. Each reference to a view or a CTE is bound anew, so every occurrence of a
// table is a Source of its own.
//
// It also edits the statement where that is needed to run it: it lists the columns of a star, and breaks the ties of an order.
package bind

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// The limits on one model. They bound the questions to the catalog, and the work that views on views and CTEs multiply.
const (
	MaxObjects      = 1024
	maxUnfoldedSize = 4 << 20
)

// A Session is what the statements of one model share while they are bound.
type Session struct {
	Dialect query.Dialect
	// Strict applies Gluesync's rules. No view is unfolded, and no statement is edited.
	Strict bool
	// Catalog is nil in a pass that knows only the text.
	Catalog *query.Catalog
	// LookedUp holds the names that the catalog was asked about. It lacks those that only the definition of a view reveals.
	LookedUp Names
	// Stars fixes the columns that a star stands for.
	Stars []model.Star
	// KeepViews treats a view that the catalog vouches for as a table, which takes no privilege on what it reads.
	KeepViews bool
	// Untracked reports whether the changes of a view need not be followed.
	Untracked func(view *query.Table, as query.Name) bool

	// Wanted gathers the names that the statements use. TableFunctions marks the functions that stand in a FROM clause.
	Wanted         Names
	TableFunctions map[query.Name]bool
	// Called gathers the functions that are not built in.
	Called []query.Name
	// Starred gathers what the stars stand for.
	Starred []model.Star

	sources, unfoldedSize int
	effort                bound.Effort
}

// Names are objects to look up in the catalog.
type Names struct{ Tables, Functions []query.Name }

// TooLarge reports whether the model has passed a limit. Its statements are then bound only in part.
func (s *Session) TooLarge() bool {
	return s.sources+len(s.Wanted.Functions) > MaxObjects || s.unfoldedSize > maxUnfoldedSize || s.TooIntricate()
}

// TooIntricate reports whether the limit that the model has passed is the one on the effort of binding it.
func (s *Session) TooIntricate() bool { return s.effort.IsSpent() }

// A Reporter takes the issues of a statement, each with a position in its text.
type Reporter interface {
	Flag(pos int, issue model.Issue)
	// Suspect takes an issue that the database explains better, if it refuses the statement.
	Suspect(pos int, issue model.Issue)
}

// A Statement is a level's bound statement.
type Statement struct {
	// Top is the outermost block, and Result is a source that stands for its rows.
	Top    *bound.Block
	Result *bound.Source
	// Sources lists every entry of every FROM clause.
	Sources    []*bound.Source
	Constructs map[query.Construct]bool
	// ClockTests are the comparisons with the current time.
	ClockTests []*bound.ClockTest
	// Untraceable is set under the strict rules when a construct, such as a derived table, hides the lineage.
	Untraceable bool
	// StarCures replace each star by its columns. The strict rules offer them as a suggestion.
	StarCures []Cure
	// QuotedStrings are the names in double quotes that stand for no column, and so are strings to SQLite. If there are any, the
	// statement is of no use until they are written as strings.
	QuotedStrings []*syntax.Column

	binder *binder
}

// A Cure is a replacement that fixes an issue of a statement.
type Cure struct {
	syntax.Span
	Text string
}

// A binder binds one statement.
type binder struct {
	*Session
	*Statement
	reporter Reporter
	// clocks are the positions of the uses of the clock that no comparison has claimed yet.
	clocks []int
	// limited are the blocks with a row limit, for the strict rules.
	limited []*bound.Block
	// generated counts the names that have been made up.
	generated int
	// toldOfHints is set once the level has its warning about table hints.
	toldOfHints bool
}

// Bind binds a statement, which q is the tree of.
func (s *Session) Bind(sql string, q *syntax.Query, reporter Reporter) *Statement {
	statement := &Statement{Constructs: map[query.Construct]bool{}}
	b := &binder{Session: s, Statement: statement, reporter: reporter}
	statement.binder = b
	s.effort.Unlimited = s.Strict
	top := bound.Setting{Text: &bound.Text{SQL: sql}, Usage: bound.AsLevel, Effect: bound.Keeps}
	statement.Top = b.bindQuery(q, top, bound.NewUses())
	statement.Result = b.resultOf(statement.Top, nil)
	b.renameHidingCTEs()
	return statement
}

// flag records an issue at a position of a text. One inside a view is placed where the statement names the view.
func (b *binder) flag(t *bound.Text, pos int, issue model.Issue) {
	b.reporter.Flag(t.Place(pos, issue))
}

func (b *binder) suspect(t *bound.Text, pos int, issue model.Issue) {
	b.reporter.Suspect(t.Place(pos, issue))
}

// warn records an issue as a warning, whatever its code.
func (b *binder) warn(t *bound.Text, pos int, issue model.Issue) {
	issue.Severity = model.SeverityWarning
	b.flag(t, pos, issue)
}

// flagStrict records an issue that only the strict rules have.
func (b *binder) flagStrict(t *bound.Text, pos int, issue model.Issue) {
	if b.Strict {
		b.flag(t, pos, issue)
	}
}

// lookUpTable gives a table of the catalog. known is false if the catalog has not been asked about the name yet.
func (s *Session) lookUpTable(name query.Name) (table *query.Table, known bool) {
	if !slices.Contains(s.Wanted.Tables, name) {
		s.Wanted.Tables = append(s.Wanted.Tables, name)
	}
	if s.Catalog == nil || !slices.Contains(s.LookedUp.Tables, name) {
		return nil, false
	}
	return s.Catalog.Tables[name], true
}

// lookUpFunction is lookUpTable for a function. exists is false if the catalog lacks it.
func (s *Session) lookUpFunction(name query.Name) (f query.Function, exists, known bool) {
	if !s.TooLarge() && !slices.Contains(s.Wanted.Functions, name) {
		s.Wanted.Functions = append(s.Wanted.Functions, name)
	}
	if s.Catalog == nil || !slices.Contains(s.LookedUp.Functions, name) {
		return query.Function{}, false, false
	}
	f, exists = s.Catalog.Functions[name]
	return f, exists, true
}

// SQL writes the statement with all the edits so far. with is the WITH clause that has to begin a T-SQL statement.
func (s *Statement) SQL() (with, sql string) {
	var r bound.Renderer
	sql = r.Query(s.Top.Setting.Text, s.Top.Query)
	if r.Hoisted != nil {
		with = "WITH " + strings.Join(r.Hoisted, ",\n") + "\n"
	}
	return with, sql
}

const generatedPrefix = "rootstream_"

// generate makes up a name that no statement is likely to use.
func (b *binder) generate() string {
	b.generated++
	return generatedPrefix + strconv.Itoa(b.generated)
}
