package command

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
	"github.com/rootstream/rootstream/services/rootstream/term"
)

const (
	// fewEntities is the most entities that a command lists one by one. More are summed up.
	fewEntities = 30
	// notableLag is the lag from which an entity needs attention.
	notableLag = time.Minute
)

// worstFirst orders the states.
var worstFirst = []syncstatus.State{
	syncstatus.StateFailed, syncstatus.StateHeld, syncstatus.StateDegraded, syncstatus.StateSnapshot,
	syncstatus.StateRunning, syncstatus.StateCompleted, syncstatus.StateStopped,
}

func lagOf(e api.Status) float64 { return *cmp.Or(e.LagSeconds, new(float64)) }

// showSummary writes how many entities are in each state, and the worst lag that is known.
func showSummary(p *term.Printer, entities []api.Status) {
	counts := map[syncstatus.State]int64{}
	var slowest *api.Status
	for i, e := range entities {
		counts[e.State]++
		if e.LagSeconds != nil && (slowest == nil || lagOf(e) > lagOf(*slowest)) {
			slowest = &entities[i]
		}
	}
	var parts []string
	for _, state := range worstFirst {
		if counts[state] > 0 {
			parts = append(parts, humanize.Comma(counts[state])+" "+string(state))
		}
	}
	var lag string
	if slowest != nil && lagOf(*slowest) > 0 {
		lag = " The worst lag is " + seconds(lagOf(*slowest)) + ", of " + nameOf(slowest.EntityRef).String() + "."
	} else if slowest != nil {
		lag = " The worst lag is 0s."
	}
	p.Line("%s: %s.%s", term.Bold(term.Count(len(entities), "entity")), strings.Join(parts, ", "), lag)
}

// needingAttention gives the entities that have an error, a warning or a notable lag, the worst first.
func needingAttention(entities []api.Status) []api.Status {
	troubled := slices.DeleteFunc(slices.Clone(entities), func(e api.Status) bool {
		return e.Error == nil && len(e.Warnings) == 0 && lagOf(e) < notableLag.Seconds()
	})
	rank := func(e api.Status) int {
		if e.Error == nil {
			return len(worstFirst)
		}
		return slices.Index(worstFirst, e.State)
	}
	slices.SortStableFunc(troubled, func(a, b api.Status) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(lagOf(b), lagOf(a)))
	})
	return troubled
}

// A troubleList collects the issues of many entities by their code, since one cause often strikes them all.
type troubleList struct {
	first  []model.Issue
	counts map[model.Code]int
}

func (t *troubleList) add(entity api.EntityRef, failure *model.Issue, warnings ...model.Issue) {
	if failure != nil {
		warnings = append([]model.Issue{*failure}, warnings...)
	}
	if t.counts == nil {
		t.counts = map[model.Code]int{}
	}
	var seen []model.Code
	for _, issue := range warnings {
		if slices.Contains(seen, issue.Code) {
			continue
		}
		seen = append(seen, issue.Code)
		if t.counts[issue.Code] == 0 {
			issue.Entity = nameOf(entity).String()
			t.first = append(t.first, issue)
		}
		t.counts[issue.Code]++
	}
}

// show writes the first issue of each code, and how many other entities have that code.
func (t *troubleList) show(p *term.Printer) {
	for _, issue := range t.first {
		p.Line("")
		p.Issue(issue, nil)
		if others := t.counts[issue.Code] - 1; others > 0 {
			p.Line("  The same code: %s.", term.Count(others, "other entity"))
		}
	}
}
