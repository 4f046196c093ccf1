package topk

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAmountsAddUpAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := NewWindow(time.Hour)
		expect := func(want ...Item) {
			t.Helper()
			if got := w.Top(2); !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		}
		w.Add("a", 5)
		w.Add("b", 1)
		time.Sleep(59 * time.Minute)
		w.Add("b", 3)
		w.Add("c", 2)
		expect(Item{"a", 5}, Item{"b", 4})
		time.Sleep(time.Minute)
		expect(Item{"b", 3}, Item{"c", 2})
		w.Add("a", 9)
		expect(Item{"a", 9}, Item{"b", 3})
		time.Sleep(time.Hour)
		expect()
	})
}

func TestABusyNameIsFoundAmongManyInBoundedMemory(t *testing.T) {
	const names = 5000
	w := NewWindow(time.Hour)
	for i := range names {
		w.Add(fmt.Sprint(i), 1)
		if i >= names/2 && i%25 == 0 {
			w.Add("busy", 1)
		}
	}
	all := w.Top(names)
	if top := all[0]; len(all) != capacity || top.Name != "busy" || top.Total > 100 || top.Total < 100-(names+100)/capacity || all[1].Total != 1 {
		t.Errorf("%d names are kept, and the first are %v", len(all), all[:2])
	}
}
