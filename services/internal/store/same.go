package store

import (
	"bytes"
	"encoding/json"
)

// Same compares values as they are stored, where empty and missing are the same.
func Same[T any](a, b T) bool {
	textA, errA := json.Marshal(a)
	textB, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(textA, textB)
}
