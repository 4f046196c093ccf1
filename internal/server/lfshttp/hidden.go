package lfshttp

import (
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/access"
	"github.com/refkeeper/refkeeper/internal/lfs"
	"github.com/refkeeper/refkeeper/internal/manifest"
)

// hidden returns the oids of those objects that the caller may not download. A grant covers
// the repository's own uploads. An object that a fork inherited, and for a stranger any
// object, needs a file that points at it and that the caller could fetch. The server's
// admin, who could read it from the fork's source, needs none.
func (c *call) hidden(view *access.View, found []lfs.Object) (map[manifest.Digest]bool, error) {
	doubtful := slices.DeleteFunc(found, func(o lfs.Object) bool { return c.caller.Admin || !view.Stranger() && o.Repo == view.Repo })
	if len(doubtful) == 0 {
		return nil, nil
	}
	objects, err := view.ObjectsToFetch(c.ctx)
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	hidden := map[manifest.Digest]bool{}
	for _, o := range doubtful {
		shown, err := c.node.Host.LFS().HasVisiblePointer(c.ctx, view.Snapshot, objects, lfs.Pointer{OID: o.OID, Size: o.Size})
		if err != nil {
			return nil, err
		}
		hidden[o.OID] = !shown
	}
	return hidden, nil
}

// askForToken refuses a batch without a token that asks in vain for an object which no visible
// file points at, whether or not that is stored. A grant might show it, and git-lfs sends its
// token only when asked.
func (c *call) askForToken(view *access.View, transfers []*transfer) error {
	withheld := slices.DeleteFunc(slices.Clone(transfers), func(t *transfer) bool { return t.found != nil })
	if !view.Anonymous() || len(withheld) == 0 {
		return nil
	}
	objects, err := view.ObjectsToFetch(c.ctx)
	if err != nil {
		return err
	}
	defer objects.Close()
	for _, t := range withheld {
		pointed, err := c.node.Host.LFS().HasVisiblePointer(c.ctx, view.Snapshot, objects, lfs.Pointer{OID: t.oid, Size: t.Size})
		if err != nil {
			return err
		}
		if !pointed {
			return fmt.Errorf("%w: no public file points at the LFS object %s", access.ErrUnauthenticated, t.oid)
		}
	}
	return nil
}
