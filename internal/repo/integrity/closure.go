package integrity

import (
	"context"
	"fmt"
	"io"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/format/reftable"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// CheckClosure checks that the packs of s hold every object that its refs and packs link to. It
// skips the links of the packs in known, which an earlier check has covered.
func CheckClosure(ctx context.Context, s *snapshot.Snapshot, known []manifest.Pack) (Report, error) {
	c := &checker{progress: io.Discard, faulty: map[string]bool{}}
	err := c.checkClosure(ctx, s, Content, known)
	return c.report, err
}

// checkClosure checks that the packs hold every object that a ref, or a pack that is not in known, refers to.
func (c *checker) checkClosure(ctx context.Context, snap *snapshot.Snapshot, part Part, known []manifest.Pack) error {
	refs, err := snap.Refs(ctx)
	if err != nil {
		return err
	}
	objects := snap.Objects()
	defer objects.Close()
	brokenRefs, err := objects.BrokenRefs(ctx, refs)
	if err != nil {
		return err
	}
	for _, ref := range brokenRefs {
		c.recordProblem(part, "change %d: %q points at %s, which is in no pack", snap.Seq, ref.Name, ref.ID)
	}
	for i, listed := range snap.Packs {
		if manifest.IndexOfPack(known, listed) >= 0 {
			continue
		}
		fmt.Fprintf(c.progress, "Following links: change %d, pack %d of %d\r", snap.Seq, i+1, len(snap.Packs))
		broken, err := objects.BrokenLinks(ctx, i)
		if err := c.recordIfDamage(Fault{Part: part}, err); err != nil {
			return err
		}
		for _, id := range broken {
			c.recordProblem(part, "change %d: %s refers to %s, which is in no pack", snap.Seq, manifest.Value{Kind: manifest.KindPack, Blob: listed.Data}.Key(), id)
		}
		objects.CloseWholePacks() // One pack on disk at a time.
	}
	return nil
}

// checkState checks a state's HEAD, and the closure of all its packs.
func (c *checker) checkState(ctx context.Context, snap *snapshot.Snapshot, part Part) error {
	refs, err := snap.Refs(ctx)
	if err != nil {
		return err
	}
	if refs.Get(snap.Head).ID == object.None && reftable.NewEdit(refs).First(refname.Branches) != "" {
		c.recordProblem(part, "change %d: HEAD names %q, which does not exist", snap.Seq, snap.Head)
	}
	return c.checkClosure(ctx, snap, part, nil)
}
