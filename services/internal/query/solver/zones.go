package solver

import (
	"regexp"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// The date of a timestamptz depends on the session's time zone, so PostgreSQL does not index it. Rootstream's sessions are in UTC,
// where it is the same as the date of the value AT TIME ZONE 'UTC'. That can be indexed.

// These match the text before the last argument of a call, and after the argument of a cast.
var (
	truncation = regexp.MustCompile(`(?i)^date_trunc\s*\(+\s*$`)
	localPart  = regexp.MustCompile(`(?i)^(date\s*\(|extract\s*\(\s*(year|quarter|month|week|day|hour)\s+from)[\s(]*$`)
	localCast  = regexp.MustCompile(`(?i)(::|\bas)\s*(date|timestamp(\s+without\s+time\s+zone)?)[\s)]*$`)
)

// InUTC gives a term with the same value, in which the dates and times of one side's columns name their zone. It is nil if there are none.
func (t *Solver) InUTC(term *bound.Term, side func(*bound.Term) bool) *bound.Term {
	if t.Dialect != query.Postgres {
		return nil
	}
	changed := false
	term = term.Replace(func(part *bound.Term) (*bound.Term, bool) {
		named := nameZone(part, side)
		changed = changed || named != nil
		return named, named != nil
	})
	if !changed {
		return nil
	}
	return term
}

func nameZone(part *bound.Term, side func(*bound.Term) bool) *bound.Term {
	if part.Kind != bound.Composite {
		return nil
	}
	if local := localTime(part, side); local != nil {
		return atUTC(local)
	}
	if len(part.Args) != 1 || !localPart.MatchString(part.Pieces[0]) && (part.Op != syntax.Cast || !localCast.MatchString(part.Pieces[1])) {
		return nil
	}
	return withLastArg(part, localTime(part.Args[0], side))
}

// localTime gives the timestamp without a zone that a timestamptz column, or its date_trunc, has in UTC. It is nil for any other term.
func localTime(term *bound.Term, side func(*bound.Term) bool) *bound.Term {
	switch {
	case side(term) && term.Column.Source.IsTable() && term.Column.Stored().Type.Family == model.DateTimeOffset:
		return atUTC(term)
	case term.Kind == bound.Composite && len(term.Args) == 2 && truncation.MatchString(term.Pieces[0]):
		return withLastArg(term, localTime(term.Args[1], side))
	}
	return nil
}

func atUTC(term *bound.Term) *bound.Term {
	return bound.Compose(syntax.Transform, true, "? AT TIME ZONE 'UTC'", term).Enclosed()
}

func withLastArg(term, arg *bound.Term) *bound.Term {
	if arg == nil {
		return nil
	}
	return term.Changed(func(t *bound.Term) { t.Args = append(slices.Clone(t.Args[:len(t.Args)-1]), arg) })
}

// NamesZone reports whether a read finds the rows that a step starts from by an equality in which it has to name the zone.
func (t *Solver) NamesZone(s *Step) bool {
	return slices.ContainsFunc(s.Conditions, func(c *bound.Term) bool { return c.Op == syntax.Equal && t.InUTC(c, IsNear) != nil })
}
