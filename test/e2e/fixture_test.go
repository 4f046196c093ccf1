package e2e

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

const (
	mainRef = "refs/heads/main"
	// largePack is a size of pack that the server hands to git and keeps on disk.
	largePack = 1<<20 + 100_000
	// moreThanSocketsHold is a size of answer that a server cannot finish while its client does not read.
	moreThanSocketsHold = 12 << 20
	// epoch is the date of a root commit. Each generation is a day later.
	epoch, day = 1_700_000_000, 86_400
)

// revision is a commit of one file.
type revision struct {
	object.Object
	tree, blob object.Object
	format     object.Format
	date       int
}

// root is a revision without a parent.
func root(f object.Format, content string) revision {
	return newRevision(f, content, "", epoch)
}

// next appends a line to the file, so that git sends it as a delta.
func (r revision) next(line string) revision {
	return newRevision(r.format, string(r.blob.Data)+line+"\n", fmt.Sprintf("parent %s\n", r.ID), r.date+day)
}

func newRevision(f object.Format, content, parentLine string, date int) revision {
	blob := gittest.Blob(f, content)
	tree := gittest.Tree(f, gittest.File("file", blob))
	text := fmt.Sprintf("tree %s\n%sauthor T <t@example.com> %d +0000\ncommitter T <t@example.com> %[3]d +0000\n\nChange\n", tree.ID, parentLine, date)
	return revision{gittest.Object(f, object.Commit, text), tree, blob, f, date}
}

func objectsOf(revisions ...revision) []object.Object {
	var objects []object.Object
	for _, r := range revisions {
		objects = append(objects, r.Object, r.tree, r.blob)
	}
	return objects
}

func packOf(revisions ...revision) []byte {
	return gittest.Pack(revisions[0].format, objectsOf(revisions...)...)
}

// pushTo is the push that creates ref at r, whose parent the server must have.
func (r revision) pushTo(ref string) harness.Push {
	return push(packOf(r), create(ref, r.ID))
}

// noise is text that does not compress, and is the same for the same seed.
func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

func create(ref string, id object.ID) harness.Command { return harness.Command{Ref: ref, New: id} }
func remove(ref string, id object.ID) harness.Command { return harness.Command{Ref: ref, Old: id} }

func move(ref string, from, to object.ID) harness.Command {
	return harness.Command{Ref: ref, Old: from, New: to}
}

func push(pack []byte, commands ...harness.Command) harness.Push {
	return harness.Push{Commands: commands, Pack: pack}
}

func atomically(p harness.Push) harness.Push {
	p.Atomic = true
	return p
}

func want(id object.ID) string    { return "want " + id.String() }
func have(id object.ID) string    { return "have " + id.String() }
func shallow(id object.ID) string { return "shallow " + id.String() }

// sample is a small repository with one of everything:
//
//	main[0] - main[1] - main[2] - main[3]    refs/heads/main
//	             |  \
//	    v1 <- nested  side                   refs/heads/side, refs/pull/1/head
type sample struct {
	format                       object.Format
	main                         [4]revision
	side                         revision
	v1, nested, blobTag, treeTag object.Object
	// absent is in no repository.
	absent revision
}

func newSample(f object.Format) sample {
	s := sample{format: f, absent: root(f, "absent\n")}
	s.main[0] = root(f, fmt.Sprintf("%x\n", noise(0, 1000)))
	for i := 1; i < len(s.main); i++ {
		s.main[i] = s.main[i-1].next(fmt.Sprint("line ", i))
	}
	s.side = s.main[1].next("aside")
	s.v1 = gittest.Tag(f, "v1", s.main[1].Object)
	s.nested = gittest.Tag(f, "nested", s.v1)
	s.blobTag, s.treeTag = gittest.Tag(f, "blob", s.side.blob), gittest.Tag(f, "tree", s.side.tree)
	return s
}

func (s sample) tip() revision { return s.main[len(s.main)-1] }

func (s sample) push() harness.Push {
	objects := append(objectsOf(append(s.main[:], s.side)...), s.v1, s.nested, s.blobTag, s.treeTag)
	return push(gittest.Pack(s.format, objects...),
		create(mainRef, s.tip().ID), create("refs/heads/side", s.side.ID), create("refs/pull/1/head", s.side.ID),
		// In byte order these come as listed, which is not the order of a directory walk.
		create("refs/heads/a-b", s.main[0].ID), create("refs/heads/a.b", s.main[0].ID), create("refs/heads/a/b", s.main[0].ID),
		create("refs/tags/light", s.main[2].ID), create("refs/tags/v1", s.v1.ID), create("refs/tags/nested", s.nested.ID),
		create("refs/tags/blob", s.blobTag.ID), create("refs/tags/tree", s.treeTag.ID))
}

func (s sample) refs() harness.Refs {
	refs := harness.Refs{}
	for _, c := range s.push().Commands {
		refs[c.Ref] = c.New.String()
	}
	return refs
}

// fill pushes the sample to a remote.
func fill(r harness.Remote) sample {
	s := newSample(r.Format)
	r.MustPush(s.push())
	return s
}

// sampleOnBoth pushes the sample to the shared server and to stock git.
func sampleOnBoth(t *testing.T, f object.Format) (s sample, ours, stock harness.Remote) {
	ours, stock = harness.Shared(t).NewRemote(f), harness.StockRemote(t, f)
	fill(stock)
	return fill(ours), ours, stock
}

func withoutDeltas(objects ...object.Object) []gittest.Entry {
	entries := make([]gittest.Entry, len(objects))
	for i, o := range objects {
		entries[i] = gittest.Whole(o)
	}
	return entries
}
