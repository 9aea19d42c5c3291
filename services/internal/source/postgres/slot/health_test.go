package slot

import (
	"slices"
	"testing"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
)

func TestHealthWarnsAsWALPilesUp(t *testing.T) {
	for _, test := range []struct {
		slot Slot
		want []model.Code
	}{
		{Slot{retained: 1 << 20, headroom: new(int64(1 << 30))}, nil},
		{Slot{retained: 1 << 30}, []model.Code{model.WALRetained}},
		{Slot{retained: 900 << 20, headroom: new(int64(100 << 20))}, []model.Code{model.RetentionRunningOut}},
	} {
		got := lists.Map(test.slot.Health().Warnings, func(issue model.Issue) model.Code { return issue.Code })
		if !slices.Equal(got, test.want) {
			t.Errorf("%d bytes: got %v, want %v", test.slot.retained, got, test.want)
		}
	}
}
