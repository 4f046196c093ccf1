package contents

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/patch"
)

// These bound the files that replacements and patches rewrite. The request's own size does not, since
// a few bytes can name a large file.
const (
	maxRewrittenFile = 16 << 20
	// maxRewrittenBytes is for all that one commit reads and builds.
	maxRewrittenBytes = 64 << 20
)

// applyRequest returns the id of the tree that a request's edits or patch make of a tree.
func (e *editor) applyRequest(ctx context.Context, tree object.ID, request CommitRequest) (object.ID, error) {
	e.chargeMemory = request.ChargeMemory
	root := &node{Entry: Entry{Mode: object.ModeDir, ID: tree}}
	edits := request.Edits
	if request.Patch != nil {
		var err error
		if edits, err = e.editsOfPatch(ctx, root, request.Patch); err != nil {
			return object.None, err
		}
	}
	return e.apply(ctx, root, edits)
}

// reserve accounts for content that is about to be read or built.
func (e *editor) reserve(path string, size int64) error {
	e.rewrittenBytes += size
	switch {
	case size > maxRewrittenFile:
		return fmt.Errorf("%w: %.200q has or would have over %s, which is too much to edit or patch: push it with git",
			ErrTooLarge, path, humanize.IBytes(maxRewrittenFile))
	case e.rewrittenBytes > maxRewrittenBytes:
		return fmt.Errorf("%w: with %.200q, the files that this commit edits have over %s before and after: make several commits, or push with git",
			ErrTooLarge, path, humanize.IBytes(maxRewrittenBytes))
	case e.chargeMemory == nil:
		return nil
	}
	return e.chargeMemory(size)
}

// readFile returns a blob's content, once it has reserved the memory for it.
func (e *editor) readFile(ctx context.Context, path string, id object.ID) ([]byte, error) {
	size, err := e.reader.objects.Unchecked.Size(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := e.reserve(path, size); err != nil {
		return nil, err
	}
	content := bytes.NewBuffer(make([]byte, 0, size))
	err = e.reader.WriteFile(ctx, Entry{ID: id}, content)
	return content.Bytes(), err
}

// editsOfPatch returns the edits that have the effect of a patch.
func (e *editor) editsOfPatch(ctx context.Context, root *node, text []byte) (edits []Edit, err error) {
	result, err := patch.Apply(e.reader.Format, text, patchedTree{ctx, e, root})
	if err != nil {
		return nil, err
	}
	for _, removed := range result.Removed {
		edits = append(edits, Edit{Action: Delete, Path: Path{text: removed}})
	}
	for _, file := range result.Written {
		path, err := ParsePath(file.Path)
		if err != nil {
			return nil, err
		}
		edits = append(edits, Edit{Action: Write, Path: path, Mode: file.Mode, Content: file.Content, existing: file.ID})
	}
	return edits, nil
}

// patchedTree shows package patch the editor's tree before any edit.
type patchedTree struct {
	ctx    context.Context
	editor *editor
	root   *node
}

func (t patchedTree) Find(path string) (patch.File, error) {
	dir := t.root
	end := -1
	for name := range strings.SplitSeq(path, "/") {
		if err := t.editor.loadChildren(t.ctx, dir); err != nil {
			return patch.File{}, err
		}
		end += len("/") + len(name)
		child := dir.children[name]
		if child == nil {
			break
		}
		if child.Mode != object.ModeDir {
			return patch.File{Path: path[:end], Mode: child.Mode, ID: child.ID}, nil
		}
		dir = child
	}
	return patch.File{}, nil
}

func (t patchedTree) Read(file patch.File) ([]byte, error) {
	return t.editor.readFile(t.ctx, file.Path, file.ID)
}

// HasBlob finds only what the caller may see, since a patch can name any id.
func (t patchedTree) HasBlob(id object.ID) (bool, error) {
	kind, ok, err := t.editor.reader.objects.Type(t.ctx, id)
	return ok && kind == object.Blob, err
}

func (t patchedTree) Reserve(path string, size int64) error { return t.editor.reserve(path, size) }
