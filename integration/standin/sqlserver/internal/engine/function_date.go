package engine

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// datePart is a unit of DATEADD, DATEDIFF and DATEPART: so many months, or else so many nanoseconds.
type datePart struct {
	names  string
	months int
	length time.Duration
	of     func(time.Time) int
}

const day = 24 * time.Hour

var dateParts = []datePart{
	{"YEAR YY YYYY", 12, 0, time.Time.Year},
	{"QUARTER QQ Q", 3, 0, func(t time.Time) int { return (int(t.Month()) + 2) / 3 }},
	{"MONTH MM M", 1, 0, func(t time.Time) int { return int(t.Month()) }},
	{"DAYOFYEAR DY Y", 0, day, time.Time.YearDay},
	{"DAY DD D", 0, day, time.Time.Day},
	{"WEEK WK WW", 0, 7 * day, func(t time.Time) int { return (t.YearDay()+5-int(t.Weekday()))/7 + 1 }},
	{"WEEKDAY DW W", 0, day, func(t time.Time) int { return int(t.Weekday()) + 1 }},
	{"HOUR HH", 0, time.Hour, time.Time.Hour},
	{"MINUTE MI N", 0, time.Minute, time.Time.Minute},
	{"SECOND SS S", 0, time.Second, time.Time.Second},
	{"MILLISECOND MS", 0, time.Millisecond, func(t time.Time) int { return t.Nanosecond() / 1e6 }},
	{"MICROSECOND MCS", 0, time.Microsecond, func(t time.Time) int { return t.Nanosecond() / 1e3 }},
	{"NANOSECOND NS", 0, time.Nanosecond, time.Time.Nanosecond},
	{"ISO_WEEK ISOWK ISOWW", 0, 0, func(t time.Time) int { _, week := t.ISOWeek(); return week }},
	{"TZOFFSET TZ", 0, 0, func(t time.Time) int { _, offset := t.Zone(); return offset / 60 }},
}

var offsetType = value.Of(value.DateTimeOffset)

// asMoment reads a string as a datetimeoffset and a number as a datetime, as the date functions do.
func asMoment(e expr) expr {
	if e.typ.Kind.IsTemporal() && e.typ.Kind != value.Time {
		return e
	}
	return e.as(choose(e.typ.Kind.IsNumber(), datetimeType, offsetType))
}

func datePartFunction(name, partName string, args []expr) expr {
	i := slices.IndexFunc(dateParts, func(p datePart) bool { return slices.Contains(strings.Fields(p.names), partName) })
	if i < 0 || dateParts[i].months == 0 && dateParts[i].length == 0 && name != "DATEPART" {
		panic(fail(155, "'%s' is not a recognized %s option.", partName, strings.ToLower(name)))
	}
	part := dateParts[i]
	if name == "DATEPART" || name == "DATENAME" {
		checkArity(name, args, 1, 1)
	} else {
		checkArity(name, args, 2, 2)
	}
	kind := args[len(args)-1].typ.Kind
	withinDay := part.length > 0 && part.length < day
	if !strings.HasPrefix(name, "DATEDIFF") && (kind == value.Date && withinDay || kind == value.Time && !withinDay) {
		panic(fail(9810, "The datepart %s is not supported by date function %s for data type %s.",
			strings.ToLower(partName), strings.ToLower(name), kind))
	}
	switch name {
	case "DATEPART":
		return part.extract(args[0])
	case "DATENAME":
		return strict(value.Sized(value.NVarChar, 30), []expr{asMoment(args[0])}, func(v row) value.Value {
			t := v[0].Time()
			names := map[string]string{"MONTH": t.Month().String(), "WEEKDAY": t.Weekday().String()}
			return value.FromString(cmp.Or(names[strings.Fields(part.names)[0]], strconv.Itoa(part.of(t))))
		})
	case "DATEADD":
		t := choose(kind.IsTemporal(), args[1].typ, datetimeType)
		return strict(t, []expr{args[0].as(intType), args[1].as(t)}, func(v row) value.Value { return part.add(v[1], v[0].N, t) })
	}
	t := choose(name == "DATEDIFF", intType, bigintType)
	return strict(t, mapped(args, asMoment), func(v row) value.Value {
		n := part.boundaries(v[1]) - part.boundaries(v[0])
		if part.length == time.Nanosecond {
			n *= 100
		}
		if t == intType && n != int64(int32(n)) {
			panic(fail(535, "The datediff function resulted in an overflow. "+
				"The number of dateparts separating two date/time instances is too large."))
		}
		return value.FromInt(n)
	})
}

func (p datePart) extract(moment expr) expr {
	return strict(intType, []expr{asMoment(moment)}, func(v row) value.Value {
		t := v[0].Time()
		return value.FromInt(p.of(choose(moment.typ.Kind == value.DateTime, t.Round(time.Millisecond), t)))
	})
}

