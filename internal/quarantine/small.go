package quarantine

import (
	"bytes"
	"context"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/git/fsck"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/snapshot"
	"github.com/refkeeper/refkeeper/internal/visible"
)

// maxSpecialFile bounds a file such as .gitmodules, whose content fsck looks at.
const maxSpecialFile = 1 << 20

// checkInProcess fails with pack.ErrDeclined when stock git must give the verdict.
func checkInProcess(ctx context.Context, data []byte, f object.Format, base *visible.Objects) (pack.Pack, error) {
	completed, err := pack.Complete(data, f, 2*smallExpanded, func(id object.ID) (object.Object, bool, error) {
		if found, err := base.Has(ctx, id); err != nil || !found {
			return object.Object{}, false, err
		}
		return base.Unchecked.Read(ctx, id, smallExpanded)
	})
	if err != nil {
		return pack.Pack{}, err
	}
	p := pack.Pack{Data: bytes.NewReader(completed.Data), Size: int64(len(completed.Data)), Index: completed.Index}
	all := Union{p, base.Unchecked}
	readBlob := func(id object.ID) ([]byte, bool, error) {
		if _, ok, err := TypeIfVisible(ctx, p, base, id); err != nil || !ok {
			return nil, false, err
		}
		blob, ok, err := all.Read(ctx, id, maxSpecialFile)
		return blob.Data, ok && blob.Type == object.Blob, err
	}
	for _, o := range completed.Objects {
		clean, err := fsck.Clean(f, o, readBlob)
		if err == nil && !clean {
			err = pack.ErrDeclined
		}
		if err == nil {
			err = checkLinks(ctx, f, o, p, base)
		}
		if err != nil {
			return pack.Pack{}, err
		}
	}
	return p, nil
}

// Union is the objects that a repository would have with one more pack.
type Union struct {
	// Pack has no Index if the push brought none.
	Pack pack.Pack
	Base *snapshot.Objects
}

// Type reports whether an object is there, and its type.
func (u Union) Type(id object.ID) (object.Type, bool) {
	if u.Pack.Index != nil {
		if t, ok := u.Pack.Index.Type(id); ok {
			return t, true
		}
	}
	return u.Base.Type(id)
}

// Read returns an object of up to limit bytes, or false if it is not there.
func (u Union) Read(ctx context.Context, id object.ID, limit int64) (object.Object, bool, error) {
	if u.Pack.Index != nil {
		if o, ok, err := u.Pack.Read(id, limit); ok || err != nil {
			return o, ok, err
		}
	}
	return u.Base.Read(ctx, id, limit)
}

// TypeIfVisible is Union.Type, without the stored objects that are hidden.
func TypeIfVisible(ctx context.Context, pushed pack.Pack, stored *visible.Objects, id object.ID) (object.Type, bool, error) {
	if pushed.Index != nil {
		if t, ok := pushed.Index.Type(id); ok {
			return t, true, nil
		}
	}
	return stored.Type(ctx, id)
}

func checkLinks(ctx context.Context, f object.Format, o object.Object, pushed pack.Pack, stored *visible.Objects) error {
	for link, err := range f.Links(o) {
		if err != nil {
			return fmt.Errorf("%w: object %s: %w", pack.ErrInvalid, o.ID, err)
		}
		switch t, ok, err := TypeIfVisible(ctx, pushed, stored, link.ID); {
		case err != nil:
			return err
		case !ok:
			return fmt.Errorf("%w: %s %s needs %s %s, which is neither in the pack nor in the repository",
				stock.ErrBrokenLink, o.Type, o.ID, link.Type, link.ID)
		case t != link.Type:
			return fmt.Errorf("%w: %s %s takes %s for a %s, but it is a %s", pack.ErrInvalid, o.Type, o.ID, link.ID, link.Type, t)
		}
	}
	return nil
}
