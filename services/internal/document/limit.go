package document

import "github.com/rootstream/rootstream/services/internal/model"

// RowsPerKey is how many rows of each key are usually enough for a level with a limit. It is 0 if the level needs all its rows.
// Where items have a key it is one more than the limit, since only the next row shows whether the last item's key is unique.
func (s *Shape) RowsPerKey() int {
	if s.limit == 0 || s.Level.Cardinality == model.One || s.keepsRepeats() {
		return s.limit
	}
	return s.limit + 1
}

// ForgetCutShort is called after a read that gave at most rowsPerKey rows of each of some keys. Exact duplicates may have used
// them up before the limit was reached. It empties the groups of such keys, and returns their indexes, to be read again.
func (r *Rows) ForgetCutShort(indexes []int, rowsPerKey int) (again []int) {
	for _, index := range indexes {
		if g := &r.groups[index]; !g.full && g.problem == "" && int(g.size+g.duplicates) >= rowsPerKey {
			*g = group{}
			again = append(again, index)
		}
	}
	return again
}
