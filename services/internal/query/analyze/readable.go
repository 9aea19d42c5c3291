package analyze

import (
	"maps"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
)

// refuseEncrypted refuses a model that reads a column whose values would arrive as ciphertext.
func (a *analyzer) refuseEncrypted() {
	for _, t := range a.tables {
		for _, s := range t.sources {
			for _, c := range s.ReadColumns() {
				if c.Stored().Encrypted {
					a.levelOf[s].flag(s.Pos, model.SQLError.Issue("%s of %s is under Always Encrypted, and Rootstream has no key for it",
						c.Name(), s.Table.Name).
						WithHint("Leave the column out of the statement. In a table entity, list the other columns."))
				}
			}
		}
	}
}

// refuseHidden refuses a model whose rows a policy may filter, or whose values would arrive masked.
func (a *analyzer) refuseHidden() {
	if a.entity.Model.Options.AcceptLoginView {
		return
	}
	for _, t := range a.tables {
		if t.table.Filter != nil {
			t.flag(*t.table.Filter)
		}
		var masked []string
		for _, s := range t.sources {
			for _, c := range s.ReadColumns() {
				if dropped := a.entity.Table != nil && a.entity.Fields[c.Name()].Drop; c.Stored().Masked && !dropped {
					masked = lists.AppendNew(masked, c.Name())
				}
			}
		}
		if masked != nil {
			t.flag(query.MaskedIssue(t.table.Name, masked, a.catalog.Database.UnmaskCure))
		}
	}
}

// refuseHiddenBehind makes the checks of refuseHidden on what the model reads indirectly: through views, functions and
// computed columns, or in other databases.
func (a *analyzer) refuseHiddenBehind(db Inspector) error {
	if db.Hidden == nil || a.entity.Model.Options.AcceptLoginView {
		return nil
	}
	byName := func(x, y query.Name) int { return strings.Compare(x.String(), y.String()) }
	functions := slices.SortedFunc(maps.Keys(a.catalog.Functions), byName)
	readsMore := len(functions) > 0
	var reads []query.TableRead
	for _, t := range a.tables {
		read := query.TableRead{Name: t.table.Name}
		readsMore = readsMore || t.table.View || t.table.OtherDatabase
		for _, s := range t.sources {
			for _, c := range s.ReadColumns() {
				if a.entity.Table == nil || !a.entity.Fields[c.Name()].Drop {
					read.Columns, readsMore = lists.AppendNew(read.Columns, c.Name()), readsMore || c.Stored().Computed
				}
			}
		}
		reads = append(reads, read)
	}
	if !readsMore {
		return nil
	}
	issue, err := db.Hidden(reads, functions)
	if issue != nil {
		a.levels[0].flag(nowhere, *issue)
	}
	return err
}

// tryReads finds the levels that cannot be read as the model asks. What views and functions
// read is not in the catalog, so the source is asked about the statement itself.
func (a *analyzer) tryReads(db Inspector) error {
	unusual := func(s *bound.Source) bool {
		return s.Table != nil && (s.Table.View || s.Table.OtherDatabase || s.Table.MemoryOptimized)
	}
	for _, l := range a.levels {
		if db.TryRead == nil || len(a.catalog.Functions) == 0 && !slices.ContainsFunc(l.sources(), unusual) {
			continue
		}
		issue, err := db.TryRead(l.with + l.sql)
		if err != nil {
			return err
		}
		if issue == nil {
			continue
		}
		warning := issue.Code == model.SnapshotIsolationUnavailable
		a.withoutSnapshot = a.withoutSnapshot || warning
		// A table entity's document is one row, which any isolation reads whole.
		if !warning || a.entity.Table == nil {
			l.flag(nowhere, *issue)
		}
	}
	return nil
}
