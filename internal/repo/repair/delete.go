package repair

import (
	"context"
	"errors"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// Delete deletes a repository that is too damaged to be opened, which frees its name. If only the name's record
// was damaged, it repairs that and returns no snapshot. The caller must then still delete the repository.
func (s *Service) Delete(ctx context.Context, name string, actor manifest.Actor) (*snapshot.Snapshot, error) {
	subject, err := s.findByName(ctx, name, true)
	if err != nil {
		return nil, err
	}
	if _, err := applyFixes(ctx, subject.nameFindings); err != nil {
		return nil, err
	}
	repo := s.Registry.Repo(subject.ID)
	if _, err := repo.Latest(ctx); !errors.Is(err, store.ErrCorrupt) {
		return nil, err
	}
	if err := s.publishTombstone(ctx, subject, actor); err != nil {
		return nil, err
	}
	return repo.Latest(ctx)
}

// publishTombstone publishes a tombstone with the content of the newest manifest that can be read. Unreadable
// manifests stay in its chain, so sweeps keep all that they may name for the retention period. If several
// manifests may be the newest, it picks none of them, and gives the tombstone a parent link that leads to no
// manifest. That protects all of them in the same way.
func (s *Service) publishTombstone(ctx context.Context, subject Subject, actor manifest.Actor) error {
	manifests, err := s.readChain(ctx, subject.ID)
	if err != nil {
		return err
	}
	if len(manifests.heads) > 1 {
		manifests.heads = []manifest.Link{manifests.missingLink(manifests.headSeq())}
	}
	base, err := manifests.newestReadable(ctx)
	if err != nil {
		return err
	}
	if base == nil {
		base = snapshot.Empty(manifests.blobs, manifests.id, object.SHA1)
		base.Name = subject.Name
		base.AnyFormat = true
		base.Horizon = max(manifests.headSeq(), 1)
		base.Origin = manifest.UnknownOrigin()
	}
	next := newChild(base.Manifest, base.Link,
		manifest.Transaction{Action: manifest.Repair, Actor: actor, Restored: base.Seq},
		manifest.Transaction{Action: manifest.Delete, Actor: actor})
	next.Seq = manifests.headSeq() + 1
	next.Ancestors = nil
	for seq := manifests.headSeq(); seq > 0; seq &= seq - 1 { // This is the skip list of manifest.Child.
		next.Ancestors = append(next.Ancestors, manifests.linkTo(seq, base))
	}
	next.Tombstone = manifest.Tombstone{Time: next.Time, NameReleased: next.Tombstone.NameReleased, Emptied: next.Tombstone.Emptied}
	next.Public = next.Public && base.Seq == manifests.headSeq()
	manifests.invalidateAssumptions(&next)
	if base.Seq < manifests.headSeq() {
		// If the base's own annotations are damaged, they let nothing through, and must not prevent the deletion.
		err := s.carryAnnotations(ctx, base, []Dropped{{Seq: manifests.headSeq(), Unreadable: true}}, &next)
		if err != nil && !damage.Is(err) {
			return err
		}
	}
	return s.overwritePointer(ctx, manifests, &next)
}

// linkTo returns the link to an ancestor of the heads, or a missingLink if that is not known.
func (c *chain) linkTo(seq uint64, base *snapshot.Snapshot) manifest.Link {
	known := slices.Concat([]manifest.Link{base.Link}, base.Ancestors, c.candidates(seq))
	if i := slices.IndexFunc(known, func(l manifest.Link) bool { return l.Seq == seq }); i >= 0 {
		return known[i]
	}
	return c.missingLink(seq)
}

// missingLink stands for a manifest that is not known. It has no digest, so loading it fails as for
// a lost manifest.
func (c *chain) missingLink(seq uint64) manifest.Link {
	return manifest.Link{Seq: seq, Epoch: c.maxEpoch}
}
