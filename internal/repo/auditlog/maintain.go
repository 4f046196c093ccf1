package auditlog

import (
	"context"
	"iter"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// Expire deletes the segments whose entries are all older than Retention. cutoff returns when a period that ends now
// began: the caller decides how far to trust the clock, and may lengthen the period.
func (l *Log) Expire(ctx context.Context, cutoff func(period time.Duration) manifest.Time) error {
	oldestKept := cutoff(Retention)
	if oldestKept <= 0 {
		return nil
	}
	return l.eachSegmentFrom(ctx, oldestKept-1, func(batch []segment) error {
		return parallel.Each(ctx, store.Parallel, batch, func(ctx context.Context, s segment) error { return l.store.Delete(ctx, s.key) })
	})
}

// Inspect is the damage.Inspector of the segments. It cannot tell that one is missing.
func (l *Log) Inspect(ctx context.Context) (all []damage.Finding, err error) {
	err = l.eachSegmentFrom(ctx, maxTime, func(batch []segment) error {
		findings, err := damage.InspectEach(ctx, batch, l.inspectSegment)
		all = append(all, findings...)
		return err
	})
	return all, err
}

func (l *Log) inspectSegment(ctx context.Context, s segment) ([]damage.Finding, error) {
	_, err := s.read(ctx, l.store)
	return damage.Found(s.key, err, damage.Finding{Fix: &damage.Fix{
		Description: "Delete the damaged part of the audit log, and give up its entries of " + s.newest.UTC().Format(time.RFC3339),
		Apply:       func(ctx context.Context) error { return l.store.Delete(ctx, s.key) },
	}})
}

// eachSegmentFrom calls visit with the segments that segmentsFrom yields, a page at a time.
func (l *Log) eachSegmentFrom(ctx context.Context, newest manifest.Time, visit func([]segment) error) error {
	var batch []segment
	for s, err := range segmentsFrom(ctx, l.store, newest) {
		if err != nil {
			return err
		}
		batch = append(batch, s)
		if len(batch) == store.MaxPage {
			if err := visit(batch); err != nil {
				return err
			}
			batch = nil
		}
	}
	return visit(batch)
}

// segmentsFrom yields the segments that have no entry after the given time, newest first. It passes over keys that it
// does not understand.
func segmentsFrom(ctx context.Context, from store.Immutable, newest manifest.Time) iter.Seq2[segment, error] {
	return func(yield func(segment, error) bool) {
		for entry, err := range store.Ascending(ctx, from, keys.AuditSegmentPrefix, keyBefore(newest)) {
			s, ok := parseKey(entry.Key)
			if (ok || err != nil) && !yield(s, err) {
				return
			}
		}
	}
}
