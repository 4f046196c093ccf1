package contents_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/node"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/repotest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/service/contents"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

// transferRig is a node in this process, and the caller of its transfers. Repositories belong to "team".
type transferRig struct {
	*node.Node
	t      *testing.T
	ctx    context.Context
	caller access.Caller
}

var serverAdmin = access.Caller{Admin: true, Actor: manifest.Actor{User: "admin"}}

func newTransferRig(t *testing.T) *transferRig {
	git, err := stock.Find(t.Context())
	disktest.Must(t, err)
	config := node.Defaults()
	config.CacheDir = t.TempDir()
	n, err := node.Start(t.Context(), storetest.NewMemory(), git, config, slog.New(slog.DiscardHandler))
	disktest.Must(t, err)
	t.Cleanup(func() { disktest.Must(t, n.Close()) })
	return &transferRig{Node: n, t: t, ctx: t.Context(), caller: serverAdmin}
}

func (r *transferRig) must(err error) {
	r.t.Helper()
	disktest.Must(r.t, err)
}

func (r *transferRig) name(short string) repo.Name {
	name, err := repo.ParseName("team/" + short)
	r.must(err)
	return name
}

func (r *transferRig) latest(name string) *snapshot.Snapshot {
	latest, err := r.Repos.Open(r.ctx, r.name(name))
	r.must(err)
	return latest
}

// grant makes the caller a user with one grant.
func (r *transferRig) grant(name, level string) {
	grant, err := access.ParseGrant("team/"+name, level, "")
	r.must(err)
	credentials := access.NewCredentials(r.Store, slog.New(slog.DiscardHandler))
	defer credentials.Close()
	token, _, err := credentials.Mint(r.ctx, serverAdmin, access.Request{User: "ana", Grants: []access.Grant{grant}})
	r.must(err)
	r.caller, err = credentials.Authenticate(r.ctx, token)
	r.must(err)
}

func (r *transferRig) submit(name string, command protocol.Command, pack io.Reader) {
	r.t.Helper()
	push := &protocol.Push{Format: repotest.Format, Commands: []protocol.Command{command}}
	verdicts, err := r.Receive.Submit(r.ctx, r.name(name), serverAdmin, push, pack)
	r.must(errors.Join(append(verdicts, err)...))
}

func branchAt(tip repotest.Commit) string { return "refs/heads/at-" + tip.ID.String() }

// push adds a line of commits, one for each content, and returns the last. It gets a branch of its own.
func (r *transferRig) push(name string, parents []object.Object, contents ...string) (tip repotest.Commit) {
	r.t.Helper()
	var objects []object.Object
	for _, content := range contents {
		tip = repotest.NewCommit(content, parents...)
		objects = append(objects, tip.Objects()...)
		parents = on(tip)
	}
	r.submit(name, protocol.Command{Ref: branchAt(tip), New: tip.ID}, bytes.NewReader(gittest.Pack(repotest.Format, objects...)))
	return tip
}

func on(commits ...repotest.Commit) (parents []object.Object) {
	for _, commit := range commits {
		parents = append(parents, commit.Object)
	}
	return parents
}

func numbered(prefix string, count int) (contents []string) {
	for i := range count {
		contents = append(contents, fmt.Sprint(strings.Repeat("A line that stays.\n", 20), prefix, i))
	}
	return contents
}

func (r *transferRig) deleteBranch(name string, tip repotest.Commit) {
	r.submit(name, protocol.Command{Ref: branchAt(tip), Old: tip.ID}, strings.NewReader(""))
}

func (r *transferRig) forkApp() {
	_, err := r.Lifecycle.Fork(r.ctx, r.latest("app"), repo.ForkRequest{Name: r.name("fork"), LFS: repo.ReachableLFS})
	r.must(err)
}

func (r *transferRig) open(from, to string) (*contents.Writer, *contents.Reader) {
	r.t.Helper()
	view, err := r.caller.Open(r.ctx, r.Repos, r.name(from))
	r.must(err)
	source, err := r.Contents.Open(r.ctx, view)
	r.must(err)
	r.t.Cleanup(source.Close)
	w, err := r.Contents.OpenWriter(r.ctx, r.name(to), r.caller)
	r.must(err)
	r.t.Cleanup(w.Close)
	return w, source
}

