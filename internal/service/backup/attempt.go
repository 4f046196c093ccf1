package backup

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/repo/blobs"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// maxAttempts is how often the copy of one repository is tried while sweeps keep deleting values that it needs. Each
// attempt reuses what the earlier ones copied.
const maxAttempts = 100

var errKeptChanging = errors.New("the repository kept changing in the source while it was copied: run the copy again")

// attempt is one try at copying a repository, in the state that one value of its pointer names.
type attempt struct {
	*copier
	repo  *repository
	blobs *blobs.Store

	link manifest.Link
	head *snapshot.Snapshot
	// dstHead is the destination's current state, or nil if it has none that can be trusted.
	dstHead *manifest.Manifest
	// verified is a state whose packs are known to hold every object that it needs: dstHead, or the origin of a new
	// fork.
	verified *manifest.Manifest
}

// copyRepository copies one repository. If a value is missing, it reads the pointer again to tell a sweep from damage:
// nothing is deleted until a new manifest has raised the epoch or released the fork's pin. alone says that no other
// repository is being copied at the same time. Without it, a step that involves others fails with errForksFirst or errNameFirst.
func (c *copier) copyRepository(ctx context.Context, r *repository, alone bool) error {
	var last *attempt
	var lastErr error
	for range maxAttempts {
		current := &attempt{copier: c, repo: r, blobs: blobs.New(copyOnRead{c.dst, c.values}, c.Scratch)}
		err := current.readSourceHead(ctx)
		switch {
		case err == nil && current.head == nil:
			return lastErr // The repository has a name, but no manifest yet.
		case last != nil && !current.sourceChangedSince(last):
			return lastErr
		case err == nil:
			err = current.run(ctx, alone)
		}
		if errors.Is(err, errRenamedAgain) {
			last = nil
			continue
		}
		if !isDamage(err) {
			return err
		}
		last, lastErr = current, err
	}
	return errKeptChanging
}

// sourceChangedSince reports whether the source has changed since the last attempt in a way that explains a missing value.
func (a *attempt) sourceChangedSince(last *attempt) bool {
	if a.head == nil || last.head == nil {
		return a.link != last.link
	}
	return a.head.Epoch != last.head.Epoch || a.head.Origin != last.head.Origin
}

func (a *attempt) readSourceHead(ctx context.Context) (err error) {
	pointer := a.repo.pointer
	pointer.src, err = load(ctx, a.src, pointer.key)
	if err != nil || !pointer.inSource() {
		return inSource(err)
	}
	if a.link, err = a.repo.pointerTarget(pointer.src); err != nil {
		return inSource(err)
	}
	from := a.blobs
	if a.repo.keepContent {
		from = blobs.New(a.src, a.Scratch) // This manifest must not be copied to the destination.
	}
	a.head, err = snapshot.Load(ctx, from, a.repo.id, a.link)
	if err == nil && len(a.head.FormerNames) > 0 && a.head.Live() {
		a.repo.name = a.head.Name // Several records list it.
	}
	return err
}

func (a *attempt) run(ctx context.Context, alone bool) error {
	// If the destination's pointer or manifest is absent or damaged, old is nil and nothing there is trusted.
	old, link, err := a.repo.readHead(ctx, blobs.New(a.dst, a.Scratch), a.repo.pointer.dst)
	if err != nil && !isDamage(err) {
		return inDestination(err)
	}
	version := a.head.Version
	if old != nil {
		version = max(version, old.Version)
	}
	if err := a.raiseFormat(ctx, version); err != nil {
		return err
	}
	if a.repo.keepContent && !a.head.Deleted() {
		return errKeptChanging
	}
	if old != nil && !old.Tombstone.Emptied && (a.repo.keepContent || a.head.Tombstone.Emptied) {
		a.repo.keepContent = true
		if err := a.keepDeleted(ctx, old, link, alone); err != nil || !a.CheckAll {
			return err
		}
		return a.values.withSlot(ctx, old.Size(), func() error { return a.checkWith(ctx, a.repo.pointer.dst) })
	}
	if !a.CheckAll && !a.repo.rolledBack {
		a.dstHead, a.verified = old, old
	}
	// The source has released the fork's pin, and the destination has not yet.
	releasesPin := a.head.Origin.Released && a.repo.pointer.inDestination() && (old == nil || !old.Origin.Released)
	if releasesPin && !alone {
		return errForksFirst
	}
	for _, step := range []func(context.Context) error{a.copyOrigin, a.copyHistory, a.copyLFS, a.verifyCopy} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if releasesPin {
		if err := a.updateForks(ctx, a.repo); err != nil {
			return err
		}
	}
	if err := a.copyNewName(ctx, old, alone); err != nil {
		return err
	}
	a.repo.updated = a.repo.updated || !a.repo.pointer.upToDate()
	return a.copyMutable(ctx, a.repo.pointer)
}
