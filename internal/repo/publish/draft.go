package publish

import (
	"bytes"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/blobs"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/format/reftable"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// Draft is the next manifest while it is being built. A change sets its fields and then calls
// Commit.
type Draft struct {
	manifest.Manifest
	Base *snapshot.Snapshot

	refs        *reftable.Edit   // Nil until a change calls Refs.
	annotations *annotation.Edit // Nil until a change calls Annotations.
	objects     *Objects         // Nil until a change calls Objects.
	// rewriteRefs says that all refs are to be stored as one new table.
	rewriteRefs bool
	// smallPacks will be joined into one pack. smallPackTransactions has the indexes of the transactions
	// that brought them.
	smallPacks            []pack.Pack
	smallPackTransactions []int
	// verify checks the changes' precondition. preconditionErr is its error for an earlier draft
	// of the batch.
	verify          func(context.Context) error
	preconditionErr error
}

func newDraft(base *snapshot.Snapshot) *Draft {
	draft := &Draft{Manifest: base.Child(base.Link, manifest.At(time.Now())), Base: base}
	draft.Packs = slices.Clone(draft.Packs)
	rand.Read(draft.Nonce[:])
	return draft
}

func (d *Draft) changed() bool { return len(d.Transactions) > 0 }

// NotCreated reports whether the repository has no transaction yet, either published or in this
// draft.
func (d *Draft) NotCreated() bool { return d.Base.Seq == 0 && !d.changed() }

// Refs returns the refs as the changes so far have left them.
func (d *Draft) Refs(ctx context.Context) (*reftable.Edit, error) {
	if d.refs == nil {
		stack, err := d.Base.Refs(ctx)
		if err != nil {
			return nil, err
		}
		d.refs = reftable.NewEdit(stack)
	}
	return d.refs, nil
}

// Annotations returns the annotations as the changes so far have left them. A change must set none
// unless it then calls Commit, and none in a store of format 1.
func (d *Draft) Annotations(ctx context.Context) (*annotation.Edit, error) {
	if d.annotations == nil {
		stack, err := d.Base.Annotations(ctx)
		if err != nil {
			return nil, err
		}
		d.annotations = annotation.NewEdit(stack)
	}
	return d.annotations, nil
}

// RewriteRefs makes the draft store all refs as one new table. So that a fork then names no table of its
// source, it does the same for annotations that the two share. The caller must have called Refs.
func (d *Draft) RewriteRefs() { d.rewriteRefs = true }

// AddSmallPack adds a pack that belongs to the transaction of the next Commit. All the small
// packs of a draft are stored as one pack.
func (d *Draft) AddSmallPack(p pack.Pack) {
	d.smallPacks = append(d.smallPacks, p)
	d.smallPackTransactions = append(d.smallPackTransactions, len(d.Transactions))
}

// Commit adds a transaction to the draft. It stores nothing, and has nothing to do with a Git
// commit. The caller must already have made its updates in Refs.
func (d *Draft) Commit(transaction manifest.Transaction) {
	if slices.ContainsFunc(transaction.Updates, func(u manifest.Update) bool { return strings.HasPrefix(u.Ref, refname.Tags) }) {
		d.TagsSeq = d.Seq
	}
	if transaction.Head != "" {
		d.Head = transaction.Head
	}
	if len(transaction.Updates) > 0 || transaction.Head != "" {
		if head := d.chooseHead(); head != d.Head {
			d.Head = head
			transaction.Head = head
		}
	}
	d.Transactions = append(d.Transactions, transaction)
}

// chooseHead returns the branch that HEAD should name: its present one if that exists, or else
// main, master or the first by name. If there is no branch, HEAD stays as it is.
func (d *Draft) chooseHead() string {
	for _, name := range []string{d.Head, refname.Branches + "main", refname.Branches + "master"} {
		if d.refs.Get(name).ID != object.None {
			return name
		}
	}
	if first := d.refs.First(refname.Branches); first != "" {
		return first
	}
	return d.Head
}

// seal completes the manifest, and adds it and every new value that it names to uploads.
func (d *Draft) seal(ctx context.Context, uploads *blobs.Batch) (manifest.Link, error) {
	if err := d.sealPacks(uploads); err != nil {
		return manifest.Link{}, err
	}
	if err := d.sealRefs(uploads); err != nil {
		return manifest.Link{}, err
	}
	if err := d.sealAnnotations(ctx, uploads); err != nil {
		return manifest.Link{}, err
	}
	return uploads.Manifest(&d.Manifest)
}

func (d *Draft) sealPacks(uploads *blobs.Batch) error {
	if len(d.smallPacks) == 0 {
		return nil
	}
	joined := d.smallPacks[0]
	if len(d.smallPacks) > 1 {
		var data bytes.Buffer
		index, err := pack.Join(&data, d.Format, d.smallPacks)
		if err != nil {
			return err
		}
		joined = pack.Pack{Data: bytes.NewReader(data.Bytes()), Size: int64(data.Len()), Index: index}
	}
	listed, err := uploads.Pack(joined)
	listed.Joined = len(d.smallPacks) > 1
	d.AddPack(listed)
	for _, i := range d.smallPackTransactions {
		d.Transactions[i].Packs = []manifest.Digest{listed.Data.Digest}
	}
	return err
}

// AddPack lists a stored pack, unless the draft already lists a pack with the same content.
func (d *Draft) AddPack(p manifest.Pack) {
	if !slices.ContainsFunc(d.Packs, func(listed manifest.Pack) bool { return listed.Data.Digest == p.Data.Digest }) {
		d.Packs = append(d.Packs, p)
	}
}
