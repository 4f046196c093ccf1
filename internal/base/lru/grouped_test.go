package lru_test

import (
	"slices"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/lru"
)

func TestDropInLooksOnlyAtItsGroup(t *testing.T) {
	c := lru.NewGrouped[byte, string, int](4, func(key string) byte { return key[0] }, nil)
	for _, key := range []string{"a0", "a1", "a2", "b1", "a3"} { // The last evicts the first.
		c.Put(key, 0)
	}
	c.Pin("a3", 0)
	var seen []string
	c.DropIn('a', func(key string) bool {
		seen = append(seen, key)
		return key != "a2"
	})
	if !c.Removing("a3") || c.Removing("a2") {
		t.Error("Removing is wrong")
	}
	c.Unpin("a3")
	slices.Sort(seen)
	if left := slices.Sorted(slices.Values(c.Keys())); !slices.Equal(seen, []string{"a1", "a2", "a3"}) || !slices.Equal(left, []string{"a2", "b1"}) {
		t.Errorf("it looked at %v, and left %v", seen, left)
	}
}
