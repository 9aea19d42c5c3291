package tsql

import "github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"

// CreatePartitioning is CREATE PARTITION FUNCTION or, if it names a Function, CREATE PARTITION SCHEME.
type CreatePartitioning struct {
	Name, Function string
	Type           value.Type
	// Right puts a boundary value into the partition to its right.
	Right      bool
	Boundaries []*Expr
}

func (p *parser) partitioning() *CreatePartitioning {
	kind := p.expectAny("FUNCTION", "SCHEME")
	s := &CreatePartitioning{Name: p.identifier()}
	if kind == "SCHEME" {
		p.expect("AS", "PARTITION")
		if s.Function = p.identifier(); !p.accept("ALL", "TO") || enclosed(p, p.identifier) != "PRIMARY" {
			panic(value.Unsupported("filegroups"))
		}
		return s
	}
	s.Type = enclosed(p, func() value.Type { return p.dataType(1) })
	p.expect("AS", "RANGE")
	s.Right = p.acceptAny("LEFT", "RIGHT") == "RIGHT"
	p.expect("FOR", "VALUES")
	s.Boundaries = enclosedList(p, p.scalar)
	return s
}

// placement reads where a new table is stored.
func (p *parser) placement(s *CreateTable) {
	if !p.accept("ON") {
		return
	}
	if name := p.identifier(); p.at("(") {
		s.Scheme, s.PartitionColumn = name, enclosed(p, p.identifier)
	} else if name != "PRIMARY" {
		panic(value.Unsupported("filegroups"))
	}
}
