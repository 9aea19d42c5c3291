package sqlite

import (
	"context"
	"database/sql"
	"strings"

	"github.com/rootstream/rootstream/services/internal/source/sqlread"
)

// Seeks implements sqlread.Planner. A statement seeks unless its plan reads the whole of a table.
func (s *session) Seeks(ctx context.Context, perKey, _ *sqlread.Statement, _ int) (bool, error) {
	if s.interrupted.Load() {
		return false, errInterrupted
	}
	var steps []string
	rows, err := s.QueryContext(ctx, "EXPLAIN QUERY PLAN "+perKey.SQL, perKey.Args...)
	if err == nil {
		steps, err = stepsOf(rows)
	}
	if err != nil {
		return false, s.explain(noLongerValid(err))
	}
	return !readsWholeTable(steps), nil
}

// stepsOf reads the result of EXPLAIN QUERY PLAN, and closes it.
func stepsOf(rows *sql.Rows) (steps []string, err error) {
	defer rows.Close()
	for rows.Next() {
		var id, parent, unused int64
		var step string
		if err := rows.Scan(&id, &parent, &unused, &step); err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, rows.Err()
}

// readsWholeTable reports whether a plan scans a table, or builds an index on one. A subquery is scanned under its name too, after
// a step of its own has announced it.
func readsWholeTable(steps []string) bool {
	subqueries := map[string]int{}
	for _, step := range steps {
		verb, object, _ := strings.Cut(step, " ")
		name, _, indexed := strings.Cut(object, " USING AUTOMATIC ")
		switch {
		case verb == "CO-ROUTINE" || verb == "MATERIALIZE":
			subqueries[name]++
		case verb != "SCAN" && !indexed, strings.Contains(object, " VIRTUAL TABLE "), object == "CONSTANT ROW":
		case subqueries[name] > 0:
			subqueries[name]--
		default:
			return true
		}
	}
	return false
}
