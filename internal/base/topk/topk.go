// Package topk finds the names with the largest totals in a recent period, in bounded memory however many names
// there are. It keeps a Space-Saving summary (Metwally, Agrawal and El Abbadi) for each part of the period.
package topk

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Window keeps up to capacity names for each of its parts.
const (
	parts    = 12
	capacity = 256
)

// Item is a name and its total. The total is never too high. In each part of the period, it is exact if there were at
// most 256 names, and otherwise too low by at most 1/256 of the sum of all names.
type Item struct {
	Name  string
	Total int64
}

// Window adds up amounts by name. They expire a twelfth of its period at a time. It is safe for concurrent use.
type Window struct {
	began      time.Time
	partLength time.Duration

	mu        sync.Mutex
	summaries [parts]summary
}

// summary counts the amounts of one part of the period.
type summary struct {
	// number says how many parts had passed since the window began.
	number   int64
	counters []counter
	indexes  map[string]int
}

// counter has a name's total, which is too high by at most what it inherited from the name that it replaced.
type counter struct {
	name             string
	total, inherited int64
}

// NewWindow returns an empty window over the given period.
func NewWindow(period time.Duration) *Window {
	return &Window{began: time.Now(), partLength: period / parts}
}

func (w *Window) currentPart() int64 { return int64(time.Since(w.began) / w.partLength) }

// Add adds an amount to a name's total.
func (w *Window) Add(name string, amount int64) {
	if amount <= 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	number := w.currentPart()
	s := &w.summaries[number%parts]
	if s.number != number || s.indexes == nil {
		*s = summary{number: number, indexes: map[string]int{}}
	}
	s.counterOf(name).total += amount
}

// counterOf gives a new name the smallest counter, if none is free.
func (s *summary) counterOf(name string) *counter {
	if i, found := s.indexes[name]; found {
		return &s.counters[i]
	}
	i := len(s.counters)
	if i < capacity {
		s.counters = append(s.counters, counter{})
	} else {
		i = s.smallest()
		delete(s.indexes, s.counters[i].name)
	}
	c := &s.counters[i]
	c.name = strings.Clone(name)
	c.inherited = c.total
	s.indexes[c.name] = i
	return c
}

func (s *summary) smallest() (index int) {
	for i, c := range s.counters {
		if c.total < s.counters[index].total {
			index = i
		}
	}
	return index
}

// Top returns up to n names with the largest totals, largest first.
func (w *Window) Top(n int) []Item {
	var items []Item
	for name, total := range w.totals() {
		items = append(items, Item{name, total})
	}
	slices.SortFunc(items, func(a, b Item) int { return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name)) })
	return items[:min(len(items), n)]
}

func (w *Window) totals() map[string]int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	totals := map[string]int64{}
	for _, s := range w.summaries {
		if s.number > w.currentPart()-parts {
			for _, c := range s.counters {
				totals[c.name] += c.total - c.inherited
			}
		}
	}
	return totals
}
