package syntax

func (p *parser) namedWindow() *Window {
	name := p.name()
	p.expect("AS")
	window := p.window()
	window.Name = name
	return window
}

var windowWords = words(`PARTITION ROWS RANGE GROUPS`)

func (p *parser) window() *Window {
	start := p.peek().Start
	window := &Window{}
	p.open()
	if p.isName() && !windowWords[p.peek().keyword] {
		window.Base = p.name()
	}
	if at := p.peek().Start; p.accept("PARTITION", "BY") {
		window.PartitionBy = list(p, p.value)
		window.PartitionSpan = p.since(at)
	}
	if p.is("ORDER") {
		window.OrderBy = p.orderBy()
	}
	if p.is("ROWS") || p.is("RANGE") || p.is("GROUPS") {
		window.Frame = p.frame()
	}
	p.close()
	window.Span = p.since(start)
	return window
}

func (p *parser) frame() *Frame {
	unit := p.take()
	frame := &Frame{ByRows: unit.keyword == "ROWS"}
	frame.Whole = p.is("BETWEEN", "UNBOUNDED", "PRECEDING", "AND", "UNBOUNDED", "FOLLOWING", ")")
	if p.accept("BETWEEN") {
		p.frameBound(frame)
		p.expect("AND")
	}
	p.frameBound(frame)
	if p.d != TSQL && p.accept("EXCLUDE") && !p.accept("CURRENT", "ROW") && !p.accept("NO", "OTHERS") {
		p.expectOne("GROUP", "TIES")
		frame.ExcludesPeers = true
	}
	frame.Span = p.since(unit.Start)
	return frame
}

func (p *parser) frameBound(frame *Frame) {
	if p.accept("CURRENT", "ROW") {
		return
	}
	if !p.accept("UNBOUNDED") {
		frame.Offsets = append(frame.Offsets, p.operand())
	}
	p.expectOne("PRECEDING", "FOLLOWING")
}
