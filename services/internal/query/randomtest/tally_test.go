package randomtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// A tally counts what a run has proved.
type tally struct {
	// models ran to the end, and strict of them also under the strict rules. abandoned are those that the database gave up on.
	models, strict, abandoned int
	// changed documents were reached. Of those, removed were gone, and refreshed were reached only by refreshing all.
	changed, removed, refreshed int
	rows, keyedRows             int
	// drawn counts the generated levels that have each feature, and followed those that got the verdict CDC.
	drawn, followed map[string]int
}

const anyLevel = "any level"

func newTally() *tally { return &tally{drawn: map[string]int{}, followed: map[string]int{}} }

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (c *tally) noteVerdict(features map[string]bool, followed bool) {
	for _, feature := range append(slices.Collect(maps.Keys(features)), anyLevel) {
		c.drawn[feature]++
		c.followed[feature] += count(followed)
	}
}

// judge fails a run that proves little, or in which the product refuses far more than it used to.
func (c *tally) judge(t *testing.T) {
	t.Logf("%d models, %d of them also under the strict rules; %d more were abandoned", c.models, c.strict, c.abandoned)
	t.Logf("%d documents changed, %d of them disappeared, and %d were reached only by refreshing all", c.changed, c.removed, c.refreshed)
	t.Logf("%d rows compared, %d of them from statements with the keys pushed in", c.rows, c.keyedRows)
	const sample, leastOfAll, leastOfEach = 40, 45, 15
	var shares []string
	for _, feature := range slices.Sorted(maps.Keys(c.drawn)) {
		share := 100 * c.followed[feature] / c.drawn[feature]
		shares = append(shares, fmt.Sprintf("%s: %d%% of %d", feature, share, c.drawn[feature]))
		tooFew := share < leastOfEach && feature != "uncorrelated row limit" || share < leastOfAll && feature == anyLevel
		if tooFew && c.drawn[feature] >= sample {
			t.Errorf("%s: only %d%% are followed", feature, share)
		}
	}
	t.Logf("levels with the verdict CDC:\n%s", strings.Join(shares, "\n"))
	if c.models+c.abandoned < sample {
		return
	}
	if c.removed == 0 || c.removed == c.changed || c.keyedRows == 0 || c.refreshed > c.changed/10 || c.abandoned > c.models/10 {
		t.Error("the models prove too little")
	}
}
