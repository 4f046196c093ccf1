package cache

import (
	"context"
	"sync"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/keepalive"
	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/base/share"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// These limit the finished responses that are kept, in addition to the limit on their bytes on
// disk.
const (
	maxResponseMemory = 48 << 20
	maxResponseFiles  = 128
	// maxAskedOnce limits the keys of the responses that were not kept, for want of a second request.
	maxAskedOnce = 4096
	// responseOverhead is what a response costs in memory in addition to its bytes.
	responseOverhead = 1 << 10
)

// Responses lets identical requests share one producer while it runs, and its output afterwards. Unless
// the disk is full, a slow reader delays no other reader, and the producer only briefly.
type Responses struct {
	disk            *Disk
	limit           int64
	inFlight        inFlight
	slowReaderSlots *share.Gate
	askedOnce       *lru.Cache[Key, struct{}]

	mu sync.Mutex
	// running has the responses that are being produced, and finished those that are kept for later
	// requests.
	running  map[Key]*stream
	finished *lru.Grouped[manifest.RepoID, Key, *stream]
	// size and files count what the finished responses have on disk.
	size         int64
	files        int
	hits, misses uint64
	producers    sync.WaitGroup
}

// NewResponses keeps up to limit bytes of responses in disk's scratch space.
func NewResponses(disk *Disk, limit int64) *Responses {
	r := &Responses{disk: disk, limit: limit, running: map[Key]*stream{}}
	r.askedOnce = lru.New[Key, struct{}](maxAskedOnce, nil)
	r.inFlight.byCaller = map[share.Caller]int64{}
	r.slowReaderSlots = share.NewGate("slow readers", maxSlowStreams, 0)
	r.finished = lru.NewGrouped(maxResponseMemory, Key.Owner, func(finished *stream) int64 { return int64(cap(finished.head) + responseOverhead) })
	r.finished.Removed = func(old *stream) {
		r.countFinished(old, -1)
		old.retire()
	}
	return r
}

// Serve writes the response that key names to w. If there is no such response, it starts produce.
// The producer is stopped when its last reader leaves. If it fails, its readers get its output and
// then its error, and nothing is kept.
func (r *Responses) Serve(ctx context.Context, key Key, w keepalive.Flusher, produce func(context.Context, Output) error) error {
	reader := r.join(ctx, key, produce)
	defer reader.leave()
	return reader.copyTo(ctx, w)
}

// join returns a new reader of the response that key names, and starts its producer if need be.
func (r *Responses) join(ctx context.Context, key Key, produce func(context.Context, Output) error) *reader {
	caller := share.CallerOf(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	found, ok := r.running[key]
	if !ok {
		found, ok = r.finished.Get(key)
	}
	if ok {
		if time.Since(found.began) > rehashAfter {
			found.retire()
		}
		if reader := found.join(caller); reader != nil {
			r.hits++
			return reader
		}
		r.forget(found)
	}
	r.misses++
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	started := &stream{owner: r, key: key, began: time.Now(), stop: cancel, chargedTo: caller, readers: map[*reader]struct{}{}}
	_, started.isRepeated = r.askedOnce.Get(key)
	started.changed.L = &started.mu
	r.running[key] = started
	reader := started.join(caller)
	r.producers.Go(func() {
		defer cancel()
		r.finish(started, produce(ctx, Output{started}))
	})
	return reader
}

// finish is called when a producer has ended, and keeps its response if that can be reused.
func (r *Responses) finish(done *stream, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	reusable := done.finish(err)
	if r.running[done.key] != done {
		return
	}
	if !reusable || done.fileSize > r.limit {
		r.forget(done)
		return
	}
	delete(r.running, done.key)
	r.countFinished(done, +1)
	r.finished.Put(done.key, done)
	r.finished.EvictWhile(func() bool { return r.size > r.limit || r.files > maxResponseFiles })
}

// countFinished counts a response's disk bytes as finished instead of in flight. If sign is -1, it
// does the reverse.
func (r *Responses) countFinished(finished *stream, sign int) {
	r.size += int64(sign) * finished.fileSize
	r.inFlight.add(finished.chargedTo, int64(-sign)*finished.fileSize)
	if finished.fileSize > 0 {
		r.files += sign
	}
}

func (r *Responses) forget(old *stream) {
	delete(r.running, old.key)
	r.finished.Remove(old.key)
	old.retire()
}

// Stats adds up memory and disk. It counts as a hit each request that started no producer.
func (r *Responses) Stats() lru.Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	return lru.Stats{Hits: r.hits, Misses: r.misses, Used: r.finished.Stats().Used + r.size, Limit: maxResponseMemory + r.limit}
}

// Drop forgets the responses whose keys match. Their readers may finish.
func (r *Responses) Drop(match func(Key) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished.Drop(match)
	r.forgetRunning(match)
}

// DropIn is Drop for the responses of one repository. It looks at no finished response of another.
func (r *Responses) DropIn(repo manifest.RepoID, match func(Key) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished.DropIn(repo, match)
	r.forgetRunning(func(key Key) bool { return key.Repo == repo && match(key) })
}

// Repos returns the repositories that have a finished response here.
func (r *Responses) Repos() []manifest.RepoID { return r.finished.Groups() }

func (r *Responses) forgetRunning(match func(Key) bool) {
	for key, old := range r.running {
		if match(key) {
			r.forget(old)
		}
	}
}

// Close waits for the producers, which end once their readers have left.
func (r *Responses) Close() {
	r.producers.Wait()
	r.Drop(func(Key) bool { return true })
}
