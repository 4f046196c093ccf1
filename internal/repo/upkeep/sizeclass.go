package upkeep

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

const (
	// BacklogLimit is the number of packs at which pushes wait for a merge. The inputs of a running full repack do not count.
	BacklogLimit = 128
	// mergeEvery is how many packs of one size class make a merge worthwhile.
	mergeEvery = 16
	largePack  = 8 << 20
)

// sizeClass is a range of pack sizes. Each class is merged separately, so that small packs never wait for large ones.
type sizeClass struct {
	jobName  string
	from, to int64
}

var (
	smallPacks = sizeClass{"merge small packs", 0, largePack}
	largePacks = sizeClass{"merge large packs", largePack, math.MaxInt64}
)

// Backlogged reports whether m has so many packs that some must be merged before another is added.
func Backlogged(m *manifest.Manifest) bool {
	return len(m.Packs)-m.Repack.Packs >= BacklogLimit
}

// reservedPackCount returns how many of m's first packs a merge must leave alone: the inputs of a running full repack,
// or else the output of the last repack.
func reservedPackCount(m *manifest.Manifest) int {
	switch {
	case hasActiveClaim(m):
		return m.Repack.Packs
	case len(m.Packs) > 0 && m.Packs[0].Repacked:
		return 1
	}
	return 0
}

// hasActiveClaim reports whether a full repack has claimed m's packs. It ignores a claim that has expired, or that
// was made by a clock far ahead.
func hasActiveClaim(m *manifest.Manifest) bool {
	claimedAt := m.Repack.Until - manifest.Time(claimLifetime.Milliseconds())
	return m.Repack.Packs > 0 && m.Repack.Until > manifest.At(time.Now()) && !claimedAt.InFuture()
}

func (c sizeClass) contains(p manifest.Pack) bool { return c.from <= p.Data.Size && p.Data.Size < c.to }

// mergeDue reports whether the class's packs should be merged. It is true only at every mergeEvery-th pack, so
// that usually just one node starts the merge. Once a backlog builds up, it is true after every push.
func (c sizeClass) mergeDue(m *manifest.Manifest) bool {
	count := 0
	for _, p := range m.Packs[reservedPackCount(m):] {
		if c.contains(p) {
			count++
		}
	}
	return count > 0 && count%mergeEvery == 0 || count >= BacklogLimit/2
}

// inputs selects the packs to merge, in the manifest's order. It takes the smallest packs, until each remaining
// pack is at least twice as large as all smaller ones together. That keeps both the number of packs, and how often
// a byte is rewritten, logarithmic.
func (c sizeClass) inputs(m *manifest.Manifest) []manifest.Pack {
	packs := slices.DeleteFunc(slices.Clone(m.Packs[reservedPackCount(m):]), func(p manifest.Pack) bool { return !c.contains(p) })
	var smallerTotal, largestInput int64
	bySize := func(a, b manifest.Pack) int { return cmp.Compare(a.Data.Size, b.Data.Size) }
	for _, p := range slices.SortedFunc(slices.Values(packs), bySize) {
		if p.Data.Size < 2*smallerTotal {
			largestInput = p.Data.Size
		}
		smallerTotal += p.Data.Size
	}
	return slices.DeleteFunc(packs, func(p manifest.Pack) bool { return p.Data.Size > largestInput })
}

// subtractPacks returns the packs that are not in inputs, and whether all the inputs were among packs. A pack
// that has gained or lost derived values is still the same pack.
func subtractPacks(packs, inputs []manifest.Pack) ([]manifest.Pack, bool) {
	rest := slices.DeleteFunc(slices.Clone(packs), func(p manifest.Pack) bool { return manifest.IndexOfPack(inputs, p) >= 0 })
	return rest, len(rest) == len(packs)-len(inputs)
}
