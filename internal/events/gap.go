package events

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/damage"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/snapshot"
	"github.com/refkeeper/refkeeper/internal/wire"
)

const repairAction = manifest.Action("repair")

// unreadable is Read's error when damage hides the changes after a cursor, up to last.
type unreadable struct {
	last  Cursor
	cause error
}

func (u *unreadable) Error() string {
	return fmt.Sprintf("%v: repair the repository, or go on without these events from the cursor %s", u.cause, u.last)
}

func (u *unreadable) Unwrap() error { return u.cause }

// Gone reports whether Read refused a cursor, so that only a Gap leads on from it.
func Gone(err error) bool {
	_, damaged := errors.AsType[*unreadable](err)
	return damaged || errors.Is(err, ErrOtherHistory) || errors.Is(err, snapshot.ErrNotRetained)
}

// IsRepair reports whether e is a repair. Its manifest may have taken the place of
// another with the same number and parent.
func (e Event) IsRepair() bool { return e.Action == repairAction }

// Gap returns what stands in for the events that were lost when Read refused a
// cursor, and the cursor to go on from.
func Gap(ctx context.Context, latest *snapshot.Snapshot, lost Cursor, refusal error) ([]wire.RepoEvent, Cursor, error) {
	at, reason, err := resume(ctx, latest, lost, refusal)
	if err != nil {
		return nil, lost, err
	}
	gap := wire.RepoEvent{
		ID: eventID(at, fmt.Sprint("gap_", lost.Seq)), Type: "gap", Timestamp: latest.Time.UTC(),
		Repository: latest.Name, RepositoryID: latest.Repo.String(), Seq: at.Seq, Digest: at.Digest.String(),
		Gap: &wire.Gap{After: lost.Seq, Reason: reason},
	}
	if !latest.Tombstone.Emptied {
		return []wire.RepoEvent{gap}, at, nil
	}
	// The deletion's own manifest is swept, and the receiver has nothing left to ask.
	entry := repo.LogEntry{Seq: at.Seq, Time: latest.Tombstone.Time, Transaction: manifest.Transaction{Action: manifest.Delete}}
	deletion := Event{LogEntry: entry, Repo: latest.Repo, Name: latest.Name, After: at}.Describe(false)
	deletion.ID = eventID(at, "delete")
	return []wire.RepoEvent{gap, deletion}, at, nil
}

func resume(ctx context.Context, latest *snapshot.Snapshot, lost Cursor, refusal error) (at Cursor, reason string, err error) {
	if u, damaged := errors.AsType[*unreadable](refusal); damaged {
		return u.last, "damaged", nil
	}
	if errors.Is(refusal, ErrOtherHistory) {
		at, err = beforeRepair(ctx, latest, lost)
		return at, "other_history", err
	}
	link, err := linkOrDamage(ctx, latest, Oldest(latest).Seq)
	return After(link), "not_retained", err
}

// linkOrDamage returns the link to manifest seq, or to the damaged one on the way to
// it. Only that one leads to those between the two.
func linkOrDamage(ctx context.Context, latest *snapshot.Snapshot, seq uint64) (manifest.Link, error) {
	link, err := latest.LinkTo(ctx, seq)
	if damage.Is(err) {
		return link, nil
	}
	return link, err
}

// beforeRepair returns the cursor before the last repair that went back past lost.
// Without one in recent history nothing shows where the two histories parted, so
// only what follows latest is sure to be new.
func beforeRepair(ctx context.Context, latest *snapshot.Snapshot, lost Cursor) (Cursor, error) {
	wentBack := func(t manifest.Transaction) bool {
		return t.Action == repairAction && 0 < t.Restored && t.Restored < lost.Seq
	}
	// One by one: History reads ahead, into the damage that a repair may have left behind it.
	for s := latest; s.Seq >= max(latest.Horizon, 2) && latest.Seq-s.Seq < maxScanned; {
		transactions, err := s.Log(ctx)
		if slices.ContainsFunc(transactions, wentBack) {
			return After(s.Ancestors[0]), nil
		}
		if err == nil {
			s, err = s.At(ctx, s.Seq-1)
		}
		if damage.Is(err) || errors.Is(err, snapshot.ErrNotRetained) {
			break
		}
		if err != nil {
			return lost, err
		}
	}
	return After(latest.Link), nil
}
