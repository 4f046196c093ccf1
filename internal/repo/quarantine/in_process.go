package quarantine

import (
	"bytes"
	"context"

	"github.com/refkeeper/refkeeper/internal/git/fsck"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/visible"
)

// maxSpecialFile bounds a file such as .gitmodules, whose content fsck looks at.
const maxSpecialFile = 1 << 20

// checkInProcess completes and checks a small pack without starting git. It fails with
// pack.ErrDeclined if stock git must decide.
func checkInProcess(ctx context.Context, data []byte, f object.Format, base *visible.Objects) (pack.Pack, error) {
	completed, err := pack.Complete(data, f, 2*maxSmallExpanded, func(id object.ID) (object.Object, bool, error) {
		if found, err := base.Has(ctx, id); err != nil || !found {
			return object.Object{}, false, err
		}
		return base.Unchecked.Read(ctx, id, maxSmallExpanded)
	})
	if err != nil {
		return pack.Pack{}, err
	}
	p := pack.Pack{Data: bytes.NewReader(completed.Data), Size: int64(len(completed.Data)), Index: completed.Index}
	all := Union{p, base}
	readBlob := func(id object.ID) ([]byte, bool, error) {
		if _, ok, err := all.TypeIfVisible(ctx, id); err != nil || !ok {
			return nil, false, err
		}
		blob, ok, err := all.Read(ctx, id, maxSpecialFile)
		return blob.Data, ok && blob.Type == object.Blob, err
	}
	for _, o := range completed.Objects {
		clean, err := fsck.IsClean(f, o, readBlob)
		if err == nil && !clean {
			err = pack.ErrDeclined
		}
		if err != nil {
			return pack.Pack{}, err
		}
	}
	if err := checkLinks(ctx, f, all, completed.Objects); err != nil {
		return pack.Pack{}, err
	}
	return p, nil
}

// Union is the objects that a repository would have with one more pack.
type Union struct {
	// Pack has no Index if the push has no pack.
	Pack pack.Pack
	Base *visible.Objects
}

// Type returns an object's type, even if it is hidden, or false if the object does not exist.
func (u Union) Type(ctx context.Context, id object.ID) (object.Type, bool, error) {
	if t, ok := u.Pack.Index.Type(id); ok {
		return t, true, nil
	}
	return u.Base.Unchecked.Type(ctx, id)
}

// TypeIfVisible is like Type, but treats a hidden object as missing.
func (u Union) TypeIfVisible(ctx context.Context, id object.ID) (object.Type, bool, error) {
	if t, ok := u.Pack.Index.Type(id); ok {
		return t, true, nil
	}
	return u.Base.Type(ctx, id)
}

// Read returns an object of up to limit bytes, or false if it does not exist.
func (u Union) Read(ctx context.Context, id object.ID, limit int64) (object.Object, bool, error) {
	if o, ok, err := u.Pack.Read(id, limit); ok || err != nil {
		return o, ok, err
	}
	return u.Base.Unchecked.Read(ctx, id, limit)
}
