package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// maxNesting has room for a model whose 64 levels all hang one below the other,
// so that the model's own rules get to refuse it.
const maxNesting = 160

// unmarshal reads a request's body, and says where its syntax is wrong.
func unmarshal(data []byte, into any) error {
	// Windows tools begin a file with a byte order mark.
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if nesting(data) > maxNesting {
		return fmt.Errorf("it is nested more than %d deep", maxNesting)
	}
	err := json.Unmarshal(data, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("at byte %d: %w", syntax.Offset, err)
	}
	return err
}

func nesting(data []byte) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']':
			depth--
		}
	}
	return deepest
}
