package examine

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/store"
)

// lockTable fixes a table entity's columns and key by resolving them in the catalog, and generates its model. It reports
// false if the entity cannot be described.
func (x *Examiner) lockTable(ctx context.Context, c *Candidate) bool {
	d := &c.Definition
	if len(d.RefreshAllOn) > 0 {
		c.AddIssues(api.Invalid("refreshAllOn is for Query entities, and this is a table entity").WithHint("Leave refreshAllOn out."))
		return false
	}
	var was *model.TableSource
	if c.Saved != nil {
		was = c.Saved.Entity.Definition.Table
	}
	found, ok := x.findTable(ctx, c, was)
	if !ok {
		return false
	}
	if was != nil && was.Name != found.Name {
		was = nil
	} else if was != nil {
		was = x.follow(c, found)
	}
	asked := d.Table
	table := &model.TableSource{Name: found.Name, SchemaChanges: asked.SchemaChanges, ColumnFilter: asked.ColumnFilter}
	available := lists.Map(found.Columns, func(column query.TableColumn) model.Column { return column.Column })
	names := NamesOf(available)
	spell := func(name string) string {
		name, _ = lists.FindName(names, name)
		return name
	}

	table.Key = lists.Map(asked.Key, spell)
	switch {
	case len(table.Key) > 0:
	case len(found.PrimaryKey) > 0:
		table.Key = found.PrimaryKey
	case was != nil:
		table.Key = was.Key
	default:
		c.AddIssues(model.TableWithoutPrimaryKey.Issue("the table %s has no primary key", found.Name).
			WithHint("Name the columns that identify a row as the entity's key.").AsError())
		return false
	}
	table.LogicalKey = !lists.SameSet(table.Key, found.PrimaryKey)

	wanted := lists.Map(NamesOf(asked.Columns), spell)
	switch {
	case len(wanted) > 0:
	case was == nil || c.allColumns || !store.Same(was.ColumnFilter, table.ColumnFilter):
		wanted = names
	default:
		wanted = NamesOf(was.Columns)
	}
	d.Fields = maps.Clone(d.Fields)
	if was != nil {
		wanted = c.keepFollowed(x.TargetKind(), was, table, names, wanted)
	}
	wanted = c.filterColumns(x.TargetKind(), table, names, wanted)

	// A column that the table has lost does no harm once nothing is mapped from it.
	d.Table, d.Model.Root = table, model.Level{Name: model.RootName, Key: table.Key}
	for _, name := range wanted {
		column := model.Column{Name: name}
		if i := slices.Index(names, name); i >= 0 {
			column = available[i]
		}
		table.Columns = append(table.Columns, column)
	}
	c.mapFields(table.Columns)
	ok = true
	table.Columns = slices.DeleteFunc(table.Columns, func(column model.Column) bool {
		lost := !slices.Contains(names, column.Name)
		if lost && !d.Fields[column.Name].Drop {
			ok = false
			c.AddIssues(api.Invalid("the table %s has no column %.130q", found.Name, column.Name).
				WithHint("List the columns to replicate, without it. The table has: %.500s.", api.CommaList(names)))
		} else if lost {
			delete(d.Fields, column.Name)
			table.Gone = append(table.Gone, column.Name)
		}
		return lost
	})
	for _, name := range table.Key {
		if !slices.Contains(names, name) {
			ok = false
			c.AddIssues(model.KeyNotProjected.Issue("the table %s has no column %.130q for the key", found.Name, name).
				WithHint("It has: %.500s.", api.CommaList(names)))
		} else if !slices.Contains(wanted, name) {
			ok = false
			c.AddIssues(model.RootKeyNotMapped.Issue("the key column %.130q is not among the entity's columns", name).
				WithHint("Add it to the columns."))
		}
	}
	table.Ignored = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(wanted, name) })
	d.Model.Root = query.TableModel(x.Dialect(), table)
	return ok
}

