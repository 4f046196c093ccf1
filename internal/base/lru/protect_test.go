package lru_test

import (
	"slices"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/lru"
)

func TestAScanEvictsNoValueThatWasUsedTwice(t *testing.T) {
	c := lru.New[int, int](4, nil)
	c.ProtectedLimit = 2
	for key := range 3 { // The third takes the protection from the first.
		c.Put(key, 0)
		c.Use(key)
		c.Use(key)
	}
	for key := 10; key < 20; key++ {
		c.Put(key, 0)
		c.Use(key)
		c.Get(key)
	}
	if left := slices.Sorted(slices.Values(c.Keys())); !slices.Equal(left, []int{1, 2, 18, 19}) {
		t.Errorf("the cache has %v", left)
	}
	for key := 20; key < 24; key++ {
		c.Pin(key, 0)
	}
	if used := c.Stats().Used; used != 4 {
		t.Errorf("protected values take the cache to %d, beyond its limit", used)
	}
}
