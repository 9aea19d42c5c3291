package rig

import (
	"fmt"
	"math/big"
	"strings"
)

// A Field says what a column or a child level becomes in the document.
type Field struct {
	Name string `json:"name,omitempty"`
	Type string `json:"type,omitempty"`
	Drop bool   `json:"drop,omitempty"`
}

// shape gives what a level's row becomes in the document. The row has its labels, and its child levels under their paths.
func (e *Entity) shape(level *Level, row object) any {
	if level.Value != "" {
		return converted(field(row, level.Value), level.fieldOf(level.Value))
	}
	shaped := object{}
	for label, value := range row {
		mapping := level.fieldOf(label)
		if mapping.Drop {
			continue
		}
		into, name := shaped, label
		if mapping.Name != "" {
			name = mapping.Name
		}
		for e.Options["nestLabels"] == true && strings.Contains(name, ".") {
			outer, inner, _ := strings.Cut(name, ".")
			if into[outer] == nil {
				into[outer] = object{}
			}
			into, name = into[outer].(object), inner
		}
		into[name] = converted(value, mapping)
	}
	return shaped
}

func (l *Level) fieldOf(label string) Field {
	for name, mapping := range l.Fields {
		if strings.EqualFold(name, label) {
			return mapping
		}
	}
	return Field{}
}

func converted(value any, mapping Field) any {
	if mapping.Type != "string" || value == nil {
		return value
	}
	if n, ok := value.(number); ok {
		fraction, _ := new(big.Rat).SetString(string(n))
		digits, _ := fraction.FloatPrec()
		return fraction.FloatString(digits)
	}
	return fmt.Sprint(value)
}
