package events

import (
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/snapshot"
	"github.com/refkeeper/refkeeper/internal/wire"
)

// Event is a transaction that the repository's log shows.
type Event struct {
	repo.LogEntry
	Repo manifest.RepoID
	Name string
	// Before and After enclose its manifest, in which it is transaction Index.
	Before, After Cursor
	Index         int
}

// Describe returns the event's JSON, for a stranger or for someone with a grant.
func (e Event) Describe(stranger bool) wire.RepoEvent {
	data := DescribeEntry(e.LogEntry, stranger)
	return wire.RepoEvent{
		ID: eventID(e.After, fmt.Sprint(e.Index)), Type: data.Action, Timestamp: data.Time,
		Repository: e.Name, RepositoryID: e.Repo.String(), Seq: e.Seq, Digest: e.After.Digest.String(), Data: &data,
	}
}

// eventID is the same on every node, and differs between histories. It has no
// full stop, which a signature uses as a separator.
func eventID(at Cursor, part string) string {
	return fmt.Sprintf("%d_%x_%s", at.Seq, at.Digest[:16], part)
}

// Gap returns what stands in for the events that were lost when Read refused a
// cursor, and the cursor to go on from.
func Gap(ctx context.Context, latest *snapshot.Snapshot, lost Cursor, refusal error) ([]wire.RepoEvent, Cursor, error) {
	// Nothing shows where two histories parted, so only what comes next is sure to be new.
	resume, reason := latest.Link, "other_history"
	if !errors.Is(refusal, ErrOtherHistory) {
		var err error
		if resume, err = latest.LinkTo(ctx, Oldest(latest).Seq); err != nil {
			return nil, lost, err
		}
		reason = "not_retained"
	}
	at := After(resume)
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

// Gone reports whether Read refused a cursor for good.
func Gone(err error) bool {
	return errors.Is(err, ErrOtherHistory) || errors.Is(err, snapshot.ErrNotRetained)
}
