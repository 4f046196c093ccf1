// Package naming passes a name from one repository to another, so that the two never both answer to it.
//
// A repository answers to a name only while the name's record is bound to it and its manifest has
// that name. The record moves only after the manifest rules out that the repository answers to the
// name again: it has another name and no intent to take this one, or it is a tombstone that has
// released the name.
package naming

import (
	"cmp"
	"context"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// Pass binds a name to the repository to. holder is the repository that the caller found the name
// bound to, or nil. Pass reports false if that has changed, or if the holder is live under the name.
//
// The holder gives up the name between the read of the record and its swap, and Pass rewrites even a
// record that is bound to the right repository already. So if the holder starts a rename to this
// name meanwhile, either it finds the record moved, or it makes the swap fail.
func Pass(ctx context.Context, registry *publish.Registry, name string, holder *snapshot.Snapshot, to manifest.RepoID) (passed bool, err error) {
	var releaseErr error
	wasBoundElsewhere := false
	_, err = record.Update(ctx, registry.Store, names.Key(name), func(b *names.Binding) bool {
		if b.ID == to && wasBoundElsewhere { // The record was rewritten meanwhile, as by a swap whose reply was lost.
			passed = true
			return false
		}
		wasBoundElsewhere = b.ID != to
		switch {
		case b.ID == to:
			passed = true
		case holder == nil:
			passed = !b.Exists()
		case b.ID == holder.Repo:
			passed, releaseErr = release(ctx, registry.Repo(holder.Repo), name, holder.Manifest)
		default:
			passed = false
		}
		if passed {
			b.PassTo(to)
		}
		return passed
	})
	err = cmp.Or(releaseErr, err)
	return passed && err == nil, err
}

// release makes a repository give up a name. It reports false if the repository is live under that name, or if it
// was created, renamed or deleted anew since the state seen, on which the caller has based its decision.
func release(ctx context.Context, repo *publish.Repo, name string, seen *manifest.Manifest) (released bool, err error) {
	_, err = repo.Publish(ctx, publish.Change{Alone: true, Apply: func(_ context.Context, draft *publish.Draft) error {
		released = draft.SameName(seen) && releaseIn(draft, name, seen.Tombstone.Time)
		return nil
	}})
	if err != nil {
		// err is not wrapped. It may say that the outcome is unknown, but the change that the
		// user asked for has certainly not been made.
		return false, fmt.Errorf("%w: could not release the name %s: %s", store.ErrUnavailable, name, err.Error())
	}
	return released, nil
}

// releaseIn ignores a later deletion than the given one, since that has a retention period of its own.
func releaseIn(draft *publish.Draft, name string, deleted manifest.Time) bool {
	switch {
	case draft.NotCreated():
		// If the creation is still under way, it loses its swap and looks the name up again.
		draft.Tombstone = manifest.Tombstone{Time: draft.Time, NameReleased: true, Emptied: true}
		draft.Commit(manifest.Transaction{Action: manifest.ReleaseName})
	case draft.WantsName(name):
		draft.Renaming = manifest.RenameIntent{}
		draft.Commit(manifest.Transaction{Action: manifest.CancelRename})
	case draft.Name != "" && !draft.HasName(name), draft.Tombstone.NameReleased:
	case draft.Deleted() && draft.Tombstone.Time == deleted:
		draft.Tombstone.NameReleased = true
		draft.Commit(manifest.Transaction{Action: manifest.ReleaseName})
	default:
		return false
	}
	return true
}
