package value

import (
	"encoding/binary"
	"math"
	"slices"
)

// Serialization properties (MS-SSCLRT 2.1.1).
const (
	hasZ = 1 << iota
	hasM
	isValid
	isSinglePoint
	isSingleSegment
	exceedsHemisphere
)

// Figure attributes. The first three are version 1's, and version 2 calls every ring a stroke.
const (
	interiorRing = iota
	stroke
	exteriorRing
	arcs     = 2
	compound = 3
)

// Segment types. The first of a part has its type plus firstSegment.
const (
	lineSegment = iota
	arcSegment
	firstSegment
)

var le = binary.LittleEndian

// A serializer lays out an instance's tables.
type serializer struct {
	curved                  bool
	points                  []position
	figures, shapes         []byte
	figureCount, shapeCount int
	segments                []byte
}

func (s shape) needsVersion2() bool {
	return s.kind >= circularString || slices.ContainsFunc(s.parts, shape.needsVersion2)
}

func (s shape) isEmpty() bool {
	return s.points == nil && !slices.ContainsFunc(s.parts, func(part shape) bool { return !part.isEmpty() })
}

func (w *serializer) shape(s shape, parent int) {
	index, firstFigure := w.shapeCount, w.figureCount
	if w.shapeCount++; s.isEmpty() {
		firstFigure = -1
	}
	w.shapes = append(le.AppendUint32(le.AppendUint32(w.shapes, uint32(parent)), uint32(firstFigure)), byte(s.kind))
	switch s.kind {
	case multiPoint, multiLineString, multiPolygon, collection:
		for _, part := range s.parts {
			w.shape(part, index)
		}
	case polygon, curvePolygon:
		for i, ring := range s.parts {
			w.figure(ring, [...]byte{exteriorRing, interiorRing}[min(i, 1)])
		}
	default:
		if !s.isEmpty() {
			w.figure(s, stroke)
		}
	}
}

func (w *serializer) figure(s shape, attribute byte) {
	switch {
	case s.kind == circularString:
		attribute = arcs
	case s.kind == compoundCurve:
		attribute = compound
	case w.curved:
		attribute = stroke
	}
	w.figures, w.figureCount = le.AppendUint32(append(w.figures, attribute), uint32(len(w.points))), w.figureCount+1
	w.points = append(w.points, s.path()...)
	for _, part := range s.parts {
		segment, count := byte(lineSegment), len(part.points)-1
		if part.kind == circularString {
			segment, count = arcSegment, count/2
		}
		w.segments = append(append(w.segments, segment+firstSegment), slices.Repeat([]byte{segment}, count-1)...)
	}
}

// spatialBytes is an instance's stored form (MS-SSCLRT 2.1).
func spatialBytes(k Kind, v Value) string {
	s := readShape(k, v.S)
	w := serializer{curved: s.needsVersion2()}
	w.shape(s, -1)
	has := func(dimension int) bool {
		return slices.ContainsFunc(w.points, func(p position) bool { return !math.IsNaN(p[dimension]) })
	}
	properties := isValid | hasZ*btoi(has(2)) | hasM*btoi(has(3)) | exceedsHemisphere*btoi(s.kind == fullGlobe) |
		isSinglePoint*btoi(s.kind == point && len(w.points) == 1) | isSingleSegment*btoi(s.kind == lineString && len(w.points) == 2)
	b := append(le.AppendUint32(nil, uint32(v.N)), byte(1+btoi(w.curved)), byte(properties))
	table := func(count int, entries []byte) {
		if properties&(isSinglePoint|isSingleSegment) == 0 {
			b = append(le.AppendUint32(b, uint32(count)), entries...)
		}
	}
	number := func(f float64) {
		const null = 0xFFF8 << 48
		if math.IsNaN(f) {
			b = le.AppendUint64(b, null)
		} else {
			b = le.AppendUint64(b, math.Float64bits(f))
		}
	}
	table(len(w.points), nil)
	// A geography has the latitude first.
	first := btoi(k == Geography)
	for _, p := range w.points {
		number(p[first])
		number(p[1-first])
	}
	for dimension := 2; dimension < 4; dimension++ {
		for _, p := range w.points[:len(w.points)*btoi(has(dimension))] {
			number(p[dimension])
		}
	}
	table(w.figureCount, w.figures)
	table(w.shapeCount, w.shapes)
	if w.segments != nil {
		table(len(w.segments), w.segments)
	}
	return string(b)
}
