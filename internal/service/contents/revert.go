package contents

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
	"github.com/refkeeper/refkeeper/internal/repo/provenance"
)

// maxSearchedCommits is how far down a branch a revert looks for its commits, to put them in order.
const maxSearchedCommits = 10_000

// RevertRequest asks to undo either some commits, or what one user has brought to a branch.
type RevertRequest struct {
	PickRequest
	User string
	// Since, unless it is zero, limits User's changes to those that reached the branch from then on.
	Since time.Time
	// Author defaults to the caller.
	Author object.Person
}

// Revert undoes changes by new commits, newest first. It compares a merge with its first parent.
func (w *Writer) Revert(ctx context.Context, r RevertRequest) (picked Picked, err error) {
	target, err := w.pickTarget(r.PickRequest)
	if err != nil {
		return picked, err
	}
	author, err := withDefaults(r.Author, object.Person{Name: w.caller.User, Time: time.Now().UTC()})
	if err != nil {
		return picked, err
	}
	changes, err := w.changesToRevert(ctx, r, target)
	if err != nil {
		return picked, err
	}
	if len(changes) > landing.MaxPicks {
		return picked, landing.ErrTooManyPicks
	}
	var picks []landing.Pick
	for _, change := range changes {
		message, err := w.revertMessage(ctx, change)
		if err != nil {
			return picked, err
		}
		description := object.Description{Author: author.String(), Message: message}
		picks = append(picks, landing.Pick{From: change.After, To: change.Before, Description: description})
		picked.Commits = append(picked.Commits, change.Commits...)
	}
	picked.Landed, err = w.landPicks(ctx, r.PickRequest, target, landing.Revert, picks)
	return picked, err
}

func (w *Writer) changesToRevert(ctx context.Context, r RevertRequest, target object.Ref) (changes []provenance.Change, err error) {
	user := strings.TrimSpace(r.User)
	if (user == "") == (len(r.Commits) == 0) || user == "" && !r.Since.IsZero() {
		return nil, invalid(`give either "commits", or "user" and perhaps "since"`)
	}
	if user != "" {
		query := provenance.Query{Branch: target.Name, User: user}
		if !r.Since.IsZero() {
			query.Since = manifest.At(r.Since)
		}
		err = w.service.Git.Queries.Do(ctx, func() error {
			changes, err = provenance.Changes(ctx, w.Snapshot, query)
			return err
		})
		return changes, err
	}
	commits, err := w.commitsAt(ctx, r.Commits)
	if err != nil {
		return nil, err
	}
	for _, commit := range commits {
		changes = append(changes, provenance.Change{Before: cmp.Or(commit.Parents...), After: commit.ID, Commits: []object.ID{commit.ID}})
	}
	return changes, w.sortNewestFirst(ctx, changes, target.ID)
}

// sortNewestFirst puts changes in the order of a branch's log, since a later commit is in the way of undoing an earlier one.
// Those that it does not find there keep their order, at the end.
func (w *Writer) sortNewestFirst(ctx context.Context, changes []provenance.Change, tip object.ID) error {
	sorted := 0
	page := Page{Limit: 100}
	for more := true; more && sorted < len(changes)-1 && page.Skip < maxSearchedCommits; page.Limit *= 4 {
		var commits []Commit
		var err error
		commits, more, err = w.History(ctx, tip, Path{}, page)
		if err != nil {
			return err
		}
		for _, commit := range commits {
			if i := slices.IndexFunc(changes[sorted:], func(c provenance.Change) bool { return c.After == commit.ID }); i >= 0 {
				found := changes[sorted+i]
				copy(changes[sorted+1:], changes[sorted:sorted+i])
				changes[sorted] = found
				sorted++
			}
		}
		page.Skip += len(commits)
	}
	return nil
}

// revertMessage returns a message like that of "git revert".
func (w *Writer) revertMessage(ctx context.Context, change provenance.Change) (string, error) {
	commit, err := w.Commit(ctx, change.After)
	if err != nil {
		return "", err
	}
	subject, _, _ := strings.Cut(strings.TrimSpace(commit.Message), "\n")
	var message strings.Builder
	fmt.Fprintf(&message, "Revert \"%.200s\"\n\n", subject)
	for _, id := range change.Commits {
		fmt.Fprintf(&message, "This reverts commit %s.\n", id)
	}
	return landing.CleanMessage(message.String())
}
