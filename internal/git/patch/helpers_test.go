package patch

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// testFile is a file of a testTree. A submodule's content is its commit's raw id.
type testFile struct {
	mode    object.Mode
	content string
}

func plain(content string) testFile { return testFile{object.ModeFile, content} }

func (f testFile) id(format object.Format) object.ID {
	if f.mode == object.ModeSubmodule {
		return object.ID(f.content)
	}
	return gittest.Blob(format, f.content).ID
}

type files map[string]testFile

// objects returns the files' blobs and trees. The last is the root.
func (all files) objects(format object.Format) (objects []object.Object) {
	var entries []gittest.TreeEntry
	dirs := map[string]files{}
	for name, file := range all {
		if dir, rest, ok := strings.Cut(name, "/"); ok {
			if dirs[dir] == nil {
				dirs[dir] = files{}
			}
			dirs[dir][rest] = file
			continue
		}
		objects = append(objects, gittest.Blob(format, file.content))
		entries = append(entries, gittest.TreeEntry{Mode: file.mode, Name: name, ID: file.id(format)})
	}
	for name, dir := range dirs {
		objects = append(objects, dir.objects(format)...)
		entries = append(entries, gittest.Dir(name, objects[len(objects)-1]))
	}
	return append(objects, gittest.Tree(format, entries...))
}

func (all files) treeID(format object.Format) string {
	objects := all.objects(format)
	return objects[len(objects)-1].ID.String()
}

// above returns the file that stands where a path has a directory, or "".
func (all files) above(name string) string {
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if _, ok := all[dir]; ok {
			return dir
		}
	}
	return ""
}

// store adds the trees of several sets of files to a repository, with one git process.
func store(repo *gittest.Repo, sets ...files) {
	distinct := map[object.ID]object.Object{}
	for _, set := range sets {
		for _, o := range set.objects(repo.Format) {
			distinct[o.ID] = o
		}
	}
	repo.Pipe(gittest.Pack(repo.Format, slices.Collect(maps.Values(distinct))...), "index-pack", "--stdin")
}

var errOverBudget = errors.New("the test's tree has no more memory")

// testTree is a Tree in memory that allows a patch a MiB.
type testTree struct {
	format   object.Format
	files    files
	blobs    map[object.ID]string
	reserved int64
}

func (t *testTree) Find(name string) (File, error) {
	if _, ok := t.files[name]; !ok {
		name = t.files.above(name)
	}
	if name == "" {
		return File{}, nil
	}
	return File{Path: name, Mode: t.files[name].mode, ID: t.files[name].id(t.format)}, nil
}

func (t *testTree) Read(file File) ([]byte, error) { return []byte(t.blobs[file.ID]), nil }

func (t *testTree) HasBlob(id object.ID) (bool, error) {
	_, ok := t.blobs[id]
	return ok, nil
}

func (t *testTree) Reserve(_ string, size int64) error {
	t.reserved += size
	if t.reserved > 1<<20 {
		return errOverBudget
	}
	return nil
}

var errFileAndDirectory = errors.New("a path is both a file and a directory")

// applyTo does what a caller of Apply must do.
func applyTo(format object.Format, before files, text []byte) (files, error) {
	tree := &testTree{format: format, files: before, blobs: map[object.ID]string{}}
	for _, file := range before {
		tree.blobs[file.id(format)] = file.content
	}
	result, err := Apply(format, text, tree)
	if err != nil {
		return nil, err
	}
	after := maps.Clone(before)
	for _, name := range result.Removed {
		if _, ok := after[name]; !ok {
			panic(fmt.Sprintf("%q is removed, but is not there", name))
		}
		delete(after, name)
	}
	for _, file := range result.Written {
		if _, ok := after[file.Path]; ok {
			panic(fmt.Sprintf("%q is written, but was not removed", file.Path))
		}
		switch {
		case file.ID == object.None:
			after[file.Path] = testFile{file.Mode, string(file.Content)}
		case file.Mode == object.ModeSubmodule:
			after[file.Path] = testFile{file.Mode, string(file.ID)}
		default:
			after[file.Path] = testFile{file.Mode, tree.blobs[file.ID]}
		}
	}
	for name := range after {
		if after.above(name) != "" {
			return nil, errFileAndDirectory
		}
	}
	return after, nil
}

// compareWithGit fails the test unless git and Apply both refuse a patch or make the same tree. The
// repository must have the tree of before. It returns Apply's error.
func compareWithGit(t *testing.T, repo *gittest.Repo, before files, text []byte) error {
	t.Helper()
	os.Remove(filepath.Join(repo.Dir, "index.lock")) // Some malformed patches make git abort.
	repo.Run("read-tree", before.treeID(repo.Format))
	var want, got string
	_, complaint, err := repo.Try(text, "apply", "--cached", "--whitespace=nowarn")
	// After corrupt binary data git succeeds with a part of the patch, and Apply refuses on purpose.
	isCorrupt := strings.Contains(complaint, "binary patch at line") || bytes.Contains(text, []byte("\nGIT binary patch\r\n"))
	if err == nil && !isCorrupt {
		tree, _, _ := repo.Try(nil, "write-tree")
		want = string(bytes.TrimSpace(tree))
	}
	after, err := applyTo(repo.Format, before, text)
	if err == nil {
		got = after.treeID(repo.Format)
	}
	if got != want {
		t.Errorf("git makes %q (%s), but Apply makes %q (%v)\nbefore: %#v\nafter: %#v\npatch:\n%s", want, complaint, got, err, before, after, text)
	}
	return err
}
