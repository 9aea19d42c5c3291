package natskv_test

import (
	"regexp"
	"testing"

	"pgregory.net/rapid"

	"github.com/rootstream/rootstream/services/internal/target/natskv"
)

func TestKey(t *testing.T) {
	for id, want := range map[string]string{
		"ORDER::5001": "ORDER=3A=3A5001", "a-b_c/d.e": "a-b_c/d.e", "": "=", "=": "=3D", "é *": "=C3=A9=20=2A",
		".": "=2E", ".a.": "=2Ea=2E", "a..b": "a.=2Eb", "a...b": "a.=2E=2Eb",
	} {
		if got := natskv.Key(id); got != want {
			t.Errorf("Key(%q) = %q, want %q", id, got, want)
		}
	}
	for _, key := range []string{"", "a=", "=3", "=3a", "=41", "==", "=zz", "a=2Eb", "a:b"} {
		if id, ok := natskv.ID(key); ok {
			t.Errorf("ID(%q) = %q, though that id has another key", key, id)
		}
	}
}

func TestEveryIDHasAValidKeyOfItsOwn(t *testing.T) {
	valid := regexp.MustCompile(`^[-/_=A-Za-z0-9]+(\.[-/_=A-Za-z0-9]+)*$`)
	rapid.Check(t, func(t *rapid.T) {
		id := string(rapid.SliceOf(rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte("..=2E")))).Draw(t, "id"))
		key := natskv.Key(id)
		if back, ok := natskv.ID(key); !valid.MatchString(key) || !ok || back != id {
			t.Fatalf("%q has the key %q, which reads back as %q, %v", id, key, back, ok)
		}
	})
}
