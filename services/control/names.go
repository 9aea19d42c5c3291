package control

import (
	"slices"
	"strings"
	"unicode"

	"github.com/rootstream/rootstream/services/control/pipelinefile"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
)

func checkName(kind, name string) []model.Issue {
	if issue := pipelinefile.CheckName(kind, name); issue != nil {
		return []model.Issue{*issue}
	}
	return nil
}

// checkSubjectToken guards the one place where a name reaches a subject. Streams and keys are named by ids.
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
		choices := strings.Join(lists.Map(allowed, func(a T) string { return string(a) }), ", ")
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
	return lists.Map(columns, func(c model.Column) string { return c.Name })
}

func inWords(names []string) string { return strings.Join(names, ", ") }
