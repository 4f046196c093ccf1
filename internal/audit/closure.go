package audit

import (
	"context"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/reftable"
	"github.com/refkeeper/refkeeper/internal/snapshot"
)

func (c *checker) closure(ctx context.Context, s *snapshot.Snapshot) error {
	refs, err := s.Refs(ctx)
	if err != nil {
		return err
	}
	if refs.Get(s.Head).ID == object.None && reftable.NewEdit(refs).First(refname.Branches) != "" {
		c.problem("change %d: HEAD names %q, which does not exist", s.Seq, s.Head)
	}
	objects, err := s.Objects(ctx)
	if err != nil {
		return err
	}
	defer objects.Close()
	for _, ref := range objects.BrokenRefs(refs) {
		c.problem("change %d: %q points at %s, which is in no pack", s.Seq, ref.Name, ref.ID)
	}
	for i, p := range s.Packs {
		fmt.Fprintf(c.progress, "Following links: change %d, pack %d of %d\r", s.Seq, i+1, len(s.Packs))
		broken, err := objects.BrokenLinks(ctx, i)
		if err := c.note(err); err != nil {
			return err
		}
		for _, id := range broken {
			c.problem("change %d: %s refers to %s, which is in no pack", s.Seq, manifest.Value{Kind: manifest.KindPack, Blob: p.Data}.Key(), id)
		}
		objects.Close() // One pack on disk at a time.
	}
	return nil
}

// pin checks that a fork's source knows to keep what the fork needs.
func (c *checker) pin(ctx context.Context, s *snapshot.Snapshot) error {
	if s.Origin == (manifest.Origin{}) || s.Origin.Released {
		return nil
	}
	for entry, err := range c.registry.Store.List(ctx, s.Origin.Repo.PinPrefix()+s.Repo.String()) {
		if err != nil {
			return err
		}
		if pin, err := manifest.ParsePin(entry.Key); err == nil && pin.Manifest == s.Origin.Manifest {
			return nil
		}
	}
	// It is gone by right if the fork released it just now.
	now, err := c.registry.Repo(s.Repo).Latest(ctx)
	if err == nil && !now.Origin.Released {
		c.problem("the fork's pin under %s is missing", s.Origin.Repo.PinPrefix())
	}
	return c.note(err)
}
