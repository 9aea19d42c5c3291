package value

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Lengths of time in ticks of 100 ns.
const (
	Second = 10_000_000
	Minute = 60 * Second
	Day    = 24 * 60 * Minute

	unixEpoch = 719162 * Day
	epoch1900 = 693595 * Day
	epoch1753 = 639905 * Day
	endOfTime = 3652059 * Day
)

// FromTime returns an instant with its offset, as a datetimeoffset(7).
func FromTime(t time.Time) Value {
	_, offset := t.Zone()
	return Value{N: t.Unix()*Second + int64(t.Nanosecond()/100) + unixEpoch, Offset: int16(offset / 60), Valid: true}
}

// Time returns a date or time; only a datetimeoffset lies outside UTC.
func (v Value) Time() time.Time {
	t := time.Unix(v.N/Second-unixEpoch/Second, v.N%Second*100).UTC()
	if v.Offset != 0 {
		t = t.In(time.FixedZone("", int(v.Offset)*60))
	}
	return t
}

// FitTemporal rounds ticks to the precision of a type and checks its range.
func FitTemporal(v Value, t Type) Value {
	if t.Kind != DateTimeOffset {
		v.N, v.Offset = v.N+int64(v.Offset)*Minute, 0
	}
	low, high := int64(0), int64(endOfTime)
	switch t.Kind {
	case Date:
		v.N -= v.N % Day
	case DateTime, SmallDateTime:
		thirds := (v.N%Second*300 + Second/2) / Second
		v.N += (thirds*Second+150)/300 - v.N%Second
		low = epoch1753
		if t.Kind == SmallDateTime {
			v.N = (v.N + Minute/2) / Minute * Minute
			low, high = epoch1900, epoch1900+65536*Day
		}
	default:
		unit := powers[7-t.Scale].Int64()
		rounded := (v.N + unit/2) / unit * unit
		if rounded == endOfTime && v.N < endOfTime {
			rounded -= unit
		}
		if v.N = rounded; t.Kind == Time {
			v.N = (v.N%Day + Day) % Day
		}
	}
	if v.N < low || v.N >= high {
		panic(Errorf(242, "The conversion to a %s data type resulted in an out-of-range value.", t.Kind))
	}
	return v
}

var temporalText = regexp.MustCompile(`^(?:(\d{4})(\d\d)(\d\d)|(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d\d?)[-/.](\d\d?)[-/.](\d{4}))?` +
	`(?:(?:^|T| +)(\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d{1,9}))?)? *((?i)[AP]M)?)? *(Z|([+-])(\d\d?):(\d\d))?$`)

func parseTemporal(s string, to Type, style int) Value {
	failed := func() *Error {
		return Errorf(241, "Conversion failed when converting date and/or time from character string.")
	}
	m := temporalText.FindStringSubmatch(strings.Trim(s, " "))
	if m == nil || to.Kind.isOldDateTime() && (len(m[13]) > 3 || m[16] != "") {
		panic(failed())
	}
	n := func(text string) int { i, _ := strconv.Atoi(text); return i }
	year, month, day := n(m[1]+m[4]+m[9]), n(m[2]+m[5]+m[7]), n(m[3]+m[6]+m[8])
	if m[1]+m[4]+m[9] == "" {
		year, month, day = 1900, 1, 1
	}
	if m[9] != "" && style >= 103 && style <= 105 {
		month, day = day, month
	}
	hour := n(m[10])
	if m[14] != "" {
		hour = hour%12 + 12*btoi(strings.EqualFold(m[14], "PM"))
	}
	offset := n(m[16]+m[17])*60 + n(m[16]+m[18])
	t := time.Date(year, time.Month(month), day, hour, n(m[11]), n(m[12]), 0, time.FixedZone("", offset*60))
	if year < 1 || int(t.Month()) != month || t.Day() != day || n(m[11]) > 59 || n(m[12]) > 59 || max(offset, -offset) > 14*60 {
		if to.Kind.isOldDateTime() {
			panic(Errorf(242, "The conversion of a varchar data type to a %s data type resulted in an out-of-range value.", to.Kind))
		}
		panic(failed())
	}
	v := FromTime(t)
	v.N += int64(n((m[13] + "000000000")[:9])+50) / 100
	return FitTemporal(v, to)
}

// A layout's F stands for the type's fractional seconds.
var styleLayouts = map[int]string{
	0: "Jan _2 2006 _h:04PM", 100: "Jan _2 2006 _h:04PM", 1: "01/02/06", 101: "01/02/2006", 2: "06.01.02", 102: "2006.01.02",
	3: "02/01/06", 103: "02/01/2006", 4: "02.01.06", 104: "02.01.2006", 105: "02-01-2006", 106: "02 Jan 2006",
	107: "Jan 02, 2006", 8: "15:04:05", 24: "15:04:05", 108: "15:04:05", 110: "01-02-2006", 111: "2006/01/02",
	12: "060102", 112: "20060102", 23: "2006-01-02", 20: "2006-01-02 15:04:05", 120: "2006-01-02 15:04:05",
	21: "2006-01-02 15:04:05F", 25: "2006-01-02 15:04:05F", 121: "2006-01-02 15:04:05F",
	126: "2006-01-02T15:04:05F", 127: "2006-01-02T15:04:05F",
}

func formatTemporal(v Value, from Type, style int) string {
	if style == NoStyle {
		style = 121 * btoi(!from.Kind.isOldDateTime())
	}
	layout, ok := styleLayouts[style]
	if !ok {
		panic(Unsupported("CONVERT style %d for %s", style, from.Kind))
	}
	t, scale, iso := v.Time(), from.Scale, style == 126 || style == 127
	if from.Kind.isOldDateTime() {
		t, scale = t.Round(time.Millisecond), 3
	}
	fraction := ""
	if scale > 0 && (!iso || t.Nanosecond() != 0) {
		fraction = "." + strings.Repeat("0", scale)
	}
	clock := strings.Index(layout, "15:")
	switch {
	case from.Kind == Date && clock > 0:
		layout = layout[:clock-1]
	case from.Kind == Date:
		layout = strings.TrimSuffix(layout, " _h:04PM")
	case from.Kind == Time && clock > 0:
		layout = layout[clock:]
	case from.Kind == DateTimeOffset && style == 127:
		t, layout = t.UTC(), layout+"Z"
	case from.Kind == DateTimeOffset && clock >= 0:
		layout += " -07:00"[btoi(iso):]
	}
	text := t.Format(strings.Replace(layout, "F", fraction, 1))
	return strings.Replace(text, "_h", fmt.Sprintf("%2d", (t.Hour()+11)%12+1), 1)
}
