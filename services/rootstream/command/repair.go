package command

import (
	"context"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rootstream/rootstream/services/control"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/rootstream/client"
	"github.com/rootstream/rootstream/services/rootstream/term"
)

// Reconcile sweeps entities.
type Reconcile struct {
	Name name   `arg:"" help:"pipeline or pipeline/entity."`
	Mode string `default:"FULL" help:"TARGET_IDS deletes the documents that have no root, SOURCE_MEMBERS writes every root again, FULL does both."`
	Yes  bool   `short:"y" help:"Write and delete. Without it, this is a dry run."`
	Patience
	Remote
}

type sweeps struct {
	Entities []control.Sweep `json:"entities"`
}

// Run sweeps one entity after another.
func (c *Reconcile) Run(ctx context.Context, s *Session) error {
	mode := store.SweepMode(strings.ToUpper(strings.ReplaceAll(c.Mode, "-", "_")))
	if !slices.Contains([]store.SweepMode{store.SweepTargetIDs, store.SweepSourceMembers, store.SweepFull}, mode) {
		return usage("--mode must be TARGET_IDS, SOURCE_MEMBERS or FULL")
	}
	ctx, cancel := c.bound(ctx)
	defer cancel()
	server, err := c.connect(s)
	if err != nil {
		return err
	}
	entities, err := c.Name.entities(ctx, server)
	if err != nil {
		return err
	}
	result, fine := sweeps{Entities: []control.Sweep{}}, true
	for _, entity := range entities {
		sweep, err := c.sweep(ctx, s, server, entity, mode)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			sweep = control.Sweep{
				EntityRef: control.EntityRef{Pipeline: entity.Pipeline, Name: entity.Entity},
				State:     store.SweepFailed, Mode: mode, DryRun: !c.Yes, Error: &control.RefusalOf(err).Issues[0], Examples: []string{},
			}
		}
		result.Entities, fine = append(result.Entities, sweep), fine && sweep.State == store.SweepCompleted
	}
	return answer(s, result, fine, func() { c.show(s.Out, result.Entities, fine) })
}

func (c *Reconcile) sweep(ctx context.Context, s *Session, server *client.Client, entity client.Name, mode store.SweepMode) (control.Sweep, error) {
	sweep, err := server.Reconcile(ctx, entity, mode, !c.Yes)
	if err != nil || sweep.State != store.SweepRunning {
		return sweep, err
	}
	err = follow(ctx, s, server, entity, func(progress *term.Progress) (done bool, err error) {
		progress.Show("Sweeping "+entity.String()+": "+term.Count(sweep.Roots, "root")+", "+term.Count(sweep.Listed, "id"), 0, 0)
		sweep, err = server.Sweep(ctx, entity)
		return sweep.State != store.SweepRunning, err
	})
	return sweep, err
}

func (c *Reconcile) show(p *term.Printer, sweeps []control.Sweep, fine bool) {
	var rows [][]term.Span
	for _, sweep := range sweeps {
		gone := sweep.Orphans
		if c.Yes {
			gone = sweep.Deleted
		}
		rows = append(rows, []term.Span{
			term.Bold(nameOf(sweep.EntityRef).String()), sweepState(sweep.State), number(sweep.Roots), number(sweep.Listed), difference(gone),
		})
	}
	p.Table("", []term.Column{
		{Title: "ENTITY"}, {Title: "SWEEP"}, {Title: tense(c.Yes, "WOULD WRITE", "WRITTEN"), Right: true},
		{Title: "IDS LISTED", Right: true}, {Title: tense(c.Yes, "WOULD DELETE", "DELETED"), Right: true},
	}, rows)
	for _, sweep := range sweeps {
		if len(sweep.Examples) > 0 {
			p.Line("\nDocuments of %s without a root include %s", nameOf(sweep.EntityRef), strings.Join(sweep.Examples, ", "))
		}
		showTroubles(p, sweep.EntityRef, sweep.Error)
	}
	if fine && !c.Yes {
		p.Line("\nThis was a dry run. Add %s to write and delete.", term.Cyan("--yes"))
	}
}

