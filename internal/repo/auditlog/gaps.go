package auditlog

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

const (
	// maxCheckedRepos is how many repositories' records of the last checked manifest stay in memory.
	maxCheckedRepos = 1 << 17
	// formatTrustedFor is how long FillGaps believes that the store has format 1, so that a patrol does not read
	// the format for each repository.
	formatTrustedFor = time.Second
)

// FillGaps stores the entries that the log lacks for the manifests up to latest. It must be called from time to time
// for each repository, and before a sweep deletes manifests.
//
// A record holds the number of the last manifest that was checked, so the work is in proportion to what has changed
// since. Any doubt, such as a lost record or an entry that another node still has queued, costs at most a duplicate.
func (l *Log) FillGaps(ctx context.Context, latest *snapshot.Snapshot) error {
	checked, _ := l.checked.Get(latest.Repo)
	if checked >= latest.Seq || time.Since(latest.Time.UTC()) > Retention || l.hadFormat1Lately() {
		return nil
	}
	hasLog, err := l.storeHasLog(ctx)
	if !hasLog {
		return err
	}
	key := keys.AuditCheckedPrefix + latest.Repo.String()
	checked, err = record.Load[uint64](ctx, l.store, key)
	if err != nil && !errors.Is(err, store.ErrCorrupt) {
		return err
	}
	if checked < latest.Seq {
		err := l.fill(ctx, latest, max(checked+1, latest.Horizon))
		if damage.Is(err) {
			// The record stays as it is, so these manifests are checked again, perhaps after a repair.
			l.logger.Warn("the audit log may lack changes whose manifests cannot be read", "repository", latest.Name, "error", err)
			return nil
		}
		if err != nil {
			return err
		}
		// The swap also makes the segments durable.
		checked, err = record.UpdateOrReset(ctx, l.store, key, func(stored *uint64) bool {
			behind := *stored < latest.Seq
			*stored = max(*stored, latest.Seq)
			return behind
		})
		if err != nil {
			return err
		}
	}
	l.checked.Put(latest.Repo, checked)
	return nil
}

func (l *Log) hadFormat1Lately() bool {
	seen := l.sawFormat1.Load()
	return !l.upgraded.Load() && seen != nil && time.Since(*seen) < formatTrustedFor
}

// fill stores the missing entries of the manifests from the one numbered first up to latest. Of those that have
// entries in the log, it reads only a few, on its way to the others.
func (l *Log) fill(ctx context.Context, latest *snapshot.Snapshot, first uint64) error {
	if err := l.writeQueue(ctx); err != nil {
		return err
	}
	since := latest.Time
	oldest, err := latest.At(ctx, first)
	if err == nil {
		since = oldest.Time
	} else if !damage.Is(err) {
		return err
	}
	recorded, err := l.coverage.recorded(ctx, latest.Repo, since, latest.Time)
	if err != nil {
		return err
	}
	f := filler{store: l.store, reached: latest}
	for last := latest.Seq; last >= first; last-- {
		if recorded[last] {
			continue
		}
		start := last
		for start > first && !recorded[start-1] {
			start--
		}
		if err := f.copyManifests(ctx, start, last); err != nil {
			return err
		}
		last = start
	}
	return cmp.Or(writeSegments(ctx, l.store, f.entries), f.damage)
}

// filler copies entries from a chain of manifests to the log, from the newest manifest to the oldest.
type filler struct {
	store store.Immutable
	// reached is the oldest manifest that was read.
	reached *snapshot.Snapshot
	// entries are not stored yet, and have size bytes.
	entries []Entry
	size    int
	// damage is the first error about a manifest or a journal that was passed over.
	damage error
}

func (f *filler) copyManifests(ctx context.Context, first, last uint64) error {
	newest, err := f.reached.At(ctx, last)
	for damage.Is(err) && last > first {
		f.damage = cmp.Or(f.damage, err)
		last--
		newest, err = f.reached.At(ctx, last)
	}
	if err != nil {
		return f.passOverDamage(err)
	}
	for s, err := range newest.History(ctx, first) {
		var transactions []manifest.Transaction
		if err == nil {
			f.reached = s
			transactions, err = s.Log(ctx)
		}
		if err := f.passOverDamage(err); err != nil {
			return err
		}
		if err := f.add(ctx, entriesOf(s, transactions)); err != nil {
			return err
		}
	}
	return nil
}

func (f *filler) passOverDamage(err error) error {
	if !damage.Is(err) {
		return err
	}
	f.damage = cmp.Or(f.damage, err)
	return nil
}

func (f *filler) add(ctx context.Context, entries []Entry) error {
	f.entries = append(f.entries, entries...)
	f.size += sizeOf(entries)
	if f.size < targetSegmentSize {
		return nil
	}
	full := f.entries
	f.entries, f.size = nil, 0
	return writeSegments(ctx, f.store, full)
}
