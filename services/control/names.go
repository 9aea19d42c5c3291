package control

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rootstream/rootstream/services/internal/model"
)

const maxName = 128

// checkName admits any short, printable text that can be one segment of a path
// and one half of pipeline/entity. Streams and keys are named by ids, so a name
// reaches a subject only in a feed, which checkSubjectToken guards.
func checkName(kind, name string) []model.Issue {
	var fault string
	switch {
	case name == "":
		return []model.Issue{invalid("the %s has no name", kind).WithHint("Give it one.")}
	case utf8.RuneCountInString(name) > maxName:
		return []model.Issue{model.LimitExceeded.Issue("the %s's name is longer than %d characters", kind, maxName)}
	case strings.ContainsAny(name, `/\`) || name == "." || name == "..":
		fault = "would be read as a path"
	case strings.TrimSpace(name) != name:
		fault = "begins or ends with a space"
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }):
		fault = "holds a character that cannot be printed"
	default:
		return nil
	}
	return []model.Issue{invalid("the %s name %q %s", kind, name, fault).WithHint("Use printable characters other than / and \\.")}
}

func checkSubjectToken(kind, name string) []model.Issue {
	if !strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(".*>", r) }) {
		return nil
	}
	return []model.Issue{invalid("the %s name %q cannot be part of a feed's subject", kind, name).WithHint("Leave out spaces, '.', '*' and '>'.")}
}

// canonical gives an enumeration its own spelling, whatever its case. An empty one stays empty.
func canonical[T ~string](field string, value *T, allowed ...T) []model.Issue {
	if i := slices.IndexFunc(allowed, func(a T) bool { return strings.EqualFold(string(a), string(*value)) }); i >= 0 {
		*value = allowed[i]
	} else if *value != "" {
		choices := strings.Join(each(allowed, func(a T) string { return string(a) }), ", ")
		return []model.Issue{invalid("%s cannot be %.80q", field, string(*value)).WithHint("Write one of %s.", choices)}
	}
	return nil
}

// spelled finds a name among others, preferring its exact spelling to one in another case.
func spelled(names []string, name string) (string, bool) {
	if slices.Contains(names, name) {
		return name, true
	}
	if i := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) }); i >= 0 {
		return names[i], true
	}
	return name, false
}

func namesOf(columns []model.Column) []string {
	return each(columns, func(c model.Column) string { return c.Name })
}

// sameSet reports whether two lists hold the same names, each once, in any order.
func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func inWords(names []string) string { return strings.Join(names, ", ") }

// unless gives the zero value in place of the usual one.
func unless[T comparable](value, usual T) (zero T) {
	if value == usual {
		return zero
	}
	return value
}
