package sqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// NullKeys counts in one statement. If that is interrupted for a writer, it counts a range of keys at a time, as a snapshot reads them.
// The ranges are not of one state of the file, but a change that bears on the number has it counted again.
func (d *database) NullKeys(ctx context.Context, o source.ReadOptions, root *query.Level) (int64, error) {
	count, err := d.Reader.NullKeys(ctx, o, root)
	if !errors.Is(err, errInterrupted) {
		return count, err
	}
	counter := nullCounter{database: d, root: root, timeout: o.Timeout, rangeRows: 1}
	return counter.count(ctx, rowFilter{}, lists.Map(root.Match, func(m query.Match) model.Column { return m.Column }), false)
}

// A nullCounter counts the rows with NULL in their key, in many short reads.
type nullCounter struct {
	database *database
	root     *query.Level
	timeout  time.Duration
	// rangeRows is how many rows the next range has. It grows while reads are quick, and shrinks when one is interrupted.
	rangeRows int
}

// A rowFilter holds conditions on the root's rows, and their parameters.
type rowFilter struct {
	conditions []string
	args       []any
}

func (f rowFilter) and(condition string, args ...any) rowFilter {
	return rowFilter{append(slices.Clone(f.conditions), condition), slices.Concat(f.args, args)}
}

// count counts within a group of rows that agree in the first columns of the key. The argument rest holds the key's other columns, and
// hasNull says whether one of the first is NULL.
func (c *nullCounter) count(ctx context.Context, group rowFilter, rest []model.Column, hasNull bool) (total int64, err error) {
	if !hasNull && nullIn(rest) == "" {
		return 0, nil
	}
	if len(rest) == 0 {
		err = c.read(ctx, func(ctx context.Context, s *session) error {
			return s.QueryRowContext(ctx, c.selecting("count(*)", group), group.args...).Scan(&total)
		})
		return total, err
	}
	column, later := keyColumn(rest[0]), rest[1:]
	if total, err = c.count(ctx, group.and(column+" IS NULL"), later, true); err != nil {
		return 0, err
	}
	wanted := nullIn(later)
	if hasNull {
		wanted = "1"
	} else if wanted == "" {
		return total, nil
	}
	for remaining := group.and(column + " IS NOT NULL"); ; {
		inRange, end, err := c.countRange(ctx, remaining, column, wanted)
		total += inRange
		if err != nil || end == nil {
			return total, err
		}
		// Any number of rows may have the value at which the range ends, so the later columns divide those.
		atEnd, err := c.count(ctx, group.and(column+" = ?", end), later, hasNull)
		if err != nil {
			return 0, err
		}
		total += atEnd
		remaining = group.and(column+" > ?", end)
	}
}

// countRange counts the wanted rows among the first that remain, in the order of a column. It gives the value before which it has
// stopped, or nil if it has counted them all.
func (c *nullCounter) countRange(ctx context.Context, remaining rowFilter, column, wanted string) (count int64, end any, err error) {
	err = c.read(ctx, func(ctx context.Context, s *session) error {
		began := time.Now()
		// The unary plus keeps the driver from converting a date.
		next := c.selecting("+"+column, remaining) + fmt.Sprintf(" ORDER BY %s LIMIT 1 OFFSET %d", column, c.rangeRows-1)
		if err := s.QueryRowContext(ctx, "SELECT ("+next+")", remaining.args...).Scan(&end); err != nil {
			return err
		}
		rows := remaining.and(wanted)
		if end != nil {
			rows = rows.and(column+" < ?", end)
		}
		err := s.QueryRowContext(ctx, c.selecting("count(*)", rows), rows.args...).Scan(&count)
		if err == nil && end != nil && time.Since(began) < longestDelay/8 {
			c.rangeRows = min(2*c.rangeRows, mostRangeRows)
		}
		return err
	})
	return count, end, err
}

// mostRangeRows bounds a range, and rangeDivisor shrinks it after an interruption.
const (
	mostRangeRows = 1 << 16
	rangeDivisor  = 16
)

// read runs one short read. It gives up only if that is interrupted again and again although its range cannot shrink.
func (c *nullCounter) read(ctx context.Context, fn func(context.Context, *session) error) error {
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	once := func(s *session) error {
		err := fn(ctx, s)
		if _, refused := refusal(err); refused {
			return errExpressionFailed
		}
		return err
	}
	for c.rangeRows > 1 {
		if err := c.database.read(ctx, once); !errors.Is(err, errInterrupted) {
			return err
		}
		c.rangeRows = max(c.rangeRows/rangeDivisor, 1)
	}
	return c.database.readRetrying(ctx, once)
}

func (c *nullCounter) selecting(what string, rows rowFilter) string {
	return "SELECT " + what + " FROM (\n" + c.root.SQL + "\n) AS q WHERE " + strings.Join(rows.conditions, " AND ")
}

func keyColumn(column model.Column) string { return "q." + query.SQLite.Quote(column.Name) }

// nullIn returns the condition that one of the columns is NULL. It is empty if none of them can be.
func nullIn(columns []model.Column) string {
	var conditions []string
	for _, column := range columns {
		if column.Nullable {
			conditions = append(conditions, keyColumn(column)+" IS NULL")
		}
	}
	if conditions == nil {
		return ""
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}
