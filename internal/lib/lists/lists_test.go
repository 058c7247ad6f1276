package lists

import (
	"reflect"
	"strconv"
	"testing"
)

func TestResultsKeepTheOrderAndLeaveTheArgument(t *testing.T) {
	items, even := []int{3, 2, 3, 4}, func(n int) bool { return n%2 == 0 }
	for i, pair := range [][2]any{
		{Map(items, strconv.Itoa), []string{"3", "2", "3", "4"}},
		{Filter(items, even), []int{2, 4}},
		{Without(items, even), []int{3, 3}},
		{Distinct(items), []int{3, 2, 4}},
		{Find(items, even), 2},
		{Find(items[:1], even), 0},
		{All(items, even), false},
		{All(items[3:], even), true},
		{All(nil, even), true},
		// JSON has null for the one, and [] for the other.
		{Map(nil, strconv.Itoa), []string(nil)},
		{Map([]int{}, strconv.Itoa), []string{}},
		{Filter(nil, even), []int(nil)},
		{Filter(items[:1], even), []int{}},
		{items, []int{3, 2, 3, 4}},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("case %d: got %#v, want %#v", i, pair[0], pair[1])
		}
	}
}
