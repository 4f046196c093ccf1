package stock

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

const (
	// MaxMerged bounds the objects that one merge makes, which are held in memory.
	MaxMerged = 64 << 20
	// maxMergeOutput bounds the list of paths that conflict.
	maxMergeOutput = 64 << 20
)

// ErrMergeTooLarge means that a merge would make more than MaxMerged bytes of objects.
var ErrMergeTooLarge = fault.New(fault.TooLarge,
	"too large: the merged files and directories take more than "+units.Size(MaxMerged).String()+": merge in a clone, and push the result")

// ErrMergeAborted means that an assertion in git failed. Git 2.39 does that for a few renames that meet a change
// of a file's type, and would do it again.
var ErrMergeAborted = fault.New(fault.Conflict, "refused: git aborted while it merged these changes: merge in a clone, and push the result")

// Merged is the outcome of a merge.
type Merged struct {
	// Tree is object.None if the commits conflict.
	Tree object.ID
	// Objects are those that git made. They leave out any that the view already had.
	Objects []object.Object
	// Conflicts are the paths that conflict, in order. A conflict about a directory may have none.
	Conflicts []string
}

// MergeTree merges two commits, as "git merge-tree" does, except that a result with conflict markers is never
// clean. The view must have no loose objects.
func (g *Git) MergeTree(ctx context.Context, v *View, ours, theirs object.ID) (merged Merged, err error) {
	var out bytes.Buffer
	args := []string{"merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours.String(), theirs.String()}
	err = g.runOnUserContent(ctx, command{view: v, args: args, kind: reading}, &LimitedWriter{W: &out, Limit: maxMergeOutput})
	fields := strings.FieldsFunc(out.String(), func(r rune) bool { return r == 0 })
	if errors.As(err, new(*Failure)) && len(fields) > 0 { // Git names a tree only if it has finished the merge.
		return Merged{Conflicts: originalPaths(fields[1:], ours, theirs)}, nil
	}
	if wasAborted(err) {
		return merged, ErrMergeAborted
	}
	if err != nil {
		return merged, err
	}
	merged.Tree, err = v.format.ParseID(strings.TrimSuffix(out.String(), "\x00"))
	if err != nil {
		return merged, fmt.Errorf("read the result of git merge-tree: %w", err)
	}
	merged.Objects, err = v.readLooseObjects()
	if marked := markedPaths(v.format, merged, ours, theirs); len(marked) > 0 {
		return Merged{Conflicts: marked}, err
	}
	return merged, err
}

func wasAborted(err error) bool {
	exit, isExit := errors.AsType[*exec.ExitError](err)
	if !isExit {
		return false
	}
	status, isStatus := exit.Sys().(syscall.WaitStatus)
	return isStatus && status.Signal() == syscall.SIGABRT
}

// markedPaths returns the files of a clean merge into which git has written conflict markers. Git 2.39 overlooks
// that conflict if one side renames and edits a file, and the other side both edits it and adds the same new file.
func markedPaths(f object.Format, merged Merged, ours, theirs object.ID) (paths []string) {
	opening, closing := []byte("<<<<<<< "+ours.String()), []byte(">>>>>>> "+theirs.String())
	isMarked := func(o object.Object) bool {
		return o.Type == object.Blob && bytes.Contains(o.Data, opening) && bytes.Contains(o.Data, closing)
	}
	if !slices.ContainsFunc(merged.Objects, isMarked) {
		return nil
	}
	// A marked file is new, and so is every directory above it.
	made := map[object.ID]object.Object{}
	for _, o := range merged.Objects {
		made[o.ID] = o
	}
	var search func(dir string, tree object.Object)
	search = func(dir string, tree object.Object) {
		for entry := range f.Entries(tree.Data) {
			o := made[object.ID(entry.ID)]
			if o.Type == object.Tree {
				search(dir+string(entry.Name)+"/", o)
			} else if isMarked(o) {
				paths = append(paths, dir+string(entry.Name))
			}
		}
	}
	search("", made[merged.Tree])
	return paths
}

// originalPaths undoes what git does to a file that is in the way of another: it adds "~" and a commit's id to its name.
func originalPaths(paths []string, ours, theirs object.ID) []string {
	for i, path := range paths {
		path = strings.TrimSuffix(path, "~"+ours.String())
		paths[i] = strings.TrimSuffix(path, "~"+theirs.String())
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// readLooseObjects returns the objects that git wrote. Each gets the id of the content that was read.
func (v *View) readLooseObjects() (objects []object.Object, err error) {
	dirs, err := os.ReadDir(v.path("objects"))
	if err != nil {
		return nil, err
	}
	remaining := int64(MaxMerged)
	for _, dir := range dirs {
		if len(dir.Name()) != 2 {
			continue
		}
		files, err := os.ReadDir(v.path("objects/" + dir.Name()))
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			o, err := v.readLooseObject(filepath.Join("objects", dir.Name(), file.Name()), remaining)
			if err != nil {
				return nil, err
			}
			remaining -= int64(len(o.Data))
			objects = append(objects, o)
		}
	}
	return objects, nil
}

// readLooseObject reads a file that holds "TYPE SIZE\0" and the content, compressed.
func (v *View) readLooseObject(name string, limit int64) (object.Object, error) {
	file, err := os.Open(v.path(name))
	if err != nil {
		return object.Object{}, err
	}
	defer file.Close()
	inflated, err := zlib.NewReader(file)
	if err != nil {
		return object.Object{}, fmt.Errorf("read git's output: %w", err)
	}
	data, err := io.ReadAll(io.LimitReader(inflated, limit+1))
	if err != nil {
		return object.Object{}, fmt.Errorf("read git's output: %w", err)
	}
	if int64(len(data)) > limit {
		return object.Object{}, ErrMergeTooLarge
	}
	header, content, _ := bytes.Cut(data, []byte{0})
	typeName, _, _ := strings.Cut(string(header), " ")
	t, _ := object.ParseType(typeName)
	return v.format.New(t, content)
}
