package blobs

import (
	"bytes"
	"crypto/sha256"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/repo/format/blocktable"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

func TestASmallReadCostsItsBlocksOnce(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version2)
	for _, kind := range kinds {
		r.read(kind, 3, 4, 11)
		r.read(kind, 3, 4, 11)
		r.expectBlocks(kind, 3)
	}
	r.expectRequests(manifest.KindBlocks, 1)

	r.restart()
	source := r.source(data)
	r.must(r.try(source, 11))
	r.expectRequests("", 0)
	if source.Missed() {
		t.Error("a block from the disk counts as a miss")
	}
	r.must(r.try(source, 30))
	if !source.Missed() {
		t.Error("a block from the bucket does not count as a miss")
	}
}

func TestTheTableIsRequestedTogetherWithTheFirstBlock(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version2)
	release := r.bucket.hold(every)
	r.source(data).Prefetch(t.Context(), span(9, 10))
	r.awaitRequests(2)
	release()
	r.read(data, 9)
	r.expectRequests("", 2)
}

func TestALargeTableIsReadByRange(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version2)
	filler := blocktable.Value{Size: 10 << 30, Blocks: make([]manifest.Digest, 10<<30/blockSize)}
	table, head := blocktable.Encode(filler, hashBytes(r.values[data]))
	r.listed.Blocks = manifest.BlockTable{Table: manifest.Blob{Digest: sha256.Sum256(table), Size: int64(len(table))}, Head: head}
	r.must(r.bucket.Create(t.Context(), r.keyOf(manifest.KindBlocks), store.Bytes(table)))
	r.read(data, 5, 60)
	r.expectRequests(manifest.KindBlocks, 2)
	if _, size := r.bucket.traffic(manifest.KindBlocks); size > int64(len(table))/10 {
		t.Errorf("%d of the table's %d bytes were read", size, len(table))
	}
	r.read(graph, 1) // The table does not cover it.
	r.restart()
	r.read(data, 5, 60)
	r.expectRequests("", 0)
}

func TestPrefetchJoinsNeighboursThatAreMissing(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version2)
	r.read(data, 44)
	r.emptyMemory()
	source := r.source(data)
	source.Prefetch(t.Context(), span(40, 48), span(10, 20), span(0, 12), ranged.Span{Start: -5, End: -1}, span(900, 901), span(50, 50))
	for _, block := range append(series(0, 20, 1), series(40, 48, 1)...) {
		r.must(r.try(source, block))
	}
	r.expectRequests(data, 5) // 44, and then 0 to 15, 16 to 19, 40 to 43 and 45 to 47.
	r.expectBlocks(data, 28)
}

func TestASequentialReadTakesFewRequests(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version2)
	r.read(data)
	r.settle()
	if requests, size := r.bucket.traffic(data); requests > 12 || size != r.pack.Size {
		t.Errorf("%d blocks took %d requests and %d bytes", blocktable.Blocks(r.pack.Size), requests, size)
	}
}

func TestReadAheadSavesRequestsAndStaysWithinItsBound(t *testing.T) {
	const blocks = 5000
	random := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		next      func(i int64) int64
		reads     int64
		maxMisses int
	}{
		"one run":            {func(i int64) int64 { return 100 + i }, 2000, 3},
		"three runs":         {func(i int64) int64 { return i%3*1500 + i/3 }, 2000, 12},
		"every other block":  {func(i int64) int64 { return 2 * i }, 1000, 6},
		"backwards":          {func(i int64) int64 { return 3000 - i }, 1000, 100},
		"all over an index":  {func(int64) int64 { return random.Int64N(200) }, 2000, 60},
		"all over a pack":    {func(int64) int64 { return random.Int64N(blocks) }, 200, 200},
		"the end of a value": {func(i int64) int64 { return blocks - 5 + i }, 5, 3},
	} {
		ahead, asked, loaded, misses := newReadAhead(blocks), map[int64]bool{}, map[int64]bool{}, 0
		for i := range c.reads {
			block := c.next(i)
			asked[block] = true
			if !loaded[block] {
				misses++
			}
			first, end := ahead.next(block, !loaded[block])
			for _, more := range series(first, end, 1) {
				loaded[more] = true
			}
			if !loaded[block] || end > blocks || len(loaded) > 4*len(asked) {
				t.Fatalf("%s: block %d loads %d up to %d, which makes %d blocks for %d", name, block, first, end, len(loaded), len(asked))
			}
		}
		if misses > c.maxMisses {
			t.Errorf("%s: %d misses, want at most %d", name, misses, c.maxMisses)
		}
	}
}

