package repo

import (
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// ErrNotMaker means that a repository is not a fork that the caller made.
var ErrNotMaker = fault.New(fault.Forbidden, "permission denied: only its maker may delete a fork without admin access")

// Delete publishes a tombstone, which keeps the content for the retention period. It works even on
// a damaged repository.
func (l *Lifecycle) Delete(ctx context.Context, name Name, actor manifest.Actor) (*snapshot.Snapshot, error) {
	repo, _, err := l.Repos.open(ctx, name)
	if errors.Is(err, store.ErrCorrupt) {
		tombstone, repairErr := l.Repair.Delete(store.Urgently(ctx), name.text, actor)
		if tombstone != nil || repairErr != nil {
			return tombstone, repairErr
		}
		repo, _, err = l.Repos.open(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	return l.delete(ctx, repo, name, actor, func(*manifest.Manifest) error { return nil })
}

// HasWebhooks reports whether a repository has any webhook.
type HasWebhooks func(context.Context, manifest.RepoID) (bool, error)

// DeleteOwnFork is Delete for an actor who has no right to it, except as the maker of a fork. It fails with
// ErrNotMaker for any other repository, and repairs nothing.
//
// It refuses a fork that has rules or webhooks, or is public. A new fork has none of these settings, and only an
// admin can change them. The maker must not remove them by deleting the fork and creating the name again.
func (l *Lifecycle) DeleteOwnFork(ctx context.Context, name Name, maker string, actor manifest.Actor, hasWebhooks HasWebhooks) (*snapshot.Snapshot, error) {
	repo, state, err := l.Repos.open(ctx, name)
	if err != nil {
		return nil, err
	}
	// A repository's maker never changes, so the publisher need not check it again.
	if state.ForkedBy == "" || state.ForkedBy != maker {
		return nil, ErrNotMaker
	}
	// Webhooks are not in the manifest, so the publisher cannot check for them.
	hooked, err := hasWebhooks(ctx, state.Repo)
	if err != nil {
		return nil, err
	}
	return l.delete(ctx, repo, name, actor, func(fork *manifest.Manifest) error {
		var setting string
		switch {
		case len(fork.Rules) > 0:
			setting = "has rules"
		case fork.Public:
			setting = "is public"
		case hooked:
			setting = "has webhooks"
		default:
			return nil
		}
		return fault.Errorf(fault.Forbidden, "permission denied: %s %s, so deleting it needs admin access", name, setting)
	})
}

// delete publishes a tombstone, unless check refuses the state that it would follow.
func (l *Lifecycle) delete(ctx context.Context, repo *publish.Repo, name Name, actor manifest.Actor, check func(*manifest.Manifest) error) (*snapshot.Snapshot, error) {
	deletion := ifLive(name, func(_ context.Context, draft *publish.Draft) error {
		if err := check(draft.Base.Manifest); err != nil {
			return err
		}
		draft.CommitDeletion(actor)
		return nil
	})
	deletion.FreesSpace = true
	return l.publishAndIndex(ctx, repo, deletion)
}

// publishAndIndex publishes a deletion or an undeletion, and updates the index of forks that expire.
func (l *Lifecycle) publishAndIndex(ctx context.Context, repo *publish.Repo, change publish.Change) (*snapshot.Snapshot, error) {
	state, err := repo.Publish(ctx, change)
	if err != nil {
		return nil, err
	}
	l.Repos.forks.TryUpdate(ctx, state)
	return state, nil
}

// Undelete brings back the newest deleted repository that had name, and calls it newName. If skip
// is positive, it first passes over that many recoverable repositories.
//
// If the repository has kept its name all along, it comes back with its history. Otherwise it comes
// back as a fork of its tombstone. Either way, it no longer expires.
func (l *Lifecycle) Undelete(ctx context.Context, name, newName Name, skip uint, actor manifest.Actor) (restored *snapshot.Snapshot, err error) {
	transaction := manifest.Transaction{Action: manifest.Undelete, Actor: actor}
	for range maxTries {
		var tombstone *snapshot.Snapshot
		tombstone, err = l.lastDeleted(ctx, name, skip)
		if err != nil {
			return nil, err
		}
		if tombstone.Tombstone.NameReleased || newName.key() != name.key() {
			restored, err = l.fork(ctx, tombstone, newFork{name: newName, sourceName: tombstone.Name, scope: AllLFS, transaction: transaction})
		} else {
			restored, err = l.removeTombstone(ctx, tombstone, transaction)
		}
		if !errors.Is(err, errPinTooLate) && !errors.Is(err, errStaleLookup) {
			break
		}
	}
	if errors.Is(err, ErrExists) {
		err = fmt.Errorf("%w: bring the deleted one back under another name, with --as", err)
	}
	return restored, err
}

// removeTombstone makes a deleted repository live again, if it still has its name and its content.
func (l *Lifecycle) removeTombstone(ctx context.Context, tombstone *snapshot.Snapshot, transaction manifest.Transaction) (*snapshot.Snapshot, error) {
	return l.publishAndIndex(ctx, l.Repos.registry.Repo(tombstone.Repo), publish.Change{Alone: true, Apply: func(_ context.Context, draft *publish.Draft) error {
		if !draft.Deleted() || !draft.HasName(tombstone.Name) || draft.Tombstone.NameReleased || draft.Tombstone.Emptied {
			return errStaleLookup
		}
		draft.Tombstone = manifest.Tombstone{}
		draft.Expires = 0
		draft.Commit(transaction)
		return nil
	}})
}

// lastDeleted returns the tombstone of the repository that Undelete is to bring back.
func (l *Lifecycle) lastDeleted(ctx context.Context, name Name, skip uint) (*snapshot.Snapshot, error) {
	ids, err := l.Repos.idsOf(ctx, name)
	if err != nil {
		return nil, err
	}
	refusal := fault.Errorf(fault.Conflict, "refused: %s is not deleted", name)
	var skipped uint
	for _, id := range ids {
		latest, err := l.Repos.latest(ctx, id)
		if err != nil {
			return nil, err
		}
		if !latest.HasName(name.text) { // It was never created, or has just been renamed.
			continue
		}
		hasContent := latest.Deleted() && !latest.Tombstone.Emptied
		switch {
		case hasContent && skipped == skip:
			return latest, nil
		case hasContent:
			skipped++
			refusal = fmt.Errorf("%w: %s has no deleted repository left to bring back after skipping %d", ErrNotFound, name, skipped)
		case latest.Deleted() && skipped == 0:
			refusal = fmt.Errorf("%w: %s was deleted longer ago than the retention period, and its content is gone", ErrNotFound, name)
		}
	}
	return nil, refusal
}
