package examine

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
)

// Reads names the tables and views of a candidate, as exactly as they are known.
func (c *Candidate) Reads(dialect query.Dialect) []model.TableName {
	switch {
	case c.Plan() != nil:
		return c.Plan().Reads
	case c.Kept:
		return ReadsOf(*c.Saved)
	case c.Unreadable:
		return nil
	}
	return namedBy(dialect, &c.Definition)
}

// ReadsOf names the tables and views of a saved entity, as exactly as they are known without the source.
func ReadsOf(v store.View) []model.TableName {
	if v.Run != nil && v.Run.Revision == v.Entity.Revision {
		return v.Run.Plan.Reads
	}
	return namedBy(query.DialectOf(v.Pipeline.Source.Kind), &v.Entity.Definition)
}

// ReadsIn is ReadsOf with the tables behind the views of an entity that has not run since it was saved, as far as the source shows them.
func ReadsIn(ctx context.Context, src source.Source, v store.View) []model.TableName {
	reads := ReadsOf(v)
	if v.Run != nil && v.Run.Revision == v.Entity.Revision || v.Entity.Definition.Table != nil {
		return reads
	}
	outline, err := analyze.Outline(src.Dialect(), &v.Entity.Definition, func(tables, functions []query.Name) (query.Catalog, error) {
		return src.Lookup(ctx, tables, functions)
	})
	if err != nil {
		return reads
	}
	return lists.AppendNew(reads, lists.Map(outline.Tables, func(t query.TableReport) model.TableName { return t.Name })...)
}

func namedBy(dialect query.Dialect, d *model.Entity) []model.TableName {
	if d.Table != nil {
		return []model.TableName{d.Table.Name}
	}
	selected, _ := analyze.Objects(dialect, d.Model)
	return lists.Map(selected, func(name query.Name) model.TableName { return model.TableName(name) })
}
