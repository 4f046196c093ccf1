package blobs

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// abandon begins a read of the first block, and gives it up once its request has been made.
func (r *rig) abandon() {
	ctx, cancel := context.WithCancel(r.t.Context())
	r.bucket.mu.Lock()
	next := r.bucket.before
	r.bucket.mu.Unlock()
	r.bucket.intercept(func(ctx context.Context, asked request) error {
		if asked.kind == data {
			cancel()
		}
		return next(ctx, asked)
	})
	source := r.Source(format, r.listed, data)
	defer source.Close()
	if _, err := source.Block(ctx, 0); !errors.Is(err, context.Canceled) {
		r.t.Fatalf("the read ended with: %v", err)
	}
}

// eachWayToLoad runs a test for a small value, a block, and a whole download.
func eachWayToLoad(t *testing.T, test func(*testing.T, *rig)) {
	t.Run("small", func(t *testing.T) { test(t, cold(t, smallSample(), manifest.Version2)) })
	eachVersion(t, func(t *testing.T, version manifest.Version) { test(t, cold(t, largeSample(), version)) })
}

func TestAFillOutlivesItsRequest(t *testing.T) {
	eachWayToLoad(t, func(_ *testing.T, r *rig) {
		release := r.bucket.hold(every)
		r.abandon()
		release()
		r.settle()
		r.read(data, 0)
		r.expectRequests(data, 1)
	})
}

func TestConcurrentRequestsShareAFill(t *testing.T) {
	eachWayToLoad(t, func(t *testing.T, r *rig) {
		release := r.bucket.hold(every)
		var readers sync.WaitGroup
		for range 8 {
			source := r.source(data)
			source.Prefetch(t.Context(), span(0, 1))
			readers.Go(func() {
				if err := r.try(source, 0); err != nil {
					t.Error(err)
				}
			})
		}
		release()
		readers.Wait()
		r.expectRequests(data, 1)
	})
}

func TestCloseStopsTheFills(t *testing.T) {
	eachWayToLoad(t, func(t *testing.T, r *rig) {
		r.bucket.hold(every)
		r.abandon()
		r.Close()
		if err := r.try(r.source(data), 0); !errors.Is(err, store.ErrUnavailable) || damage.Is(err) {
			t.Errorf("a read after Close: %v", err)
		}
	})
}

func (r *rig) expectNothingCached() {
	r.t.Helper()
	r.settle()
	_, memory := r.Stats()
	if paths, _ := r.files(); len(paths) > 0 || memory.Used > 0 {
		r.t.Errorf("the cache has %d bytes in memory, and the files %v", memory.Used, paths)
	}
}

func TestAFillThatADropOvertakesIsNotKept(t *testing.T) {
	eachWayToLoad(t, func(_ *testing.T, r *rig) {
		release := r.bucket.hold(every)
		r.abandon()
		if !r.listed.Blocks.Table.IsZero() {
			r.awaitRequests(2)
		}
		r.Drop(r.listed.Data.Repo, anyKey)
		release()
		r.expectNothingCached()
	})
}

func TestWhatAnOpenSourceReadsAfterADropIsNotKept(t *testing.T) {
	eachWayToLoad(t, func(t *testing.T, r *rig) {
		for _, readsBefore := range []bool{true, false} {
			source := r.Source(format, r.listed, data)
			if readsBefore {
				r.must(r.try(source, 0))
			}
			r.Drop(r.listed.Data.Repo, anyKey)
			r.must(r.try(source, source.value.blocks()-1))
			r.Decoded.Keep(r.listed.Data, pack.CacheKey{}, []byte("secret"))
			source.Close()
			r.expectNothingCached()
			if _, ok := r.Decoded.Lookup(r.listed.Data, pack.CacheKey{}); ok {
				t.Error("what was decoded is still cached")
			}
		}
	})
}

func TestDropRemovesEveryCopyOfWhatMatches(t *testing.T) {
	eachWayToLoad(t, func(t *testing.T, r *rig) {
		for _, kind := range []manifest.Kind{data, index, order} {
			r.read(kind)
		}
		file, err := r.GitIndexFile(t.Context(), format, r.listed)
		r.must(err)
		file.Release()
		r.settle()
		before, _ := r.bucket.traffic("")

		r.Drop(manifest.NewRepoID(), func(cache.Key) bool {
			t.Error("the drop of one repository looked at a value of another")
			return true
		})
		r.Drop(r.listed.Data.Repo, func(key cache.Key) bool { return key.Digest != r.listed.Data.Digest })
		r.read(data)
		r.expectRequests("", before)

		r.Drop(r.listed.Data.Repo, anyKey)
		r.expectNothingCached()
	})
}

func TestPrefetchesAreBoundedAndDelayNoReader(t *testing.T) {
	const wanted = 18 * blockSize
	r := cold(t, largeSample(), manifest.Version2)
	r.limits.prefetches = make(slots, 4)
	r.read(index, 0) // This loads the table.
	r.settle()
	release := r.bucket.hold(func(asked request) bool { return asked.Offset < wanted })
	source := r.source(data)
	for _, block := range series(0, 16, 2) {
		source.Prefetch(t.Context(), span(block, block+1))
	}
	r.awaitRequests(2 + 4)
	source.Prefetch(t.Context(), span(18, 22))
	r.must(r.try(source, 20)) // Its fill is queued behind the others.
	r.must(r.try(source, 30))
	if requests, _ := r.bucket.traffic(data); requests != 4+2 {
		t.Errorf("%d requests were made, want 4 prefetches and 2 reads", requests)
	}
	release()
	r.expectRequests(data, 8+2)
}