// boundaries counts the part's boundaries since the start of time. A week begins on Sunday.
func (p datePart) boundaries(v value.Value) int64 {
	if t := v.Time().UTC(); p.months > 0 {
		return int64((t.Year()*12 + int(t.Month()) - 1) / p.months)
	}
	return (v.N + value.Day) / max(int64(p.length)/100, 1)
}

func (p datePart) add(v value.Value, n int64, t value.Type) value.Value {
	const maxYears = 10000
	switch {
	case math.Abs(float64(n)*(float64(p.months)/12+p.length.Hours()/24/365)) > maxYears:
		v.N = -1 * value.Day
	case p.months > 0:
		from := v.Time()
		first := from.AddDate(0, 0, 1-from.Day()).AddDate(0, int(n)*p.months, 0)
		v = value.FromTime(first.AddDate(0, 0, min(from.Day(), first.AddDate(0, 1, -1).Day())-1))
	case p.length == time.Nanosecond:
		v.N += (n + 50) / 100
	default:
		v.N += n * int64(p.length/100)
	}
	if value.Try(func() { v = value.FitTemporal(v, t) }) != nil {
		panic(fail(517, "Adding a value to a '%s' column caused an overflow.", t.Kind))
	}
	return v
}

func dateFunctions() map[string]builtin {
	extractor := func(i int) builtin {
		return builtin{1, 1, func(_ *scope, args []expr) expr { return dateParts[i].extract(args[0]) }}
	}
	dateType := value.Of(value.Date)
	reoffset := func(keepClock bool) builtin {
		return builtin{2, 2, func(_ *scope, args []expr) expr {
			t := value.Fractional(value.DateTimeOffset, choose(args[0].typ.Kind.IsTemporal(), args[0].typ.Scale, 7))
			return strict(t, []expr{args[0].as(t), args[1]}, func(v row) value.Value {
				minutes := v[1].N
				if args[1].typ.Kind.IsString() {
					minutes = int64(value.Coerce(textType, offsetType)(value.FromString("00:00 " + v[1].S)).Offset)
				}
				if max(minutes, -minutes) > 14*60 {
					panic(fail(9812, "The timezone provided to builtin function is invalid."))
				}
				if keepClock {
					v[0].N += (int64(v[0].Offset) - minutes) * value.Minute
				}
				v[0].Offset = int16(minutes)
				return v[0]
			})
		}}
	}
	return map[string]builtin{
		"YEAR": extractor(0), "MONTH": extractor(2), "DAY": extractor(4),
		"SWITCHOFFSET": reoffset(false), "TODATETIMEOFFSET": reoffset(true),
		"EOMONTH": fixed(dateType, 1, func(_ *Session, v row) value.Value {
			t, months := v[0].Time(), append(v, value.Null)[1].N
			return value.FitTemporal(value.FromTime(time.Date(t.Year(), t.Month()+time.Month(months)+1, 0, 0, 0, 0, 0, time.UTC)), dateType)
		}, dateType, intType),
		"DATEFROMPARTS": fixed(dateType, 0, func(_ *Session, v row) value.Value {
			t, err := time.Parse(time.DateOnly, fmt.Sprintf("%04d-%02d-%02d", v[0].N, v[1].N, v[2].N))
			if err != nil || t.Year() == 0 {
				panic(fail(289, "Cannot construct data type date, some of the arguments have values which are not valid."))
			}
			return value.FromTime(t)
		}, intType, intType, intType),
	}
}

func newGUID() value.Value {
	b := make([]byte, 16)
	_, _ = rand.Read(b) // It never fails.
	b[7], b[8] = b[7]&0x0F|0x40, b[8]&0x3F|0x80
	return value.FromString(string(b))
}

// clockFunctions are the functions of time and chance. The server's time zone is UTC.
func clockFunctions() map[string]builtin {
	now := func(kind value.Kind) builtin {
		t := value.Of(kind)
		return builtin{0, 0, func(sc *scope, _ []expr) expr {
			return constant(t, value.FitTemporal(value.FromTime(sc.session.started), t))
		}}
	}
	return map[string]builtin{
		"GETDATE": now(value.DateTime), "GETUTCDATE": now(value.DateTime), "CURRENT_TIMESTAMP": now(value.DateTime),
		"SYSDATETIME": now(value.DateTime2), "SYSUTCDATETIME": now(value.DateTime2), "SYSDATETIMEOFFSET": now(value.DateTimeOffset),
		"NEWID": fixed(value.Of(value.GUID), 0, func(*Session, row) value.Value { return newGUID() }),
		"NEWSEQUENTIALID": fixed(value.Of(value.GUID), 0, func(s *Session, _ row) value.Value {
			s.server.sequence++
			return value.ParseGUID(fmt.Sprintf("5EC0FFEE-0000-11EE-8000-%012X", s.server.sequence))
		}),
		"RAND": {0, 0, func(*scope, []expr) expr {
			return constant(floatType, value.FromFloat(float64(binary.BigEndian.Uint32([]byte(newGUID().S)))/(1<<32)))
		}},
	}
}
