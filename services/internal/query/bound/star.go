package bound

import (
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Star is a * of a select list, with the outputs that it stands for.
type Star struct {
	Item    *syntax.Item
	Outputs []*Output
}

// LacksName reports whether the output is a star's column that cannot be named, because it has no name or shares it with another.
func (o *Output) LacksName() bool {
	return o.SQL != "" && o.Column.Source != nil && !o.Column.hasName()
}

func (c Column) hasName() bool {
	s := c.Source
	if s.Table != nil {
		return true
	}
	return !s.Unnamed[c.Index] && len(s.Folded[s.Dialect.Fold(c.Name())]) == 1
}
