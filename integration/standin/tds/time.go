package tds

import (
	"cmp"
	"math"
	"time"
)

// Days are counted from 0001-01-01.
const (
	day1753 = 639905
	day1900 = 693595
	day1970 = 719162
	lastDay = 3652058 // 9999-12-31
)

const (
	secondsPerDay = 24 * 60 * 60
	minutesPerDay = 24 * 60
	ticksPerDay   = 300 * secondsPerDay // of datetime
	maxOffset     = 14 * 60             // minutes
)

// clockUnits holds the resolution of each scale.
var clockUnits = [maxTimeScale + 1]time.Duration{1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 1e2}

func clockSize(scale uint8) int {
	switch {
	case scale <= 2:
		return 3
	case scale <= 4:
		return 4
	default:
		return 5
	}
}

// split gives the day and the time of day on v's own wall clock.
func split(v time.Time) (day int64, clock time.Duration) {
	_, offset := v.Zone()
	seconds := v.Unix() + int64(offset) + day1970*secondsPerDay
	day, seconds = seconds/secondsPerDay, seconds%secondsPerDay
	if seconds < 0 {
		day, seconds = day-1, seconds+secondsPerDay
	}
	return day, time.Duration(seconds)*time.Second + time.Duration(v.Nanosecond())
}

func join(day int64, clock time.Duration) time.Time {
	return time.Unix((day-day1970)*secondsPerDay, int64(clock)).UTC()
}

func within(n, low, high int64) error {
	if n < low || n > high {
		return errRange
	}
	return nil
}

// appendTime appends a date or time (MS-TDS 2.2.5.5.1.8).
func appendTime(b []byte, t Type, v time.Time) ([]byte, error) {
	switch t.Kind {
	case Date:
		day, _ := split(v)
		return appendUnsigned(b, uint64(day), 3), within(day, 0, lastDay)
	case SmallDateTime:
		day, clock := split(v.Add(time.Minute / 2))
		b = le.AppendUint16(le.AppendUint16(b, uint16(day-day1900)), uint16(clock/time.Minute))
		return b, within(day-day1900, 0, math.MaxUint16)
	case DateTime:
		day, clock := split(v)
		ticks := int64((3*clock + 5*time.Millisecond) / (10 * time.Millisecond))
		day, ticks = day+ticks/ticksPerDay, ticks%ticksPerDay
		return le.AppendUint32(le.AppendUint32(b, uint32(day-day1900)), uint32(ticks)), within(day, day1753, lastDay)
	}

	_, offset := v.Zone()
	if t.Kind == DateTimeOffset {
		if offset%60 != 0 || offset < -60*maxOffset || offset > 60*maxOffset {
			return nil, errRange
		}
		v = v.UTC()
	}
	unit := clockUnits[t.Scale]
	day, clock := split(v.Add(unit / 2))
	b = appendUnsigned(b, uint64(clock/unit), clockSize(t.Scale))
	if t.Kind == Time {
		return b, nil
	}
	b = appendUnsigned(b, uint64(day), 3)
	if t.Kind == DateTimeOffset {
		b = le.AppendUint16(b, uint16(offset/60))
	}
	return b, within(day, 0, lastDay)
}

// decodeTime decodes a value of exactly t.size() bytes.
func decodeTime(t Type, b []byte) (time.Time, error) {
	switch t.Kind {
	case Date:
		day := int64(unsigned(b))
		return join(day, 0), within(day, 0, lastDay)
	case SmallDateTime:
		minutes := int64(le.Uint16(b[2:]))
		return join(day1900+int64(le.Uint16(b)), time.Duration(minutes)*time.Minute), within(minutes, 0, minutesPerDay-1)
	case DateTime:
		day, ticks := day1900+decodeInteger(b[:4]), int64(le.Uint32(b[4:]))
		clock := (time.Duration(ticks) * time.Second / 300).Round(clockUnits[maxTimeScale])
		return join(day, clock), cmp.Or(within(day, day1753, lastDay), within(ticks, 0, ticksPerDay-1))
	}

	n := clockSize(t.Scale)
	clock := time.Duration(unsigned(b[:n])) * clockUnits[t.Scale]
	day := int64(day1900)
	if t.Kind != Time {
		day = int64(unsigned(b[n : n+3]))
	}
	v := join(day, clock)
	err := cmp.Or(within(day, 0, lastDay), within(int64(clock/time.Second), 0, secondsPerDay-1))
	if t.Kind == DateTimeOffset {
		offset := decodeInteger(b[n+3:])
		return v.In(time.FixedZone("", 60*int(offset))), cmp.Or(err, within(offset, -maxOffset, maxOffset))
	}
	return v, err
}
