package blobs

import "slices"

const (
	// creditPerBlock is how many blocks may be read ahead for each block that was asked for. So a
	// Source downloads at most creditPerBlock+1 times as much as it needs.
	creditPerBlock = 3

	// maxRuns is how many interleaved sequential runs are told apart.
	maxRuns = 8
	// A run is read ahead once it has minRun blocks, since a single object often lies across two.
	minRun = 3
	// maxRunWindow limits how far a run is read ahead, in blocks.
	maxRunWindow = 256

	// The window around a miss that is in no run doubles after every missesPerDoubling such misses,
	// up to 1<<maxDoublings blocks.
	missesPerDoubling = 8
	maxDoublings      = 4
)

// readAhead guesses, from the blocks that one Source has read, which it will read next. A request to a
// bucket takes about as long for many blocks as for one.
type readAhead struct {
	blocks int64
	// asked has a bit for each block that has been read.
	asked  []uint64
	credit int64
	// runs are the sequential runs, most recently continued first.
	runs []run
	// scattered counts the misses that were in no run.
	scattered int
}

// run is a series of reads of consecutive blocks.
type run struct {
	last, length int64
	// end is the block after those that were read ahead. It is zero until the run has had a miss, so
	// a run that its reader prefetches is left alone.
	end int64
}

func newReadAhead(blocks int64) *readAhead {
	return &readAhead{blocks: blocks, asked: make([]uint64, blocks/64+1), runs: make([]run, 0, maxRuns)}
}

// next notes the read of a block, and returns the blocks to load, from first up to end. missed says
// that the block was neither cached nor on its way. It is then among those to load.
func (a *readAhead) next(block int64, missed bool) (first, end int64) {
	if bit := uint64(1) << (block % 64); a.asked[block/64]&bit == 0 {
		a.asked[block/64] |= bit
		a.credit += creditPerBlock
	}
	r := a.continueRun(block)
	switch {
	case missed && r.length >= minRun:
		r.end = block + 1
		return block, a.extend(r)
	case missed:
		return a.around(block)
	case r.end > 0:
		first = max(r.end, block+1)
		r.end = first
		if r.end-block > window(r)/2 {
			return 0, 0
		}
		return first, a.extend(r)
	}
	return 0, 0
}

// continueRun returns the run that block continues, or else a new one. A run may skip a block.
func (a *readAhead) continueRun(block int64) *run {
	r := run{last: block, length: 1}
	i := slices.IndexFunc(a.runs, func(r run) bool { return block >= r.last && block <= r.last+2 })
	if i >= 0 {
		r = a.runs[i]
		r.length += min(block-r.last, 1)
		r.last = block
		a.runs = slices.Delete(a.runs, i, i+1)
	}
	a.runs = slices.Insert(a.runs[:min(len(a.runs), maxRuns-1)], 0, r)
	return &a.runs[0]
}

func window(r *run) int64 { return min(creditPerBlock*r.length, maxRunWindow) }

// extend moves the end of a run's window as far as the credit allows, and returns it.
func (a *readAhead) extend(r *run) int64 {
	end := max(r.end, min(r.last+1+window(r), r.end+a.credit, a.blocks))
	a.credit -= end - r.end
	r.end = end
	return end
}

// around returns the aligned window that holds a scattered miss.
func (a *readAhead) around(block int64) (first, end int64) {
	size := int64(1) << min(a.scattered/missesPerDoubling, maxDoublings)
	a.scattered++
	for size-1 > a.credit {
		size /= 2
	}
	a.credit -= size - 1
	first = block - block%size
	return first, min(first+size, a.blocks)
}
