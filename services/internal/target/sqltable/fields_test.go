package sqltable

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target/sqlvalue"
)

func TestABodyIsSplitAtAnyDepth(t *testing.T) {
	l := &Layout{Bindings: []sqlvalue.Binding{{Field: "k"}, {Field: "v"}, {Field: "w"}}, order: []int{0, 1, 2}}
	for _, depth := range []int{9_999, 10_000, 10_001, 50_000} {
		for _, brackets := range [][2]string{{"[", "]"}, {`{"}":`, "}"}} {
			nested := func(inner string) string {
				return strings.Repeat(brackets[0], depth-1) + inner + strings.Repeat(brackets[1], depth-1)
			}
			deep := nested("[1e400,\"]\\\"\xff\"]")
			for body, want := range map[string][]model.Value{
				`{"k":1,"v":` + deep + `,"w":"x"}`:                         {"1", model.Value(deep), `"x"`},
				`{ "w" : ` + deep + ` , "\u006b" : 1 , "v":` + deep + `} `: {"1", model.Value(deep), model.Value(deep)},
			} {
				got := make([]model.Value, 3)
				if err := l.split([]byte(body), got); err != nil || !slices.Equal(got, want) {
					t.Errorf("at depth %d, %.20s is split as %.20q, %v", depth, body, got, err)
				}
			}
			for _, rest := range []string{nested("[1,]") + "}", nested("[1}") + "}", deep, deep + "}1", deep + ",}", deep + `,"x":1}`} {
				if l.split([]byte(`{"v":`+rest), make([]model.Value, 3)) == nil {
					t.Errorf("at depth %d, a wrong body that ends in %s is accepted", depth, rest[len(rest)-10:])
				}
			}
		}
	}
}

// FuzzSplit wants a body to be split as encoding/json would split it, and refused otherwise.
func FuzzSplit(f *testing.F) {
	l := &Layout{Bindings: []sqlvalue.Binding{{Field: "k"}, {Field: "v"}}, order: []int{1, 0}}
	for _, value := range []string{`null`, `-1.5e3`, `"a\\"`, `"\",\"k\":2}"`, `[[1,"]"],{"k":{}}]`, `{"a":"}","a":[]}`, "\"\xff\""} {
		f.Add(`{"v":` + value + `,"k":1}`)
	}
	for _, body := range []string{
		`{"k":1,"v":2}`, `{"v": 2,"k":1}`, `{"v":2 ,"k":1}`, `{"v":2,"k":1,"x":3}`, `{"v":2}`, `{"v":"\`,
		`{"\u0076":2}`, `{"v":1,"v":2}`, `{"v":1,}`, `{"v":1}1`, `{}`, `[]`, ``,
	} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		var members map[string]json.RawMessage
		isObject := json.Unmarshal([]byte(body), &members) == nil && members != nil
		want := []model.Value{model.Value(members["k"]), model.Value(members["v"])}
		delete(members, "k")
		delete(members, "v")
		fits := isObject && len(members) == 0

		got := make([]model.Value, 2)
		err := l.split([]byte(body), got)
		if fits != (err == nil) || fits && !slices.Equal(got, want) {
			t.Fatalf("%s is split as %q, %v; want %q, and success: %t", body, got, err, want, fits)
		}
	})
}
