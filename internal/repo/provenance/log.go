package provenance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

const (
	// maxLogEntries bounds the changes and ref updates that one search reads.
	maxLogEntries = 500_000
	// earlierChanges is how many changes before the queried time are read, to find who first pushed what arrived later.
	earlierChanges = 10_000
)

var errTooMuchHistory = fault.New(fault.TooLarge, `too large: there is too much history to search: give a later time as "since"`)

// loggedUpdate is a pushed update, and the time of its change.
type loggedUpdate struct {
	manifest.PushedUpdate
	time manifest.Time
}

// log is the part of a repository's log that a search needs.
type log struct {
	// start is the state before the first of the updates. It is nil if they go back to an empty repository.
	start *snapshot.Snapshot
	// beforeRepacks are the last states before each full repack that dropped objects.
	beforeRepacks []*snapshot.Snapshot
	// updates are in order, oldest first.
	updates []loggedUpdate
}

func readLog(ctx context.Context, latest *snapshot.Snapshot, since manifest.Time) (read log, _ error) {
	earlier := 0
	prunes := latest.Prunes
	for change, err := range latest.History(ctx, latest.Horizon) {
		if err != nil {
			return read, err
		}
		if change.Time < since {
			earlier++
		}
		if change.Prunes != prunes {
			prunes = change.Prunes
			read.beforeRepacks = append(read.beforeRepacks, change)
		}
		startedEmpty := change.Seq == 1 && change.Origin == manifest.Origin{}
		if !startedEmpty && (change.Seq == latest.Horizon || earlier > earlierChanges) {
			read.start = change
			break
		}
		transactions, err := change.Log(ctx)
		if err != nil {
			return read, err
		}
		for _, transaction := range slices.Backward(transactions) {
			for _, update := range transaction.PushedUpdates() {
				read.updates = append(read.updates, loggedUpdate{update, change.Time})
			}
		}
		if int(latest.Seq-change.Seq)+len(read.updates) > maxLogEntries {
			return read, errTooMuchHistory
		}
	}
	if since != 0 && earlier == 0 && latest.Horizon > 1 {
		return read, fmt.Errorf("%s is %w, which begins at %s",
			since.UTC().Format(time.RFC3339), snapshot.ErrNotRetained, read.start.Time.UTC().Format(time.RFC3339))
	}
	slices.Reverse(read.updates)
	return read, nil
}