func sweepState(s store.SweepState) term.Span {
	if s == store.SweepCompleted {
		return term.Green(string(s))
	}
	return term.Red(string(s))
}

func difference(n int64) term.Span {
	if n == 0 {
		return number(0)
	}
	return term.Red(humanize.Comma(n))
}

// Verify compares every document with the source.
type Verify struct {
	Name   name `arg:"" help:"pipeline or pipeline/entity."`
	Repair bool `help:"Queue what differs, to be written again or deleted."`
	Patience
	Remote
}

// Run fails if anything differs, also when it is being repaired.
func (c *Verify) Run(ctx context.Context, s *Session) error {
	ctx, cancel := c.bound(ctx)
	defer cancel()
	server, err := c.connect(s)
	if err != nil {
		return err
	}
	result, err := server.Verify(ctx, c.Name.Name, c.Repair)
	if err != nil {
		return err
	}
	err = follow(ctx, s, server, c.Name.Name, func(progress *term.Progress) (done bool, err error) {
		var checked int64
		for _, v := range result.Entities {
			checked += v.Checked
		}
		progress.Show("Compared "+term.Count(checked, "document"), 0, 0)
		result, err = server.Verifications(ctx, c.Name.Name)
		return !slices.ContainsFunc(result.Entities, func(v control.Verification) bool { return v.State == store.SweepRunning }), err
	})
	if err != nil {
		return err
	}
	fine := !slices.ContainsFunc(result.Entities, func(v control.Verification) bool {
		return v.State != store.SweepCompleted || differences(v)+v.Unbuildable > 0
	})
	return answer(s, result, fine, func() { c.show(s.Out, result.Entities) })
}

func differences(v control.Verification) int64 { return v.Missing + v.Stale + v.Orphaned }

var verifyColumns = []term.Column{
	{Title: "ENTITY"}, {Title: "RESULT"}, {Title: "CHECKED", Right: true}, {Title: "MISSING", Right: true}, {Title: "STALE", Right: true},
	{Title: "ORPHANED", Right: true}, {Title: "CANNOT BE BUILT", Right: true}, {Title: "STILL CHANGING", Right: true},
}

func (c *Verify) show(p *term.Printer, verifications []control.Verification) {
	var rows [][]term.Span
	var total int64
	for _, v := range verifications {
		row := []term.Span{
			term.Bold(nameOf(v.EntityRef).String()), term.Green("equal"),
			number(v.Checked), difference(v.Missing), difference(v.Stale), difference(v.Orphaned), {}, {},
		}
		if v.State != store.SweepCompleted {
			row[1] = sweepState(v.State)
		} else if differences(v)+v.Unbuildable > 0 {
			row[1] = term.Red("different")
		}
		if v.Unbuildable > 0 {
			row[6] = difference(v.Unbuildable)
		}
		if v.Unsettled > 0 {
			row[7] = number(v.Unsettled)
		}
		rows, total = append(rows, row), total+differences(v)
	}
	p.Table("", verifyColumns, rows)
	for _, v := range verifications {
		showExamples(p, v)
		showTroubles(p, v.EntityRef, v.Error)
	}
	if total > 0 && c.Repair {
		p.Line("\nQueued %s for repair. To wait for it: %s", term.Count(total, "document"), term.Cyan("rootstream wait "+term.ShellWord(c.Name.String())))
	} else if total > 0 {
		p.Line("\nTo mend %s: %s", term.Count(total, "document"), term.Cyan("rootstream verify --repair "+term.ShellWord(c.Name.String())))
	}
}

func showExamples(p *term.Printer, v control.Verification) {
	if len(v.Examples) == 0 {
		return
	}
	p.Line("\nExamples in %s:", nameOf(v.EntityRef))
	var rows [][]term.Span
	for _, example := range v.Examples {
		rows = append(rows, []term.Span{
			term.Yellow(string(example.Kind)), term.Plain(example.ID), term.Dim(strings.Join(example.Fields, ", ")),
		})
	}
	p.Table("  ", make([]term.Column, 3), rows)
}
