package read

import (
	"context"
	"errors"
	"regexp"
	"strconv"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
)

const (
	// seekCost is more than the planner charges for fetching a few rows through an index.
	seekCost = 50
	// skewAllowance is how many times dearer a statement for each key may seem and still be chosen. The planner assumes that every
	// key has the average number of rows, and it is the keys with far more that make ranking them all slow.
	skewAllowance = 5
)

// Seeks implements sqlread.Planner by the planner's estimates.
func (t *transaction) Seeks(ctx context.Context, perKey, ranked *sqlread.Statement, keys int) (bool, error) {
	cost, err := t.cost(ctx, perKey)
	if err != nil || cost <= seekCost*float64(keys) {
		return true, err
	}
	alternative, err := t.cost(ctx, ranked)
	return cost <= skewAllowance*alternative, err
}

var totalCost = regexp.MustCompile(`\(cost=[\d.]+\.\.([\d.]+) `)

// cost gives the estimated total cost of a statement, which EXPLAIN prints in its first line.
func (t *transaction) cost(ctx context.Context, s *sqlread.Statement) (float64, error) {
	line := model.Column{Name: "QUERY PLAN", Type: model.Type{Name: "text", Family: model.Text}}
	var total string
	err := t.Query(ctx, &sqlread.Statement{SQL: "EXPLAIN " + s.SQL, Args: s.Args, Columns: []model.Column{line}}, func(values [][]byte) error {
		if found := totalCost.FindSubmatch(values[0]); total == "" && found != nil {
			total = string(found[1])
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if total == "" {
		return 0, errors.New("EXPLAIN gave no cost")
	}
	return strconv.ParseFloat(total, 64)
}
