package edit

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
)

// stars notes the columns that each * gains and loses.
func (d *difference) stars(was, now []model.Star) {
	for _, after := range now {
		i := slices.IndexFunc(was, func(before model.Star) bool { return before.Table == after.Table })
		if i < 0 {
			continue
		}
		for _, name := range after.Columns {
			d.outdate(!slices.Contains(was[i].Columns, name), "the * of %s gains the column %s", after.Table, name)
		}
		for _, name := range was[i].Columns {
			d.outdate(!slices.Contains(after.Columns, name), "the * of %s loses the column %s", after.Table, name)
		}
	}
}
