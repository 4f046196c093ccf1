package treewalk_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/treewalk"
	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
)

const format = object.SHA1

// project is two commits that differ in every way that makes git read another object.
type project struct {
	objects     []object.Object
	first, last object.Object
	// unchanged is a file that both commits have, in the directory "same".
	unchanged object.Object
}

func (p *project) add(o object.Object) object.Object {
	if !slices.ContainsFunc(p.objects, func(other object.Object) bool { return other.ID == o.ID }) {
		p.objects = append(p.objects, o)
	}
	return o
}

func (p *project) file(name, text string) gittest.TreeEntry {
	return gittest.File(name, p.add(gittest.Blob(format, strings.Repeat(text+"\n", 20))))
}

func (p *project) dir(name string, entries ...gittest.TreeEntry) gittest.TreeEntry {
	return gittest.Dir(name, p.add(gittest.Tree(format, entries...)))
}

func newProject(attributes string) *project {
	p := &project{}
	p.unchanged = p.add(gittest.Blob(format, "unchanged"))
	same := p.dir("same", gittest.File("file", p.unchanged), p.file(".gitattributes", attributes))
	script := p.file("script", "script")
	p.first = p.add(gittest.Commit(format, "First", p.add(gittest.Tree(format,
		same, script, p.file("kind", "a file"), p.dir("src", p.file("edited", "old"), p.dir("old", p.file("moved", "moved"))),
	))))
	script.Mode = object.ModeExecutable
	submodule := gittest.TreeEntry{Mode: object.ModeSubmodule, Name: "module", ID: gittest.Blob(format, "elsewhere").ID}
	src := p.dir("src", p.file("edited", "new"), p.dir("new", p.file("moved", "moved"), p.file("skipped", "skipped")))
	p.last = p.add(gittest.Commit(format, "Last", p.add(gittest.Tree(format,
		same, script, submodule, src, gittest.TreeEntry{Mode: object.ModeDir, Name: "copy", ID: src.ID},
		p.dir("kind", p.file("file", "a directory")), p.file(".gitattributes", "skipped export-ignore"),
	)), p.first))
	return p
}

// open returns a reader of the project as git packs it, and a repository that has all of it.
func (p *project) open(t *testing.T) (treewalk.Reader, *gittest.Repo) {
	git := gittest.NewRepo(t, format)
	git.Add(p.objects...)
	data := git.Pipe([]byte(p.last.ID.String()+"\n"), "pack-objects", "--revs", "--stdout", "--delta-base-offset")
	completed, err := pack.Complete(data, format, 1<<20, nil)
	disktest.Must(t, err)
	stored := pack.Pack{Data: bytes.NewReader(data), Size: int64(len(data)), Index: completed.Index}
	return treewalk.Reader{Set: pack.NewSet(format, []pack.Storage{stored.Storage()}), MaxSize: 1 << 20}, git
}

func atOnce(_ context.Context, work func() error) error { return work() }

// extract returns a repository that has only the needed objects.
func extract(t *testing.T, r treewalk.Reader, needed *pack.Numbers) *gittest.Repo {
	var data bytes.Buffer
	index, err := r.Extract(t.Context(), &data, needed, 1<<20, atOnce)
	disktest.Must(t, err)
	git := gittest.NewRepo(t, format)
	name := filepath.Join(git.Dir, "objects/pack/pack-0")
	disktest.Must(t, errors.Join(os.WriteFile(name+".pack", data.Bytes(), 0o600), os.WriteFile(name+".idx", index, 0o600)))
	return git
}

func TestGitGivesTheSameAnswersFromOnlyTheNeededObjects(t *testing.T) {
	p := newProject("file eol=crlf")
	r, whole := p.open(t)
	unchanged, err := r.Number(t.Context(), p.unchanged.ID)
	disktest.Must(t, err)
	compare := func(needed *pack.Numbers, err error, path []string, args ...string) {
		disktest.Must(t, err)
		if want := args[0] == "archive" && (path == nil || path[0] == "same"); needed.Has(unchanged) != want {
			t.Errorf("git %s at %s: the unchanged file is needed: %t, want %t", args[0], path, !want, want)
		}
		if path != nil {
			args = append(args, "--", strings.Join(path, "/"))
		}
		if got, want := extract(t, r, needed).Pipe(nil, args...), whole.Pipe(nil, args...); !bytes.Equal(got, want) {
			t.Errorf("git %s printed\n%.1000q\nwant\n%.1000q", args, got, want)
		}
	}
	for _, path := range [][]string{nil, {"src"}, {"src", "new", "moved"}, {"kind"}, {"same"}} {
		needed, err := r.ForDiff(t.Context(), p.first.ID, p.last.ID, path)
		compare(needed, err, path, "diff-tree", "-r", "--find-renames", "--numstat", "--patch", "--full-index", p.first.ID.String(), p.last.ID.String())
		needed, err = r.ForArchive(t.Context(), p.last.ID, path)
		compare(needed, err, path, "archive", p.last.ID.String())
	}
}

func TestAnArchiveThatMayAskAboutTheHistoryIsDeclined(t *testing.T) {
	p := newProject("file export-subst")
	r, _ := p.open(t)
	if _, err := r.ForArchive(t.Context(), p.last.ID, nil); !errors.Is(err, pack.ErrDeclined) {
		t.Errorf("got %v", err)
	}
}

func TestAPackOverItsLimitIsDeclined(t *testing.T) {
	p := newProject("")
	r, _ := p.open(t)
	needed, err := r.ForArchive(t.Context(), p.last.ID, nil)
	disktest.Must(t, err)
	if _, err := r.Extract(t.Context(), io.Discard, needed, 100, atOnce); !errors.Is(err, pack.ErrDeclined) {
		t.Errorf("got %v", err)
	}
}
