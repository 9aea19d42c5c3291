package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Diff names up to limit paths at which two bodies differ, such as
// "lines[2].QTY". The path of the whole body is "$".
func Diff(a, b []byte, limit int) []string {
	paths := diff(nil, "", a, b, limit)
	if len(paths) == 0 && !bytes.Equal(a, b) {
		return []string{"$"} // the same values, in another order or spelling
	}
	return paths
}

func diff(paths []string, path string, a, b json.RawMessage, limit int) []string {
	if len(paths) >= limit || bytes.Equal(a, b) {
		return paths
	}
	var objectA, objectB map[string]json.RawMessage
	if json.Unmarshal(a, &objectA) == nil && json.Unmarshal(b, &objectB) == nil && objectA != nil && objectB != nil {
		names := slices.AppendSeq(slices.Collect(maps.Keys(objectA)), maps.Keys(objectB))
		slices.Sort(names)
		if path != "" {
			path += "."
		}
		for _, name := range slices.Compact(names) {
			paths = diff(paths, path+name, objectA[name], objectB[name], limit)
		}
		return paths
	}
	var arrayA, arrayB []json.RawMessage
	if json.Unmarshal(a, &arrayA) == nil && json.Unmarshal(b, &arrayB) == nil && len(arrayA) == len(arrayB) && arrayA != nil && arrayB != nil {
		for i := range arrayA {
			paths = diff(paths, fmt.Sprintf("%s[%d]", path, i), arrayA[i], arrayB[i], limit)
		}
		return paths
	}
	if path == "" {
		path = "$"
	}
	return append(paths, path)
}
