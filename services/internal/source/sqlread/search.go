package sqlread

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// SearchRoots implements source.Searcher.
func (r *Reader) SearchRoots(
	ctx context.Context, o source.ReadOptions, search *query.Search, links []model.Key, after model.Key, limit int,
) ([]model.Key, error) {
	return r.readablePage(ctx, o, func(d Dialect) (*Statement, error) { return SearchRootsStatement(d, search, links, after, limit) })
}

// SearchStage implements source.Searcher. The rows are not paged, because they may hold NULL and types that have no order.
func (r *Reader) SearchStage(
	ctx context.Context, o source.ReadOptions, search *query.Search, links []model.Key, found func(model.Key) error,
) error {
	s, err := searchStageStatement(r.dialect, search, links)
	if s == nil {
		return err
	}
	t, err := r.begin(ctx, o)
	if err != nil {
		return err
	}
	defer t.End()
	err = t.run(ctx, s, func(values [][]byte) error { return found(model.NewLink(values[:len(search.Columns)]...)) })
	if err != nil {
		return err
	}
	return t.check(ctx)
}

// SearchRootsStatement reads the next page of the root keys that a search finds from the links. It is nil if there are no links.
func SearchRootsStatement(d Dialect, search *query.Search, links []model.Key, after model.Key, limit int) (*Statement, error) {
	if len(links) == 0 {
		return nil, nil
	}
	b := builder{Dialect: d}
	from, out, err := b.search(search, links)
	if err != nil {
		return nil, err
	}
	s, err := b.page(from, out, after, limit)
	if err != nil {
		return nil, err
	}
	s.Search = true
	s.Stored = nil // The casts have settled the types.
	return s, nil
}

// searchStageStatement reads all the rows that a search finds from the links. It is nil if there are no links.
func searchStageStatement(d Dialect, search *query.Search, links []model.Key) (*Statement, error) {
	if len(links) == 0 {
		return nil, nil
	}
	b := builder{Dialect: d}
	if len(search.Out) == 0 {
		// A SELECT needs a column, even if only the existence of a row matters.
		withColumn := *search
		withColumn.Out, withColumn.Columns = []string{"0"}, []model.Column{placeholderColumn}
		search = &withColumn
	}
	from, out, err := b.search(search, links)
	if err != nil {
		return nil, err
	}
	// DISTINCT would merge values that the next predicate may tell apart, such as 'a' and 'A'. Some types do not allow it at all.
	distinct := "DISTINCT"
	if slices.ContainsFunc(search.Columns, func(c model.Column) bool { return !c.Type.OneSpelling() }) {
		distinct = ""
	}
	sql := words("SELECT", distinct, b.selection(out)) + "\nFROM " + from
	return &Statement{SQL: sql, Args: b.args, Columns: columnsOf(out), Search: true, Links: true}, nil
}

var placeholderColumn = model.Column{Name: "found", Type: model.Type{Name: "int", Family: model.Integer, Precision: 10}}

// search returns a search as a derived table with an alias, and the columns of that table.
func (b *builder) search(search *query.Search, links []model.Key) (from string, out []Operand, err error) {
	list, err := b.links(search.Link, links)
	if err != nil {
		return "", nil, err
	}
	selected := make([]string, len(search.Out))
	for i, expression := range search.Out {
		cast := b.Cast(Operand{SQL: "(" + expression + "\n)", Column: search.Columns[i]})
		selected[i] = cast.SQL + " AS " + query.ListColumn(i)
		out = append(out, Operand{SQL: levelAlias + "." + query.ListColumn(i), Column: cast.Column})
	}
	tables := list + " AS " + listAlias + "\n" + search.Joins
	if search.ListLast {
		tables = "(SELECT 0 AS " + Ordinal + ") AS one\n" + search.Joins + "\nCROSS JOIN " + list + " AS " + listAlias
	}
	sql := "SELECT " + strings.Join(selected, ", ") + "\nFROM " + tables
	if search.Where != "" {
		sql += "\nWHERE " + search.Where
	}
	if fencer, ok := b.Dialect.(Fencer); ok {
		// Expecting a range to match many rows, the planner would read the table in the order of its key, in the hope of a quick page.
		sql += "\n" + fencer.Fence()
	}
	return "(\n" + sql + "\n) AS " + levelAlias, out, nil
}

// links returns the list of a search. A link that does not fit is an error, since leaving it out would lose its roots.
func (b *builder) links(columns []model.Column, links []model.Key) (string, error) {
	if len(columns) == 0 {
		return "(SELECT 0 AS " + Ordinal + ")", nil
	}
	unfit := fmt.Errorf("%w: a value of a changed row cannot be sent back to the source", source.ErrSearchFailed)
	values := make([][]model.Value, len(links))
	for i, link := range links {
		if values[i] = link.Values(); len(values[i]) != len(columns) {
			return "", unfit
		}
	}
	list, ok := b.TypedLinks(&b.args, columns, values)
	if !ok {
		return "", unfit
	}
	return list, nil
}

// searchFailure wraps the error of a search in source.ErrSearchFailed, if the statement or a row is at fault and not the
// connection. A statement that is refused as invalid counts too, because a row can cause that, as with a cast to regclass.
func searchFailure(err error) error {
	refused := model.HasCode(err, model.SQLError) || model.HasCode(err, model.SourceShapeChanged) || model.HasCode(err, model.ValueNotUTF8)
	if !refused || model.IsFatal(err) {
		return err
	}
	return fmt.Errorf("%w: %w", source.ErrSearchFailed, err)
}
