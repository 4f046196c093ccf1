package auditlog

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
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
	// parallelGaps is how many of a repository's gaps are read at once.
	parallelGaps = 32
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
	var firstDamage error
	from := latest
	for batch := range slices.Chunk(findGaps(recorded, first, latest.Seq), parallelGaps) {
		// Start from the newest gap's manifest, since the other gaps take fewer reads to reach from there. If that
		// manifest cannot be read, the newest gap's filler reports the error.
		if nearer, err := from.At(ctx, batch[0].last); err == nil {
			from = nearer
		}
		damaged := make([]error, len(batch))
		err := parallel.Range(ctx, parallelGaps, len(batch), func(ctx context.Context, i int) error {
			f := filler{store: l.store}
			err := f.fill(ctx, from, batch[i])
			damaged[i] = f.damage
			return err
		})
		if err != nil {
			return err
		}
		firstDamage = cmp.Or(firstDamage, cmp.Or(damaged...))
	}
	return firstDamage
}

// gap is a run of manifests that have no entries in the log. Most gaps are the server's own upkeep, which needs none.
type gap struct{ first, last uint64 }

// findGaps returns the gaps between two manifests, newest first.
func findGaps(recorded map[uint64]bool, first, last uint64) (gaps []gap) {
	for seq := last; seq >= first; seq-- {
		switch {
		case recorded[seq]:
		case seq == last || recorded[seq+1]:
			gaps = append(gaps, gap{seq, seq})
		default:
			gaps[len(gaps)-1].first = seq
		}
	}
	return gaps
}

// filler copies the entries of one gap from the chain of manifests to the log.
type filler struct {
	store store.Immutable
	// entries are not stored yet, and have size bytes.
	entries []Entry
	size    int
	// damage is the first error about a manifest or a journal that was passed over.
	damage error
}

// fill reaches the gap from a manifest that is no older.
func (f *filler) fill(ctx context.Context, from *snapshot.Snapshot, g gap) error {
	newest, err := from.At(ctx, g.last)
	for damage.Is(err) && g.last > g.first {
		f.damage = cmp.Or(f.damage, err)
		g.last--
		newest, err = from.At(ctx, g.last)
	}
	if err != nil {
		return f.passOverDamage(err)
	}
	for s, err := range newest.History(ctx, g.first) {
		var transactions []manifest.Transaction
		if err == nil {
			transactions, err = s.Log(ctx)
		}
		if err := f.passOverDamage(err); err != nil {
			return err
		}
		if err := f.add(ctx, entriesOf(s, transactions)); err != nil {
			return err
		}
	}
	return writeSegments(ctx, f.store, f.entries)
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
