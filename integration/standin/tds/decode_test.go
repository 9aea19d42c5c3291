package tds

import (
	"encoding/hex"
	"strings"
	"testing"
	"time"
)

// encodedParams holds a TYPE_INFO and value of the forms that go-mssqldb never sends.
var encodedParams = map[string]any{
	"1F":                                   nil,
	"38 FEFFFFFF":                          int64(-2),
	"26 01 01 FF":                          int64(255),
	"6D 04 04 0000C03F":                    1.5,
	"6C 11 0A 02 05 00 39300000":           "-123.45",
	"6E 04 04 98 3A0000":                   "1.5000",
	"6F 04 04 0100 3D00":                   time.Date(1900, 1, 2, 1, 1, 0, 0, time.UTC),
	"63 10000000 0904D00034 02000000 E900": "é",
	"23 10000000 0904D00034 FFFFFFFF":      nil,
	"F1 00 0200000000000000 01000000 E9 01000000 00 00000000": "é",
}

func unhex(t *testing.T, text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestReadTyped(t *testing.T) {
	for text, want := range encodedParams {
		b := unhex(t, text)
		in := &cursor{rest: b}
		if _, got := readTyped(in); got != want || in.err != nil || len(in.rest) > 0 {
			t.Errorf("%s: got %v, %v with %d bytes left; want %v", text, got, in.err, len(in.rest), want)
		}
		for cut := range b {
			in := &cursor{rest: b[:cut]}
			if _, got := readTyped(in); in.err == nil {
				t.Errorf("%s cut to %d bytes: got %v, want an error", text, cut, got)
			}
		}
	}
}

func TestReadTypedRefusesInvalidValues(t *testing.T) {
	for fault, text := range map[string]string{
		"integer of three bytes":  "26 03 03 000000",
		"value of the wrong size": "26 04 02 0000",
		"precision of 39":         "6A 11 27 00 05 01 00000000",
		"too many digits":         "6A 05 01 00 05 01 0A000000",
		"time of scale 8":         "29 08 05 0000000000",
		"24 o'clock":              "29 00 03 805101",
		"half a character":        "E7 0400 0904D00034 0100 41",
		"longer than declared":    "A5 0100 0200 0000",
		"chunks fall short":       "A5 FFFF 0200000000000000 01000000 00 00000000",
	} {
		in := &cursor{rest: unhex(t, text)}
		if _, got := readTyped(in); in.err == nil {
			t.Errorf("%s: got %v, want an error", fault, got)
		}
	}
}
