package graph

import (
	"context"
	"crypto/sha256"
	"errors"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/treewalk"
)

const (
	filterSize = 32
	// maxFilteredPaths is how many paths fill a PathFilter so far that it rules out little.
	maxFilteredPaths = 160
)

// PathFilter is a Bloom filter of the files and directories that differ between a commit and its first
// parent. It lets the history of a path skip nearly all commits without reading their trees.
type PathFilter [filterSize]byte

// pathBits are the places of a path's bits in a PathFilter: the first bytes of the path's SHA-256.
type pathBits [3]byte

func bitsOf(path string) pathBits {
	sum := sha256.Sum256([]byte(path))
	return pathBits(sum[:])
}

// PathKey has the bits of a path, and of the directories that it is in.
type PathKey []pathBits

// KeyOf returns the key of the path with the given names.
func KeyOf(names []string) (key PathKey) {
	for i := range names {
		key = append(key, bitsOf(strings.Join(names[:i+1], "/")))
	}
	return key
}

// MayHaveChanged reports false only if a path is unchanged from the commit's first parent.
func (f *PathFilter) MayHaveChanged(key PathKey) bool {
	for _, bits := range key {
		for _, bit := range bits {
			if f[bit/8]&(1<<(bit%8)) == 0 {
				return false
			}
		}
	}
	return true
}

func (f *PathFilter) add(path string) {
	for _, bit := range bitsOf(path) {
		f[bit/8] |= 1 << (bit % 8)
	}
}

// fullFilter returns the filter that rules out nothing.
func fullFilter() (f PathFilter) {
	for i := range f {
		f[i] = 0xff
	}
	return f
}

// ChangedPaths returns a commit's filter. That rules out nothing unless the graph file has the commit.
func (h *History) ChangedPaths(ctx context.Context, commit pack.Number) (PathFilter, error) {
	stored, err := h.inFile(ctx, commit)
	if err != nil || !stored {
		return fullFilter(), err
	}
	data, err := h.file.filter(ctx, commit)
	if err != nil {
		return fullFilter(), h.dropFileIfUnreadable(err)
	}
	return PathFilter(data), nil
}

func (f *file) filter(ctx context.Context, n pack.Number) ([]byte, error) {
	sizes, err := f.findSizes(ctx)
	if err != nil {
		return nil, err
	}
	return f.reader.At(ctx, sizes.Start-int64(f.count-int(n))*filterSize, filterSize)
}

var errTooManyPaths = errors.New("the commit changes too many paths to filter")

// filterOf computes a commit's filter.
func (b *builder) filterOf(ctx context.Context, commit Commit) (filter PathFilter, _ error) {
	if len(commit.Parents) == 0 {
		return fullFilter(), nil
	}
	diff, err := b.DiffOf(ctx, commit.Tree, commit.Parents[:1])
	if err != nil {
		return filter, err
	}
	count := 0
	trees := treewalk.Reader{Set: b.Set, MaxSize: pack.NoLimit}
	err = trees.EachChangedPath(ctx, diff.Bases[0], diff.Tree, "", func(path string) error {
		filter.add(path)
		count++
		if count > maxFilteredPaths {
			return errTooManyPaths
		}
		return nil
	})
	if errors.Is(err, errTooManyPaths) {
		return fullFilter(), nil
	}
	return filter, err
}
