package sqlread

import (
	"context"
	"fmt"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// Clock implements source.Reader.
func (r *Reader) Clock(ctx context.Context, o source.ReadOptions, clock *query.Clock) (model.Value, error) {
	now := Operand{SQL: levelAlias + "." + query.ListColumn(0), Column: clock.Column}
	from := "(SELECT " + clock.SQL + " AS " + query.ListColumn(0) + ") AS " + levelAlias
	readings, err := r.page(ctx, o, &Statement{
		SQL:     "SELECT " + r.dialect.Select(now) + " FROM " + from,
		Columns: []model.Column{clock.Column}, Stored: []string{now.SQL}, From: from,
	})
	if err != nil {
		return "", err
	}
	if len(readings) != 1 {
		return "", fmt.Errorf("the source gave %d values for its clock", len(readings))
	}
	return readings[0].Values()[0], nil
}