func (r *transferRig) packFrom(from, to string, tip repotest.Commit) (io.ReadCloser, error) {
	w, source := r.open(from, to)
	return contents.PackFrom(w, r.ctx, source, tip.ID)
}

func (r *transferRig) copyLFS(from, to string, tip repotest.Commit) error {
	w, source := r.open(from, to)
	return contents.CopyLFSFrom(w, r.ctx, source, tip.ID)
}

// wantTransfer requires a pack of that many objects, which the target accepts for a new branch.
func (r *transferRig) wantTransfer(from, to string, tip repotest.Commit, objects uint32) {
	r.t.Helper()
	stream, err := r.packFrom(from, to, tip)
	r.must(err)
	data, err := io.ReadAll(stream)
	r.must(errors.Join(err, stream.Close()))
	if got := binary.BigEndian.Uint32(data[8:]); got != objects {
		r.t.Errorf("the pack has %d objects, want %d", got, objects)
	}
	r.submit(to, protocol.Command{Ref: "refs/heads/" + rand.Text(), New: tip.ID}, bytes.NewReader(data))
	if !repotest.Holds(r.t, r.latest(to), tip) {
		r.t.Error("the target lacks the commit")
	}
}

func TestATransferHasOnlyTheNewCommitsWhereverTheTargetIsNow(t *testing.T) {
	r := newTransferRig(t)
	early := r.push("app", nil, numbered("early", 300)...)
	late := r.push("app", on(early), numbered("late", 5)...)
	r.forkApp()
	r.push("app", on(late), "moved on")
	r.deleteBranch("app", early)
	r.deleteBranch("app", late)
	side := r.push("fork", on(early), numbered("side", 2)...)
	merge := r.push("fork", on(late, side), numbered("merge", 1)...)
	r.push("fork", on(merge), "not asked for")
	_, _, err := r.Maintenance.Compact(r.ctx, r.name("fork"), true, upkeep.Request{})
	r.must(err)

	r.Contents.FetchSlots = nil // Work that followed the whole history would need a slot.
	r.wantTransfer("fork", "app", merge, 3*3)
	r.wantTransfer("fork", "app", merge, 0)
}

func TestATransferBringsWhatTheTargetHides(t *testing.T) {
	r := newTransferRig(t)
	base := r.push("app", nil, "base")
	hidden := r.push("app", on(base), numbered("hidden", 1)...)
	r.deleteBranch("app", hidden)
	r.forkApp()
	tip := r.push("app", on(hidden), numbered("tip", 1)...)

	r.wantTransfer("app", "fork", tip, 2*3)
}

func TestATransferIsRefused(t *testing.T) {
	r := newTransferRig(t)
	base := r.push("app", nil, "base")
	hidden := r.push("app", on(base), "hidden")
	r.deleteBranch("app", hidden)
	r.forkApp()
	_, err := r.Lifecycle.Create(r.ctx, r.name("sha256"), object.SHA256, serverAdmin.Actor)
	r.must(err)
	wantRefusal := func(to string, tip repotest.Commit, code fault.Code, phrase string) {
		t.Helper()
		_, err := r.packFrom("fork", to, tip)
		for _, err := range []error{err, r.copyLFS("fork", to, tip)} {
			if !fault.Is(err, code) || !strings.Contains(err.Error(), phrase) {
				t.Errorf("got %v, want %q", err, phrase)
			}
		}
	}

	wantRefusal("app", hidden, fault.NoSuchRevision, "has no commit")
	wantRefusal("app", repotest.Commit{Object: base.Tree}, fault.NoSuchRevision, "has no commit")
	wantRefusal("sha256", base, fault.BadRequest, "object format sha1, and team/sha256 has sha256")
	r.grant("*", "read")
	if _, err := r.Contents.OpenWriter(r.ctx, r.name("app"), r.caller); !fault.Is(err, fault.Forbidden) {
		t.Errorf("a reader got a writer, or %v", err)
	}
}

