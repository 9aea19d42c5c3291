package query

import "slices"

// deciding gives the nodes and columns of the root level that affect which roots exist. A table that is left-joined only
// for its columns is not among them.
func (l *level) deciding() uses {
	deciding := newUses()
	for _, o := range l.matched {
		deciding.columns[o.column], deciding.nodes[o.column.node] = true, true
	}
	for _, n := range l.top.nodes {
		if !n.optional {
			deciding.nodes[n] = true
		}
	}
	counted := make([]bool, len(l.conditions))
	for grew := true; grew; {
		grew = false
		for i, c := range l.conditions {
			if counted[i] || !slices.ContainsFunc(c.governs, func(n *node) bool { return deciding.nodes[n] }) {
				continue
			}
			counted[i], grew = true, true
			deciding.include(c.uses)
			for named := range c.uses.columns {
				deciding.nodes[named.node] = true
			}
			for _, n := range c.governs {
				deciding.nodes[n] = deciding.nodes[n] || c.decidesAll
			}
		}
	}
	return deciding
}

func (n *node) removes(deciding uses) Changes {
	if !deciding.nodes[n] {
		return Changes{}
	}
	effect := n.effect()
	removes := Changes{Insert: effect != keeps, Delete: effect != drops}
	for _, c := range n.readColumns() {
		if deciding.columns[c] {
			removes.Update = append(removes.Update, c.name())
			removes.AnyUpdate = removes.AnyUpdate || c.stored().Computed
		}
	}
	return removes
}

// effect says whether one more row in the node's table can only add roots (keeps), only remove them (drops), or do either.
func (n *node) effect() effect {
	if n.optional {
		return either
	}
	effect := keeps
	for b := n.block; b != nil; b = b.parent {
		if b.erratic {
			return either
		}
		effect *= b.effect
	}
	return effect
}
