package pipelinefile

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// A Size is a number of bytes as people write it: 1GiB, 500MB, 64 KiB or 1048576. The empty Size is one that was left out.
type Size string

// The range of a Size, and the words for one that is outside it or unreadable.
const (
	minSize   = 64 << 10
	maxSize   = 1 << 50
	SizeRange = "a size from 64KiB to 1PiB"
	SizeHint  = "Write a number of bytes, or a number and its unit, such as 500MB or 1GiB. Leave it out for the default."
)

// sizeForm allows a comma only between thousands, since 1,5GB would otherwise be read as 15GB.
var sizeForm = regexp.MustCompile(`(?i)^(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)? *([kmgtp]i?)?b?$`)

// Bytes reads the size. It reports false if the text is no size, or is out of range.
func (s Size) Bytes() (int64, bool) {
	text := strings.ReplaceAll(strings.TrimSpace(string(s)), "_", "")
	bytes, err := humanize.ParseBytes(text)
	if err != nil || !sizeForm.MatchString(text) || bytes < minSize || bytes > maxSize {
		return 0, false
	}
	return int64(bytes), true
}

// SizeOf writes a number of bytes exactly, in the largest unit that divides it. Zero gives the empty Size.
func SizeOf(bytes int64) Size {
	if bytes == 0 {
		return ""
	}
	units := []struct {
		name  string
		bytes int64
	}{
		{"PiB", 1 << 50}, {"PB", 1e15}, {"TiB", 1 << 40}, {"TB", 1e12}, {"GiB", 1 << 30},
		{"GB", 1e9}, {"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}, {"KB", 1e3},
	}
	for _, unit := range units {
		if bytes%unit.bytes == 0 {
			return Size(strconv.FormatInt(bytes/unit.bytes, 10) + unit.name)
		}
	}
	return Size(strconv.FormatInt(bytes, 10))
}

// UnmarshalJSON takes a number as well as a string.
func (s *Size) UnmarshalJSON(data []byte) error {
	var number float64
	if string(data) != "null" && json.Unmarshal(data, &number) == nil {
		*s = Size(strconv.FormatFloat(number, 'f', -1, 64))
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}