func TestALongTransferHoldsASlotUntilItIsClosed(t *testing.T) {
	r := newTransferRig(t)
	r.push("app", nil, "unrelated")
	noise := make([]byte, 2<<20)
	rand.Read(noise)
	for objects, contents := range map[uint32][]string{3: {string(noise)}, 900: numbered("many", 300)} {
		tip := r.push("other", nil, contents...)

		stream, err := r.packFrom("other", "app", tip)
		r.must(err)
		whileOpen, _ := r.Upload.Slots.Load()
		r.must(stream.Close())
		afterwards, _ := r.Upload.Slots.Load()

		if whileOpen != 1 || afterwards != 0 {
			t.Errorf("%d objects take %d slots, and %d after Close", objects, whileOpen, afterwards)
		}
		r.wantTransfer("other", "app", tip, objects)
	}
}

func pointerTo(content string) lfs.Pointer {
	return lfs.Pointer{OID: sha256.Sum256([]byte(content)), Size: int64(len(content))}
}

func (r *transferRig) upload(name string, contents ...string) {
	for _, content := range contents {
		upload, err := r.Upkeep.LFS.Receive(pointerTo(content).OID, int64(len(content)), strings.NewReader(content))
		r.must(err)
		r.must(r.LFSUploads.Put(r.ctx, r.latest(name), upload))
		upload.Close()
	}
}

func (r *transferRig) purge(name, content string) {
	_, err := r.Upkeep.LFS.Purge(r.ctx, r.latest(name), pointerTo(content).OID, false)
	r.must(err)
}

func TestATransferCopiesOnlyTheLFSObjectsThatItsCommitsMayHave(t *testing.T) {
	r := newTransferRig(t)
	base := r.push("app", nil, pointerTo("shared").String())
	r.upload("app", "shared", "purged in the target")
	r.purge("app", "purged in the target")
	r.forkApp()
	r.upload("fork", "new", "unusual", "purged in the target", "purged in the source", "other size", "other branch")
	r.purge("fork", "purged in the source")
	r.push("other", nil, "unrelated")
	r.upload("other", "other repository")
	r.push("fork", on(base), pointerTo("other branch").String())
	tip := r.push("fork", on(base),
		pointerTo("new").String(),
		strings.ReplaceAll(pointerTo("unusual").String(), "\n", "\r\n"),
		pointerTo("purged in the target").String(),
		pointerTo("purged in the source").String(),
		pointerTo("other repository").String(),
		lfs.Pointer{OID: pointerTo("other size").OID, Size: 1}.String(),
		"The tip has no pointer file.")

	r.must(r.copyLFS("fork", "app", tip))
	r.purge("fork", "new")

	for content, want := range map[string]error{
		"shared": nil, "new": nil, "unusual": nil, "purged in the target": lfs.ErrPurged,
		"purged in the source": lfs.ErrNotFound, "other repository": lfs.ErrNotFound, "other size": lfs.ErrNotFound, "other branch": lfs.ErrNotFound,
	} {
		_, err := r.Upkeep.LFS.Find(r.ctx, r.latest("app"), pointerTo(content).OID)
		if err == nil {
			_, err = r.Upkeep.LFS.Verify(r.ctx, r.latest("app"), pointerTo(content).OID)
		}
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", content, err, want)
		}
	}
}

func TestAStrangerTransfersOnlyWhatThePublicRefsReach(t *testing.T) {
	r := newTransferRig(t)
	r.push("app", nil, "unrelated")
	public := r.push("other", nil, pointerTo("public").String())
	private := r.push("other", on(public), pointerTo("private").String())
	r.upload("other", "public", "private")
	r.deleteBranch("other", private)
	_, err := r.Settings.SetPublic(r.ctx, r.name("other"), true, serverAdmin.Actor)
	r.must(err)
	r.grant("app", "write")

	_, packErr := r.packFrom("other", "app", private)
	copyErr := r.copyLFS("other", "app", private)
	r.must(r.copyLFS("other", "app", public))
	r.wantTransfer("other", "app", public, 3)

	if !fault.Is(packErr, fault.NoSuchRevision) || !fault.Is(copyErr, fault.NoSuchRevision) {
		t.Errorf("a commit that no ref reaches: got %v and %v", packErr, copyErr)
	}
	if oids, err := r.Upkeep.LFS.OIDs(r.ctx, r.latest("app")); err != nil || len(oids) != 1 || oids[0] != pointerTo("public").OID {
		t.Errorf("the target has the LFS objects %v: %v", oids, err)
	}
}