// lookUpTogether reads the tables of many table entities from the catalog a page at a time. Whatever it does not find is looked up
// for its own candidate, which then gets the error. A caller's policies judge each table on its own.
func (x *Examiner) lookUpTogether(ctx context.Context, candidates []*Candidate) {
	const pageSize = 200
	var names []query.Name
	for _, c := range candidates {
		if table := c.Definition.Table; table != nil && !c.Unreadable {
			names = append(names, query.Name{Schema: table.Name.Schema, Name: table.Name.Name})
		}
	}
	if x.Source == nil || len(x.Policies) > 0 || len(names) < 2 {
		return
	}
	x.known.Tables = map[query.Name]*query.Table{}
	for page := range slices.Chunk(lists.Distinct(names), pageSize) {
		ctx, cancel := context.WithTimeout(ctx, connect.Timeout)
		catalog, err := x.Source.Lookup(ctx, page, nil)
		cancel()
		if err != nil {
			return
		}
		x.known.Database = catalog.Database
		for name, table := range catalog.Tables {
			if table != nil {
				x.known.Tables[name], x.known.Tables[query.Name(table.Name)] = table, table
			}
		}
	}
}

// findTable looks up a table entity's table in the catalog. If the source is unreachable, a saved entity's table is assumed
// to be unchanged.
func (x *Examiner) findTable(ctx context.Context, c *Candidate, was *model.TableSource) (*query.Table, bool) {
	name, err := c.Definition.Table.Name, x.SourceErr
	table := x.known.Tables[query.Name{Schema: name.Schema, Name: name.Name}]
	if err == nil && table == nil {
		table, err = connect.LookUp(ctx, x.Source, name)
	}
	switch {
	case err == nil:
		return table, true
	case model.HasCode(err, model.DeniedByPolicy):
		c.AddIssues(api.RefusalOf(err).Issues...)
		return nil, false
	case model.HasCode(err, model.NotFound):
		issue := model.IssueOf(err, model.NotFound)
		c.AddIssues(api.Invalid("%s", issue.Message).WithHint("%s", issue.Hint))
		return nil, false
	case !c.canReuseColumns(was):
		issue := connect.Unreachable(err, model.SourceUnavailable, "source")
		issue.Message = "a table's columns cannot be locked without the source: " + issue.Message
		c.AddIssues(issue)
		return nil, false
	}
	table = &query.Table{Name: was.Name}
	for _, column := range was.Columns {
		table.Columns = append(table.Columns, query.TableColumn{Column: column})
	}
	for _, name := range was.Ignored {
		table.Columns = append(table.Columns, query.TableColumn{Column: model.Column{Name: name}})
	}
	if !was.LogicalKey {
		table.PrimaryKey = was.Key
	}
	return table, true
}

// canReuseColumns reports whether the saved table has all that the candidate asks for, so that it needs no catalog.
func (c *Candidate) canReuseColumns(was *model.TableSource) bool {
	if was == nil || c.allColumns {
		return false
	}
	asked := c.Definition.Table
	sameSchema := asked.Name.Schema == "" || strings.EqualFold(was.Name.Schema, asked.Name.Schema)
	sameTable := sameSchema && strings.EqualFold(was.Name.Name, asked.Name.Name)
	addsColumn := slices.ContainsFunc(asked.Columns, func(column model.Column) bool {
		_, known := lists.FindName(NamesOf(was.Columns), column.Name)
		return !known
	})
	return sameTable && store.Same(was.ColumnFilter, asked.ColumnFilter) && !addsColumn
}

// filterColumns applies a feed's column filter, which always lets the key through.
func (c *Candidate) filterColumns(target *model.TargetKind, table *model.TableSource, all, wanted []string) []string {
	filter := table.ColumnFilter
	if len(filter.Include)+len(filter.Exclude) == 0 {
		return wanted
	}
	if !target.AppendOnly() {
		c.AddIssues(model.UnsupportedByConnector.Issue("only a feed takes a columnFilter").WithHint("List the entity's columns instead."))
		return wanted
	}
	for _, pattern := range slices.Concat(filter.Include, filter.Exclude) {
		if !slices.ContainsFunc(all, func(name string) bool { return model.Matches(pattern, name) }) {
			c.AddIssues(api.Invalid("%.130q in the columnFilter matches no column of %s", pattern, table.Name).
				WithHint("Write a name, or a pattern with * and ?.").AsWarning())
		}
	}
	return slices.DeleteFunc(slices.Clone(wanted), func(name string) bool {
		return !filter.Passes(name) && !slices.Contains(table.Key, name)
	})
}
