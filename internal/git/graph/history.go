// Package graph answers two questions about a commit: what it links to, and which trees and blobs it
// brought in, compared with its parents. The objects of any range of commits are the sum of what each
// brought in, so a fetch costs in proportion to its answer.
//
// A History computes the answers from the objects, with Diff, and caches them. A full repack stores them
// for all its commits in a graph file, which Build writes. A History that has that file reads no commit
// and no tree of the pack.
package graph

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// maxParsed bounds the commits that one History keeps after parsing them.
const maxParsed = 1 << 16

// ErrUnreadable is how the source of a graph file says that the file is missing or damaged.
var ErrUnreadable = errors.New("the commit graph cannot be read")

// History reads the commits of a Set. It is for one goroutine.
type History struct {
	*pack.Set
	// file is the graph of the Set's first pack, or nil.
	file   *file
	parsed map[pack.Number]Commit
	// changes is the buffer for the result of Changes.
	changes []Change
}

// Commit is what a commit links to, and its committer's date in seconds.
type Commit struct {
	Tree    pack.Number
	Parents []pack.Number
	Date    int64
}

// New returns the History of some objects. graphFile is the graph of their first pack, or nil. If it turns
// out to be unreadable, the History does without it.
func New(objects *pack.Set, graphFile ranged.Source) *History {
	h := &History{Set: objects}
	if graphFile != nil {
		h.file = &file{reader: ranged.NewReader(graphFile), maxObjects: objects.Count(), idSize: objects.Format().Size()}
	}
	return h
}

// inFile reports whether the graph file has a record for a commit.
func (h *History) inFile(ctx context.Context, commit pack.Number) (bool, error) {
	if h.file == nil {
		return false, nil
	}
	covered, err := h.file.covers(ctx, commit)
	return covered, h.dropFileIfUnreadable(err)
}

// dropFileIfUnreadable stops using the graph file if err says that it is unusable, and then returns nil.
// Otherwise it returns err.
func (h *History) dropFileIfUnreadable(err error) error {
	for _, fault := range []error{ErrUnreadable, codec.ErrMalformed, codec.ErrNewer, ranged.ErrOutOfRange} {
		if errors.Is(err, fault) {
			h.file = nil
			return nil
		}
	}
	return err
}

// Commit returns the commit with a number. The caller must not change its parents.
func (h *History) Commit(ctx context.Context, n pack.Number) (Commit, error) {
	stored, err := h.inFile(ctx, n)
	if err != nil {
		return Commit{}, err
	}
	if stored {
		commit, err := h.file.commit(ctx, n)
		if err == nil || h.dropFileIfUnreadable(err) != nil {
			return commit, err
		}
	}
	if commit, ok := h.parsed[n]; ok {
		return commit, nil
	}
	commit, err := h.parse(ctx, n)
	if err != nil {
		return Commit{}, err
	}
	if h.parsed == nil || len(h.parsed) == maxParsed {
		h.parsed = map[pack.Number]Commit{}
	}
	h.parsed[n] = commit
	return commit, nil
}

func (h *History) parse(ctx context.Context, n pack.Number) (Commit, error) {
	data, err := h.Content(ctx, n, pack.NoLimit)
	if err != nil {
		return Commit{}, err
	}
	commit := Commit{Date: object.CommitTime(data)}
	for link, err := range h.Format().Links(object.Object{Type: object.Commit, Data: data}) {
		if err != nil {
			return Commit{}, err
		}
		linked, err := h.RequireNumber(ctx, link.ID)
		switch {
		case err != nil:
			return Commit{}, err
		case link.Type == object.Tree:
			commit.Tree = linked
		default:
			commit.Parents = append(commit.Parents, linked)
		}
	}
	return commit, nil
}

// TagTarget returns the number of an object, if the graph file lists it as the target of a tag, and otherwise
// pack.NoNumber. Looking up all tags' targets in the index instead would read most of it.
func (h *History) TagTarget(ctx context.Context, id object.ID) (pack.Number, error) {
	if h.file == nil {
		return pack.NoNumber, nil
	}
	n, err := h.file.tagTarget(ctx, id)
	return n, h.dropFileIfUnreadable(err)
}

// Peel follows tags from an object, and returns the first object that is not a tag, with its type. It
// calls visitTag, unless that is nil, for each tag on the way.
func (h *History) Peel(ctx context.Context, n pack.Number, visitTag func(pack.Number)) (pack.Number, object.Type, error) {
	for {
		t, err := h.TypeOf(ctx, n)
		if err != nil || t != object.Tag {
			return n, t, err
		}
		if visitTag != nil {
			visitTag(n)
		}
		data, err := h.Content(ctx, n, pack.NoLimit)
		if err != nil {
			return n, t, err
		}
		for link, err := range h.Format().Links(object.Object{Type: object.Tag, Data: data}) {
			if err == nil {
				n, err = h.RequireNumber(ctx, link.ID)
			}
			if err != nil {
				return n, t, err
			}
		}
	}
}
