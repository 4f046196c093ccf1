package lfshttp

import (
	"fmt"
	"net/http"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/visible"
)

// objectFilter decides which LFS objects the caller may download. It must be closed.
type objectFilter struct {
	*call
	view *access.View
	// fetchable is what the caller could fetch. It is nil until it is first needed.
	fetchable *visible.Objects
}

// hides reports whether the caller may not download an object. A grant covers the objects that were
// uploaded to the repository itself. An object that a fork inherited, and for a stranger any object,
// also needs an LFS pointer file that the caller could fetch. The server admin needs no such file, and
// could read the object from the fork's source anyway.
func (f *objectFilter) hides(o lfs.Object) (bool, error) {
	if f.Caller.Admin || !f.view.Stranger() && o.Repo == f.view.Repo {
		return false, nil
	}
	return f.lacksPointerFile(lfs.Pointer{OID: o.OID, Size: o.Size})
}

// applyTo makes the download of a hidden object look like that of a missing one.
//
// It fails with ErrUnauthenticated if an anonymous caller names an object that no visible file points
// at, whether or not the object is stored. A grant might reveal the object, and git-lfs sends its
// token only after a 401.
func (f *objectFilter) applyTo(t *transfer) error {
	if t.found != nil {
		hidden, err := f.hides(*t.found)
		if err != nil || !hidden {
			return err
		}
		*t = transfer{pointer: t.pointer, Error: f.refuse(http.StatusNotFound, lfs.NotFound(t.oid)), oid: t.oid}
	}
	if !f.view.Anonymous() {
		return nil
	}
	lacking, err := f.lacksPointerFile(lfs.Pointer{OID: t.oid, Size: t.Size})
	if err != nil || !lacking {
		return err
	}
	return fmt.Errorf("%w: no public file points at the LFS object %s", access.ErrUnauthenticated, t.oid)
}

// lacksPointerFile reports whether p is in no file which the caller could fetch.
func (f *objectFilter) lacksPointerFile(p lfs.Pointer) (lacking bool, err error) {
	if f.fetchable == nil {
		f.fetchable = f.view.ObjectsToFetch()
	}
	found, err := f.handler.LFS.HasVisiblePointer(f.Ctx, f.view.Snapshot, f.fetchable, p)
	return !found, err
}

func (f *objectFilter) close() {
	if f.fetchable != nil {
		f.fetchable.Close()
	}
}
