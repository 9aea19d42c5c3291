package connection

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// ReadLanguage reads a session's language and first day of the week. before is what the last call gave, if any.
//
// ALTER LOGIN reaches only new connections, which the pool opens within minutes. Once one shows a change the others are retired,
// so that the answer does not go back and forth.
func (d DB) ReadLanguage(ctx context.Context, before string) (string, error) {
	var language string
	var firstDay int
	if _, err := d.One(ctx, "SELECT @@LANGUAGE, @@DATEFIRST", nil, &language, &firstDay); err != nil {
		return "", err
	}
	settings := fmt.Sprint(firstDay, " ", language)
	if before != "" && settings != before {
		d.Retire()
	}
	return settings, nil
}

// UseLanguage gives the statements that put the settings from ReadLanguage in force, to go in front of a batch. It gives "" for none.
func UseLanguage(settings string) string {
	day, language, _ := strings.Cut(settings, " ")
	firstDay, err := strconv.Atoi(day)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("SET LANGUAGE %s; SET DATEFIRST %d; ", literal(language), firstDay)
}
