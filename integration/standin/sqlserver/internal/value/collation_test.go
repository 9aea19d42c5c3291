package value

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// Indexes use Compare and hash tables use keys, so the two must agree.
func TestCompareAgreesWithKeys(t *testing.T) {
	seed := uint64(time.Now().UnixNano())
	t.Log("seed", seed)
	r := rand.New(rand.NewPCG(seed, 0))
	alphabet := []rune("aAbs1_ -'\téÉß\u0301日😀")
	word := func() string {
		runes := make([]rune, r.IntN(4))
		for i := range runes {
			runes[i] = alphabet[r.IntN(len(alphabet))]
		}
		return string(runes)
	}
	for _, name := range []string{"SQL_Latin1_General_CP1_CI_AS", "Latin1_General_CS_AS", "Latin1_General_100_CI_AI", "Latin1_General_BIN2"} {
		c := CollationNamed(name)
		for range 20000 {
			prefix, wide := word(), r.IntN(2) == 0
			a, b := prefix+word(), prefix+word()
			if got, want := c.Compare(a, b, wide), strings.Compare(c.key(a, wide), c.key(b, wide)); got != want {
				t.Fatalf("%s, wide %v: Compare(%q, %q) = %d, but their keys give %d", name, wide, a, b, got, want)
			}
		}
	}
}
