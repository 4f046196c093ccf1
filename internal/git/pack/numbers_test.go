package pack

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestNumbersAgreeWithASortedList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var set Numbers
	var list []Number
	for range 5000 {
		// The numbers lie about the borders of pages, and leave other pages unused.
		n := Number([]int{1, 2, 9}[random.IntN(3)]*pageSize + random.IntN(400) - 200)
		at, has := slices.BinarySearch(list, n)
		switch {
		case set.Has(n) != has:
			t.Fatalf("Has(%d) is %t", n, !has)
		case random.IntN(3) == 0:
			set.Remove(n)
			list = slices.DeleteFunc(list, func(other Number) bool { return other == n })
		case set.Add(n) == has:
			t.Fatalf("Add(%d) is %t", n, has)
		case !has:
			list = slices.Insert(list, at, n)
		}
	}
	set.countRanks()
	for i, n := range list {
		if set.rank(n) != i || !slices.Equal(slices.Collect(set.From(n+1)), list[i+1:]) {
			t.Fatalf("%d has the rank %d, want %d, or the wrong numbers follow it", n, set.rank(n), i)
		}
	}
	if set.Len() != len(list) || set.Has(NoNumber) {
		t.Errorf("the set has %d numbers, want %d, or it has NoNumber", set.Len(), len(list))
	}
	for n := range set.From(0) {
		set.Remove(n)
	}
	if set.Len() != 0 {
		t.Errorf("a loop that removes each number left %d", set.Len())
	}
}
