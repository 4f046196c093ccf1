package upload

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/increment"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/snapshot"
)

// maxIDs bounds the wants, haves and shallow commits of a fetch that is answered in process.
const maxIDs = 1024

// catchUp answers a client that is a few commits behind, which takes less than
// starting git would. For any other fetch it writes nothing and fails with
// pack.ErrDeclined.
func catchUp(ctx context.Context, snap *snapshot.Snapshot, fetch *protocol.Fetch, w io.Writer) error {
	if fetch.Version != protocol.V2 || fetch.Special || len(fetch.Wants) == 0 || len(fetch.Wants)+len(fetch.Haves)+len(fetch.Shallows) > maxIDs {
		return pack.ErrDeclined
	}
	objects, err := snap.Objects(ctx)
	if err != nil {
		return err
	}
	defer objects.Close()
	common := slices.DeleteFunc(slices.Clone(fetch.Haves), func(id object.ID) bool {
		_, known := objects.Type(id)
		return !known
	})
	if len(common) == 0 {
		return pack.ErrDeclined
	}
	read := func(id object.ID, limit int64) (object.Object, error) {
		if slices.Contains(fetch.Shallows, id) && !slices.Contains(common, id) {
			return object.Object{}, pack.ErrDeclined // A client may list as shallow a commit that it was never sent.
		}
		o, found, err := objects.Read(ctx, id, limit)
		if err == nil && !found {
			err = pack.ErrDeclined // Git says what is missing.
		}
		return o, err
	}
	sent, err := increment.Find(snap.Format, read, fetch.Wants, common)
	if err == nil {
		err = declineIfTagged(ctx, snap, fetch, sent)
	}
	if err != nil {
		return err
	}
	var data bytes.Buffer
	if err := pack.Write(&data, snap.Format, sent); err != nil {
		return err
	}
	_, err = w.Write(fetch.Answer(common, data.Bytes()))
	return err
}

// declineIfTagged leaves it to git to send the tags that follow their objects.
func declineIfTagged(ctx context.Context, snap *snapshot.Snapshot, fetch *protocol.Fetch, sent []object.Object) error {
	tags, err := refsFor(ctx, snap, fetch)
	if err != nil || tags == nil {
		return err
	}
	ids := make(map[object.ID]bool, len(sent))
	for _, o := range sent {
		ids[o.ID] = true
	}
	for tag := range tags {
		if ids[tag.Peeled] {
			return pack.ErrDeclined
		}
	}
	return nil
}
