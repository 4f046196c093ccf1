package plan

import (
	"context"
	"errors"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/sparse"
)

const (
	maxPatternsSize     = 1 << 20
	patternBytesPerStep = 256
	// maxEntered bounds the directories that a filter remembers. Forgetting them only costs time.
	maxEntered = 1 << 18
)

// filter applies a client's filter to trees and blobs.
type filter struct {
	protocol.Filter
	sparse []sparseFilter
	// matchSteps is what matching one path against the sparse patterns costs.
	matchSteps int
	// entered has the directories that were read. Their entries would get the same answers again.
	entered map[enteredDir]bool
}

// sparseFilter is a list of patterns, with the directories of the current tree that it includes.
type sparseFilter struct {
	patterns *sparse.Patterns
	included map[string]bool
}

type enteredDir struct {
	tree  pack.Number
	depth int
	path  string
}

func newFilter(ctx context.Context, history *graph.History, spec protocol.Filter) (filter, error) {
	f := filter{Filter: spec}
	for _, id := range spec.SparseIDs {
		blob, _, err := history.Read(ctx, id, maxPatternsSize)
		switch {
		case errors.Is(err, pack.ErrDeclined):
			return f, fault.Errorf(fault.BadRequest, "the sparse patterns in %s take more than 1 MiB", id)
		case err != nil:
			return f, err
		case blob.Type != object.Blob:
			return f, fault.Errorf(fault.BadRequest, "sparse patterns must be in a file, and %s is a %s", id, blob.Type)
		}
		f.matchSteps += len(blob.Data) / patternBytesPerStep
		f.sparse = append(f.sparse, sparseFilter{sparse.Parse(blob.Data), map[string]bool{}})
	}
	return f, nil
}

// wantsFiles reports whether any tree or blob can pass.
func (f *filter) wantsFiles() bool {
	depth, limited := f.TreeDepth()
	return (f.AllowsType(object.Tree) || f.AllowsType(object.Blob)) && (!limited || depth > 0)
}

// byPath reports whether the answer for an object depends on where it is.
func (f *filter) byPath() bool {
	_, limited := f.TreeDepth()
	return limited || len(f.sparse) > 0
}

// allowsPath applies the filters that look at where an object is. It must be asked about a directory
// before its entries.
func (f *filter) allowsPath(entry graph.Entry) bool {
	if depth, limited := f.TreeDepth(); limited && int64(entry.Depth) >= depth {
		return false
	}
	for _, s := range f.sparse {
		if !s.includes(entry) && entry.Type == object.Blob { // Patterns drop no tree.
			return false
		}
	}
	return true
}

func (s sparseFilter) includes(entry graph.Entry) bool {
	if entry.Path == "" {
		clear(s.included)
		if entry.Depth < 0 { // Git does not match a tree that was wanted by its id.
			return false
		}
	}
	dir := entry.Path[:max(strings.LastIndexByte(entry.Path, '/'), 0)]
	isDir := entry.Type == object.Tree
	included := s.patterns.Includes([]byte(entry.Path), isDir, s.included[dir])
	if included && isDir {
		s.included[entry.Path] = true
	}
	return included
}

// enter reports whether a directory's entries need to be looked at.
func (f *filter) enter(tree pack.Number, entry graph.Entry) bool {
	dir := enteredDir{tree: tree, depth: entry.Depth}
	if len(f.sparse) > 0 {
		dir.path = entry.Path
	}
	if depth, limited := f.TreeDepth(); f.entered[dir] || limited && int64(entry.Depth)+1 >= depth {
		return false
	}
	if f.entered == nil || len(f.entered) == maxEntered {
		f.entered = map[enteredDir]bool{}
	}
	f.entered[dir] = true
	return true
}
