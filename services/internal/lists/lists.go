// Package lists has the few operations on slices that the standard library lacks.
package lists

import (
	"cmp"
	"slices"
)

// Map converts each item. It returns nil for an empty list, so that an empty list and an omitted one give equal results.
func Map[From, To any](items []From, convert func(From) To) []To {
	if len(items) == 0 {
		return nil
	}
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// AppendNew appends each item that is not in the list yet.
func AppendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Distinct gives the first of each item, in order. Unlike AppendNew it suits long lists.
func Distinct[T comparable](items []T) []T {
	seen := make(map[T]bool, len(items))
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

// SameSet reports whether two lists hold the same items the same number of times, in any order.
func SameSet[T cmp.Ordered](a, b []T) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
