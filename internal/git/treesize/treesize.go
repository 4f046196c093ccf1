// Package treesize refuses trees that a client could not check out.
//
// A tree may name another many times, so a few small objects can expand to more files than
// any disk holds. The size of a tree follows from its own entries and the sizes of its
// subtrees. Each distinct tree is therefore read once, and sizes are cached between pushes.
// Measure returns sizes for storing, so that a node with an empty cache need not read those trees.
package treesize

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// The limits on a tree with all that is under it.
const (
	// MaxDepth is how many names a path may have. It is the lowest default of git's core.maxTreeDepth.
	MaxDepth = 512
	// MaxPath is Linux's PATH_MAX without the final NUL.
	MaxPath = 4095
	// MaxName is what Linux's file systems allow for one name.
	MaxName = 255
	// MaxEntries bounds the files and directories. A subtree's entries count each time that it is
	// named.
	MaxEntries = 5_000_000
	// MaxPathBytes bounds the paths of all entries together, which a client's index holds.
	MaxPathBytes = 512 << 20
	// MaxTreeBytes bounds the tree objects, each as often as it is named. A checkout reads them
	// all, and holds those along one path. The other limits do not bound them, since a mode may
	// have any number of leading zeros.
	MaxTreeBytes = 256 << 20
)

var (
	// ErrLimit means that a tree exceeds one of the limits.
	ErrLimit = errors.New("clients could not check it out")
	// ErrLongName is the ErrLimit for a name that is longer than MaxName.
	ErrLongName = fmt.Errorf("%w: a file's name has more than %d bytes", ErrLimit, MaxName)

	errDepth     = fmt.Errorf("%w: a path is more than %d levels deep", ErrLimit, MaxDepth)
	errPath      = fmt.Errorf("%w: a path has more than %s bytes", ErrLimit, humanize.Comma(MaxPath))
	errEntries   = fmt.Errorf("%w: it expands to more than %s files and directories", ErrLimit, humanize.Comma(MaxEntries))
	errPathBytes = fmt.Errorf("%w: its paths add up to more than %s", ErrLimit, humanize.IBytes(MaxPathBytes))
	errTreeBytes = fmt.Errorf("%w: its tree objects add up to more than %s", ErrLimit, humanize.IBytes(MaxTreeBytes))
)

// size holds a tree's value for each limit, and is within all of them. It is small, since a check
// keeps one for each object of a pack. The zero size is the empty tree's.
type size struct {
	depth, longestPath            uint16
	entries, pathBytes, treeBytes uint32
}

// add counts one entry. below is the size of what the entry names, and zero for a file.
func (s *size) add(name []byte, below size) error {
	depth := 1 + int(below.depth)
	path := len(name)
	if below.entries > 0 {
		path += len("/") + int(below.longestPath)
	}
	entries := int64(s.entries) + 1 + int64(below.entries)
	prefixes := int64(below.entries) * int64(len(name)+len("/"))
	pathBytes := int64(s.pathBytes) + int64(len(name)) + prefixes + int64(below.pathBytes)
	treeBytes := int64(s.treeBytes) + int64(below.treeBytes)
	switch {
	case depth > MaxDepth:
		return errDepth
	case path > MaxPath:
		return errPath
	case entries > MaxEntries:
		return errEntries
	case pathBytes > MaxPathBytes:
		return errPathBytes
	case treeBytes > MaxTreeBytes:
		return errTreeBytes
	}
	s.depth = max(s.depth, uint16(depth))
	s.longestPath = max(s.longestPath, uint16(path))
	s.entries = uint32(entries)
	s.pathBytes = uint32(pathBytes)
	s.treeBytes = uint32(treeBytes)
	return nil
}

const (
	// cachedTrees is how many sizes a Checker caches. Each takes about 180 bytes.
	cachedTrees = 1 << 17
	// maxCachedPerCheck is how many sizes one check may cache, besides those of the stored trees that
	// its pack links to. It keeps a large push from evicting what all other repositories need.
	maxCachedPerCheck = cachedTrees / 8
)

// Checker applies the limits. It is safe for concurrent use, and serves all repositories,
// because a tree's id decides its size.
type Checker struct {
	allowLongNames bool
	cache          *lru.Cache[object.ID, size]
}

// NewChecker returns a Checker. allowLongNames waives MaxName.
func NewChecker(allowLongNames bool) *Checker {
	return &Checker{allowLongNames, lru.New[object.ID, size](cachedTrees, nil)}
}
