package pack

import (
	"iter"
	"math/bits"
)

// A page of Numbers has a bit for each of pageSize consecutive numbers.
const (
	pageWords = 64
	pageSize  = 64 * pageWords
)

// Numbers is a set of numbers. It takes a bit for each number in the pages that it uses, so a few
// objects of a large repository cost little. The zero value is empty.
type Numbers struct {
	pages []*numberPage
	count int
}

type numberPage struct {
	words [pageWords]uint64
	// before has, for each word, how many numbers of the set are lower than those of the word. It is
	// nil until countRanks is called.
	before *[pageWords]uint32
}

// Len returns how many numbers the set has.
func (s *Numbers) Len() int { return s.count }

// Has reports whether n is in the set. NoNumber never is.
func (s *Numbers) Has(n Number) bool {
	page := int(n / pageSize)
	return page < len(s.pages) && s.pages[page] != nil && s.pages[page].words[n/64%pageWords]&(1<<(n%64)) != 0
}

// Add adds n, and reports whether it is new.
func (s *Numbers) Add(n Number) bool {
	if s.Has(n) {
		return false
	}
	page := int(n / pageSize)
	if page >= len(s.pages) {
		s.pages = append(s.pages, make([]*numberPage, page+1-len(s.pages))...)
	}
	if s.pages[page] == nil {
		s.pages[page] = new(numberPage)
	}
	s.pages[page].words[n/64%pageWords] |= 1 << (n % 64)
	s.count++
	return true
}

// Remove removes n, if it is in the set.
func (s *Numbers) Remove(n Number) {
	if s.Has(n) {
		s.pages[n/pageSize].words[n/64%pageWords] &^= 1 << (n % 64)
		s.count--
	}
}

// From yields the numbers that are not below first, in order. The loop may remove the number that it
// was given.
func (s *Numbers) From(first Number) iter.Seq[Number] {
	return func(yield func(Number) bool) {
		for page := int(first / pageSize); page < len(s.pages); page++ {
			if s.pages[page] == nil {
				continue
			}
			for i, word := range &s.pages[page].words {
				for ; word != 0; word &= word - 1 {
					n := Number(page*pageSize + i*64 + bits.TrailingZeros64(word))
					if n >= first && !yield(n) {
						return
					}
				}
			}
		}
	}
}

// inPack returns up to limit of the numbers that belong to a pack, from first on.
func (s *Numbers) inPack(p *member, limit int, first Number) []Number {
	numbers := make([]Number, 0, min(limit, s.count, p.count))
	for n := range s.From(first) {
		if int(n-p.first) >= p.count || len(numbers) == limit {
			break
		}
		numbers = append(numbers, n)
	}
	return numbers
}

// union returns a new set with the numbers of both.
func (s *Numbers) union(other *Numbers) *Numbers {
	both := &Numbers{pages: make([]*numberPage, max(len(s.pages), len(other.pages)))}
	for _, set := range []*Numbers{s, other} {
		for i, page := range set.pages {
			if page == nil {
				continue
			}
			if both.pages[i] == nil {
				both.pages[i] = new(numberPage)
			}
			for j, word := range &page.words {
				both.count += bits.OnesCount64(word &^ both.pages[i].words[j])
				both.pages[i].words[j] |= word
			}
		}
	}
	return both
}

// countRanks prepares for calls of rank. The set must not change afterwards.
func (s *Numbers) countRanks() {
	count := 0
	for _, page := range s.pages {
		if page == nil {
			continue
		}
		page.before = new([pageWords]uint32)
		for i, word := range &page.words {
			page.before[i] = uint32(count)
			count += bits.OnesCount64(word)
		}
	}
}

// rank returns how many numbers of the set are below n, which must be in it.
func (s *Numbers) rank(n Number) int {
	page := s.pages[n/pageSize]
	word := n / 64 % pageWords
	return int(page.before[word]) + bits.OnesCount64(page.words[word]&(1<<(n%64)-1))
}
