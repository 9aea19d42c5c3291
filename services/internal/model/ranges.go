package model

import (
	"math"
	"time"
)

// A Range is the least and the greatest value that a setting may be given.
type Range struct{ Least, Most int }

// A NumericOption is one of an entity's Options that is a number.
type NumericOption struct {
	Name string
	Range
	Value func(Options) int
	// Structural is set if an entity cannot run with a value above Most. The other limits are checked only when an entity is saved.
	Structural bool
}

// NumericOptions lists every numeric option. Every check of an option's range reads this list.
var NumericOptions = []NumericOption{
	{Name: "queryTimeoutSeconds", Range: Range{1, 86_400}, Value: func(o Options) int { return o.QueryTimeoutSeconds }},
	{Name: "maxDeletesPerWindow", Range: Range{0, math.MaxInt32}, Value: Options.DeleteLimit},
	{Name: "maxItemsPerLevel", Range: Range{1, math.MaxInt32}, Value: func(o Options) int { return o.MaxItemsPerLevel }},
	{Name: "maxDocumentBytes", Range: Range{0, math.MaxInt32}, Value: func(o Options) int { return o.MaxDocumentBytes }},
	{Name: "reconcileEveryMinutes", Range: Range{0, 366 * 24 * 60}, Value: func(o Options) int { return o.ReconcileEveryMinutes }},
	{Name: "maxDepth", Range: Range{1, MaxDepth}, Value: func(o Options) int { return o.MaxDepth }, Structural: true},
	{Name: "lanes", Range: Range{1, MaxLanes}, Value: func(o Options) int { return o.Lanes }, Structural: true},
}

// Ranges maps the name of each source limit, each numeric option and a level's limit to its range. Pipeline files and API requests
// are checked against the same ranges, so whatever is saved can be exported and applied again.
var Ranges = withOptions(map[string]Range{
	"maxConnections":         {1, 1_000},
	"maxConcurrentSnapshots": {1, 1_000},
	"snapshotRowsPerSecond":  {0, 1_000_000_000},
	"fetchSize":              {1, 1_000_000},
	"maxBatchSize":           {1, 100_000},
	"limit":                  {1, 1_000_000_000},
})

func withOptions(ranges map[string]Range) map[string]Range {
	for _, option := range NumericOptions {
		ranges[option.Name] = option.Range
	}
	return ranges
}

// The range of a source's PollInterval.
const (
	MinPollInterval = time.Millisecond
	MaxPollInterval = time.Hour
)

// Unless returns the zero value in place of a value that equals the default, so that a default is always stored in one
// way.
func Unless[T comparable](value, usual T) (zero T) {
	if value == usual {
		return zero
	}
	return value
}
