// Package patch applies a patch to a tree, with the result that "git apply --cached" gives.
//
// A patch is any text that holds sections, each of which changes one file. A section has Git's
// extended header or the two lines that "diff -u" writes, and then hunks or binary data. Text between
// the sections, such as a mail's header and signature, is skipped.
//
// Unlike git, the package limits memory and work. It also refuses a patch of which git would drop a part
// and still succeed: one whose binary data is corrupt or has CRLF, or that has a NUL in a path.
package patch

import (
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

const (
	maxSections = 100_000
	maxHunks    = 200_000
	// maxLines is the most lines that a file may have before or after a hunk.
	maxLines = 2_000_000
	// maxWork bounds the time that one patch takes. A unit is about what it costs to compare a byte.
	maxWork = 1 << 32
)

// File is a file, a symbolic link or a submodule.
type File struct {
	Path string
	Mode object.Mode
	// ID is None if the patch gave the file new content, which is then in Content.
	ID      object.ID
	Content []byte
}

// Tree is what a patch is applied to.
type Tree interface {
	// Find returns the file at path, or the file that stands where path has a directory. If there is
	// neither, it returns the zero File.
	Find(path string) (File, error)
	// Read returns the content of a file that Find returned, or that HasBlob confirmed.
	Read(file File) ([]byte, error)
	// HasBlob reports whether the repository has a blob, which a binary patch may name in place of data.
	HasBlob(id object.ID) (bool, error)
	// Reserve is called before the patch builds content for a path. An error from it stops the patch.
	Reserve(path string, size int64) error
}

// Result is what a patch does to a tree. The caller first removes and then writes, and must refuse
// to put a file and a directory at one path.
type Result struct {
	// Removed names files of the tree, including all that Written replaces.
	Removed []string
	// Written has each path once.
	Written []File
}

// Apply returns what a patch does to a tree. An error has the code BadRequest if the patch is malformed,
// and Conflict or NoSuchPath if it does not fit the tree.
func Apply(format object.Format, text []byte, tree Tree) (Result, error) {
	work := new(workMeter)
	p := parser{rest: text, line: 1, strip: 1, work: work}
	sections, err := p.parse()
	if err != nil {
		return Result{}, err
	}
	a := applier{format: format, tree: tree, work: work}
	return a.apply(sections)
}

// section is the part of a patch that changes one file.
type section struct {
	// oldPath is empty for a new file, and newPath for a deleted one.
	oldPath, newPath string
	// A mode is 0 if the header does not give it.
	oldMode, newMode object.Mode
	// oldID and newID are the texts of the "index" line.
	oldID, newID string

	creates, deletes, renames, copies bool
	// mayCreate is set if the header does not say whether the file exists, as with "diff -u".
	mayCreate bool

	hunks    []hunk
	isBinary bool
	// binary is nil if the patch only says that the files differ.
	binary *binaryData
}

// path returns the name by which errors refer to the section.
func (s *section) path() string {
	if s.oldPath != "" {
		return s.oldPath
	}
	return s.newPath
}

// vacates reports whether the section frees its old path for another file.
func (s *section) vacates() bool { return s.newPath == "" || s.renames }

// workMeter counts the units of work that a patch has taken.
type workMeter struct{ used int64 }

func (m *workMeter) add(units int64) error {
	m.used += units
	if m.used > maxWork {
		return tooLarge("the patch takes too much work to apply")
	}
	return nil
}

func tooLarge(format string, args ...any) error {
	return fault.Errorf(fault.TooLarge, "too large: "+format+": apply it in a clone, and push", args...)
}

func mismatch(path, format string, args ...any) error {
	return fault.Errorf(fault.Conflict, "the patch does not apply to %.200q: "+format, append([]any{path}, args...)...)
}
