// Package lists has the functions on slices that package slices lacks. None changes its argument, and those that return
// a slice return nil only for nil.
package lists

import "slices"

// Map returns what f makes of each item.
func Map[T, U any](items []T, f func(T) U) []U {
	if items == nil {
		return nil
	}
	mapped := make([]U, len(items))
	for i, item := range items {
		mapped[i] = f(item)
	}
	return mapped
}

// Filter returns the items that match.
func Filter[T any](items []T, matches func(T) bool) []T {
	kept := slices.Grow(items[:0:0], len(items))
	for _, item := range items {
		if matches(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Without returns the items that do not match.
func Without[T any](items []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), matches)
}

// Find returns the first item that matches, or else the zero value.
func Find[T any](items []T, matches func(T) bool) (found T) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return found
}

// All says that every item matches.
func All[T any](items []T, matches func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !matches(item) })
}

// Distinct drops repeats, and keeps the order.
func Distinct[T comparable](items []T) []T {
	seen := make(map[T]bool, len(items))
	return Without(items, func(item T) bool {
		repeats := seen[item]
		seen[item] = true
		return repeats
	})
}

// AppendNew appends an item, unless the list has it.
func AppendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// GroupBy returns the items that share a key, in the order of each key's first.
func GroupBy[T any, K comparable](items []T, keyOf func(T) K) (groups [][]T) {
	places := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, known := places[key]; !known {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], item)
	}
	return groups
}
