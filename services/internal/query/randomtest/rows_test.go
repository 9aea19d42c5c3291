package randomtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// checkRows demands that the planned statements give the rows of the plain ones, for some of each level's keys.
func (r *trial) checkRows(s state) error {
	return r.source.Read(r.t.Context(), source.ReadOptions{}, func(tx source.Tx) error {
		return r.checkLevel(tx, s, r.levels[0], r.plan.Root)
	})
}

func (r *trial) checkLevel(tx source.Tx, s state, l *level, planned query.Level) error {
	links := slices.Sorted(maps.Keys(s[l]))
	r.choices.Shuffle(len(links), func(i, j int) { links[i], links[j] = links[j], links[i] })
	links = links[:min(len(links), pick(r.choices, 1, 1, 2, 3))]
	keys := lists.Map(links, func(link string) model.Key {
		return model.Key("[" + ownSpelling.Replace(strings.Join(valuesOf(link), ",")) + "]")
	})
	compared := l.columns()
	if l.ordered {
		compared = append(slices.Clip(labels), planned.OrderBy[0].Column)
	}
	got := make([][]string, len(keys))
	// An item is told from the others by its key, so two different rows must not share one that the product has chosen.
	byKey := map[string]string{}
	err := tx.Rows(r.t.Context(), r.withStoppedClock(planned), keys, func(i int, values [][]byte) error {
		valueOf := func(label string) string {
			return string(values[slices.IndexFunc(planned.Columns, func(c model.Column) bool { return c.Name == label })])
		}
		row, key := l.normalize(lists.Map(compared, valueOf)), fmt.Sprint(i, lists.Map(planned.Key, valueOf))
		if other := byKey[key]; other != "" && other != row && l.key == nil && planned.Key != nil {
			return fmt.Errorf("the rows %s and %s share the key %v", row, other, planned.Key)
		}
		got[i], byKey[key] = append(got[i], row), row
		return nil
	})
	if err != nil && strings.Contains(err.Error(), indeterminateCollation) {
		return errAbandoned // The oracle's plan has not come to the comparison.
	}
	if err != nil {
		return fmt.Errorf("%s cannot be read: %w\n%s\n%v", l.name, err, planned.SQL, planned.Keyed)
	}
	for i, link := range links {
		want := lists.Map(s[l][link], func(row oracleRow) string { return row.text })
		slices.Sort(want)
		slices.Sort(got[i])
		if !slices.Equal(want, got[i]) {
			return fmt.Errorf("%s has other rows for %s of %v\nwant %v\ngot  %v\n%s\n%v",
				l.name, link, keys, want, got[i], planned.SQL, planned.Keyed)
		}
		r.tally.rows += len(want)
		r.tally.keyedRows += len(want) * count(planned.Keyed != nil)
	}
	for i, child := range l.children {
		if err := r.checkLevel(tx, s, child, planned.Children[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *trial) withStoppedClock(planned query.Level) *query.Level {
	planned.SQL = r.stopClock(planned.SQL)
	if planned.Keyed != nil {
		planned.Keyed = &query.Keyed{SQL: lists.Map(planned.Keyed.SQL, r.stopClock)}
	}
	return &planned
}
