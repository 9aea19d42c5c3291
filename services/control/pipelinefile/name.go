package pipelinefile

import (
	"regexp"
	"unicode/utf8"

	"github.com/rootstream/rootstream/services/internal/model"
)

const maxNameLength = 128

var validName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_-]*(?:[. ][\pL\pM\pN_-]+)*$`)

// CheckName gives the issue with a name, if it has one. Kind says what it names:
// a pipeline, an entity or a group. A name is safe in a path and as pipeline/entity.
func CheckName(kind, name string) *model.Issue {
	if validName.MatchString(name) && utf8.RuneCountInString(name) <= maxNameLength {
		return nil
	}
	return new(model.InvalidDefinition.Issue("the %s cannot be called %s", kind, quoteName(name)).
		WithHint("Use up to %d letters, digits, _ and -, with single dots or spaces between them. Do not begin with -.", maxNameLength))
}
