package auditlog

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	hourLength = manifest.Time(time.Hour / time.Millisecond)
	// settleTime is how long after a change its segment is expected in the store.
	settleTime      = 3 * batchDelay
	maxCoverageSize = 64 << 20
)

// coverage says which manifests have their entries in the store. It indexes the log by the hour, so that a patrol
// reads each segment once, however many repositories it visits. It may overlook a segment that was stored late.
type coverage struct {
	store store.Immutable
	// using admits one user of the indexes at a time.
	using *semaphore.Weighted
	hours *lru.Cache[manifest.Time, *hourIndex]
}

// hourIndex indexes the segments whose newest entries are within one hour.
type hourIndex struct {
	start  manifest.Time
	listed time.Time
	// digests are those of the segments that were read.
	digests   map[string]bool
	manifests map[manifest.RepoID][]uint64
	count     int
}

func newCoverage(s store.Immutable) *coverage {
	return &coverage{store: s, using: semaphore.NewWeighted(1), hours: lru.New[manifest.Time](maxCoverageSize, (*hourIndex).size)}
}

// size estimates the index's memory.
func (h *hourIndex) size() int64 {
	return int64(256 + 64*len(h.digests) + 64*len(h.manifests) + 16*h.count)
}

// recorded returns the numbers of a repository's manifests that the log has, among those published from one time
// to another. It may return others too.
func (c *coverage) recorded(ctx context.Context, repo manifest.RepoID, from, to manifest.Time) (map[uint64]bool, error) {
	if err := c.using.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.using.Release(1)
	now := time.Now()
	from = max(from, manifest.At(now.Add(-Retention)))
	to = min(to, manifest.At(now)) + maxSpan
	recorded := map[uint64]bool{}
	for start := from - from%hourLength; start <= to; start += hourLength {
		hour, found := c.hours.Get(start)
		if !found {
			hour = &hourIndex{start: start, digests: map[string]bool{}, manifests: map[manifest.RepoID][]uint64{}}
		}
		if hour.listed.Before(min(to, start+hourLength).UTC().Add(settleTime)) {
			err := hour.update(ctx, c.store)
			c.hours.Put(start, hour)
			if err != nil {
				return nil, err
			}
		}
		for _, seq := range hour.manifests[repo] {
			recorded[seq] = true
		}
	}
	return recorded, nil
}

// update adds the segments that the index lacks. A damaged segment counts as empty.
func (h *hourIndex) update(ctx context.Context, from store.Immutable) error {
	began := time.Now()
	var unread []segment
	for s, err := range segmentsFrom(ctx, from, h.start+hourLength-1) {
		if err != nil {
			return err
		}
		if s.newest < h.start {
			break
		}
		if !h.digests[s.digest] {
			unread = append(unread, s)
		}
	}
	for batch := range slices.Chunk(unread, readBatchSize) {
		read, err := parallel.Map(ctx, store.Parallel, batch, func(ctx context.Context, s segment) ([]Entry, error) {
			entries, err := s.read(ctx, from)
			if errors.Is(err, store.ErrCorrupt) {
				return nil, nil
			}
			return entries, err
		})
		if err != nil {
			return err
		}
		for i, s := range batch {
			h.add(s, read[i])
		}
	}
	h.listed = began
	return nil
}

func (h *hourIndex) add(s segment, entries []Entry) {
	h.digests[strings.Clone(s.digest)] = true
	for _, entry := range slices.CompactFunc(entries, sameManifest) {
		if c := entry.Change; c != nil {
			h.manifests[c.Repo] = append(h.manifests[c.Repo], c.Seq)
			h.count++
		}
	}
}
