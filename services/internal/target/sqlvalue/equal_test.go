package sqlvalue

import (
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/document"
)

func TestJSONIsComparedAtAnyDepth(t *testing.T) {
	for _, depth := range []int{1, 9_999, 10_001, 50_000} {
		nested := func(inner string) []byte {
			return []byte(strings.Repeat(`{"a": [`, depth/2) + inner + strings.Repeat("]}", depth/2))
		}
		want := nested(`{"x":[1,2],"y":"é z"}`)
		for inner, same := range map[string]bool{
			`{"y": "\u00e9 z", "x": [1.0, 2]}`: true,
			`{"x":0,"y":"é z","x":[1,2]}`:      true,
			`{"x":[2,1],"y":"é z"}`:            false,
			`{"x":[1,"2"],"y":"é z"}`:          false,
			`{"x":[[1],2],"y":"é z"}`:          false,
			`{"x":[1,2],"z":"é z"}`:            false,
			`{"x":[1,2],"y":"éz"}`:             false,
			`{"x":[1,2],"y":"é z"`:             false,
		} {
			if got := SameJSON(appendJSON(nil, string(nested(inner))), want); got != same {
				t.Errorf("at depth %d, %s is the same: %t", depth, inner, got)
			}
		}
	}
}

func TestAnArrayOfDeepJSONKeepsItsItems(t *testing.T) {
	deep := strings.Repeat(`{"a":`, 10_001) + "1" + strings.Repeat("}", 10_001)
	first := document.AppendExactJSON(nil, []byte("[1, 2]"), []byte("[1,2]"), false)
	verbatim := []byte("[ " + string(first) + " , " + deep + "]")
	if got := plainItems(verbatim, Type{}, false); !slices.Equal(got, []byte("[[1,2],"+deep+"]")) {
		t.Errorf("got %.40s", got)
	}
}
