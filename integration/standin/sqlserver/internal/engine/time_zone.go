package engine

import (
	"strings"
	"time"
	_ "time/tzdata" // so that no zone depends on the machine

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// timeZones gives the IANA zone for some of the names that Windows has.
var timeZones = map[string]string{
	"utc":                            "UTC",
	"gmt standard time":              "Europe/London",
	"w. europe standard time":        "Europe/Berlin",
	"romance standard time":          "Europe/Paris",
	"central europe standard time":   "Europe/Budapest",
	"central european standard time": "Europe/Warsaw",
	"eastern standard time":          "America/New_York",
	"central standard time":          "America/Chicago",
	"mountain standard time":         "America/Denver",
	"pacific standard time":          "America/Los_Angeles",
	"india standard time":            "Asia/Kolkata",
	"china standard time":            "Asia/Shanghai",
	"tokyo standard time":            "Asia/Tokyo",
	"aus eastern standard time":      "Australia/Sydney",
}

func timeZoneNamed(name string) *time.Location {
	known, ok := timeZones[strings.ToLower(name)]
	if !ok && !strings.HasSuffix(strings.ToLower(name), " time") && !strings.HasPrefix(strings.ToLower(name), "utc") {
		panic(fail(9820, "The time zone parameter '%s' provided to AT TIME ZONE clause is invalid.", name))
	}
	zone, err := time.LoadLocation(known)
	if !ok || err != nil {
		panic(unsupported("the time zone %s", name))
	}
	return zone
}

// instantOf finds when a zone's clocks show a time. One that they skip or repeat is read with the offset before the change.
func instantOf(clock time.Time, zone *time.Location) time.Time {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(clock.Add(-day)), offsetAt(clock.Add(day))
	if offsetAt(clock.Add(-before)) != before && offsetAt(clock.Add(-after)) == after {
		return clock.Add(-after)
	}
	return clock.Add(-before)
}

func atTimeZone(_ *scope, args []expr) expr {
	from := args[0].typ
	if from.Kind < value.SmallDateTime || from.Kind > value.DateTimeOffset {
		panic(fail(8116, "Argument data type %s is invalid for argument 1 of AT TIME ZONE function.", from.Kind))
	}
	t := value.Fractional(value.DateTimeOffset, from.Scale)
	zones := map[string]*time.Location{}
	return strict(t, []expr{args[0].as(t), args[1].as(textType)}, func(v row) value.Value {
		if zones[v[1].S] == nil {
			zones[v[1].S] = timeZoneNamed(v[1].S)
		}
		moment, zone := v[0].Time(), zones[v[1].S]
		if from.Kind != value.DateTimeOffset {
			moment = instantOf(moment, zone)
		}
		return value.FitTemporal(value.FromTime(moment.In(zone)), t)
	})
}