func TestReadAheadGoesOnAfterTheCacheIsDeleted(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version2)
	r.read(data)
	r.emptyMemory()
	before, _ := r.bucket.traffic(data)
	r.must(os.RemoveAll(r.dir))
	r.read(data)
	if requests, _ := r.bucket.traffic(data); requests-before > 14 {
		t.Errorf("the second read took %d requests", requests-before)
	}
}

// A fill may deliver a block just after a reader has looked for it in memory.
func TestABlockThatHasJustArrivedIsNoMiss(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version2)
	r.read(data, 3)
	r.settle()
	r.disk.Drop(anyKey)
	source := r.source(data)
	_, err := source.load(t.Context(), 3)
	r.must(err)
	if source.ahead != nil {
		t.Error("the block counted as a miss, which spends the credit for reading ahead")
	}
}

func TestSmallValuesLoadWholeAndInParallel(t *testing.T) {
	r := cold(t, smallSample(), manifest.Version2)
	release := r.bucket.hold(every)
	for _, kind := range kinds {
		r.source(kind).Prefetch(t.Context())
	}
	r.awaitRequests(3)
	release()
	for _, kind := range kinds {
		r.read(kind)
	}
	r.expectRequests("", 3) // The order table is derived.
	allocations := testing.AllocsPerRun(10, func() {
		source := r.Source(format, r.listed, index)
		source.Prefetch(t.Context())
		source.Close()
	})
	if allocations > 1 {
		t.Errorf("a Source of a value in memory makes %v allocations", allocations)
	}
}

func TestAValueLargerThanTheCacheIsDownloadedOnceWhileInUse(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version1).peer(0)
	inUse := r.source(data)
	r.must(r.try(inUse, 0))
	for block := range int64(10) {
		r.emptyMemory()
		r.read(data, block)
	}
	r.expectRequests(data, 1)
	inUse.Close()
	if paths, _ := r.files(); len(paths) > 0 {
		t.Errorf("the cache still has %v", paths)
	}

	r = r.peer(100_000) // A cache that has any size keeps the file for a moment after its use.
	r.read(data, 1)
	r.read(data, 2)
	r.expectRequests(data, 1)
}

func TestAWholeFileServesBlocksAfterARestart(t *testing.T) {
	eachVersion(t, func(t *testing.T, version manifest.Version) {
		r := upload(t, largeSample(), version, roomy)
		for range 2 {
			r.read(data)
			r.read(index)
			r.read(order)
			r.expectRequests("", 0)
			r.restart()
		}
	})
}

func TestTheCachesStayWithinTheirLimits(t *testing.T) {
	const limit = 20 * blockSize
	r := cold(t, largeSample(), manifest.Version2).peer(limit)
	r.memory = newBlockMemory(limit, limit/2)
	hot := []int64{1, 5, 9}
	for range 3 {
		r.read(index, hot...)
	}
	r.read(data)
	scan := r.source(data)
	scan.reads = scanAfter
	for _, block := range series(0, 60, 1) {
		for range 3 {
			r.must(r.try(scan, block))
		}
	}
	r.settle()
	_, memory := r.Stats()
	if _, disk := r.files(); disk > limit || memory.Used > limit {
		t.Errorf("the disk has %d bytes and the memory %d, want at most %d", disk, memory.Used, limit)
	}
	r.read(index, hot...)
	r.expectBlocks(index, 3)
}

func TestGitsIndexIsCutFromTheStoredOne(t *testing.T) {
	for _, s := range []sample{smallSample(), largeSample()} {
		eachVersion(t, func(t *testing.T, version manifest.Version) {
			r := cold(t, s, version)
			file, err := r.GitIndexFile(t.Context(), format, r.listed)
			r.must(err)
			defer file.Release()
			if got, err := os.ReadFile(file.Path); !bytes.Equal(got, s.pack.Index.GitBytes()) {
				t.Errorf("the file differs from git's: %v", err)
			}
		})
	}
}
