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
	all := Union{pack.Packs{p}, base}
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
