package contents

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/revwalk"
)

const (
	// maxLastChangeWalk is how many commits LastChanges looks at.
	maxLastChangeWalk = 5000
	// coldTimeoutFactor lengthens its timeout on a cold node, where most of the time goes to waiting for the store.
	coldTimeoutFactor = 4
)

// LastChanges finds, by name, the commit that "git log -1" shows for each of a directory's entries. It
// leaves out those that it has not found after a long walk, or within the timeout.
func (r *Reader) LastChanges(ctx context.Context, at Place, entries []Entry, timeout time.Duration) (map[string]Commit, error) {
	history := r.objects.Unchecked.History
	tip, err := history.RequireNumber(ctx, at.Commit)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name
	}
	if history.IsCold() {
		timeout *= coldTimeoutFactor
	}
	walkCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	walker := revwalk.New(history, revwalk.Budget{Commits: maxLastChangeWalk, CommitBytes: maxParsedObject, TreeSize: maxParsedObject})
	found, err := walker.LastChanges(walkCtx, tip, at.Path.names(), names)
	if err != nil && !errors.Is(err, pack.ErrDeclined) && !errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	commits, err := r.readSmallCommits(ctx, slices.Compact(slices.Sorted(maps.Values(found))))
	byName := map[string]Commit{}
	for name, n := range found {
		if commit, ok := commits[n]; ok {
			byName[name] = commit
		}
	}
	return byName, err
}

// readSmallCommits leaves out any commit that is large, or that would make them too large together.
func (r *Reader) readSmallCommits(ctx context.Context, numbers []pack.Number) (map[pack.Number]Commit, error) {
	r.objects.Unchecked.PrefetchContents(ctx, numbers)
	commits := map[pack.Number]Commit{}
	bytesLeft := int64(maxParsedObject)
	for _, n := range numbers {
		data, err := r.objects.Unchecked.Content(ctx, n, min(maxSmallObject, bytesLeft))
		if errors.Is(err, pack.ErrDeclined) {
			continue
		}
		if err == nil {
			commits[n], err = hashCommit(r.Format, data)
		}
		if err != nil {
			return nil, err
		}
		bytesLeft -= int64(len(data))
	}
	return commits, nil
}
