// Package visible decides which of a repository's objects and changes a reader may see.
//
// Packs hold more than the refs reach: force-pushed commits, and branches from when the
// repository was private. A fork also holds its source's unreachable objects. Whatever a
// visible object links to is visible too, so only the ids that a request itself names need a
// check.
//
// Objects makes that check for one snapshot and one Audience, by walking from the refs until it
// finds the object. A node's Finder caches the walks, so that requests continue each other's work.
package visible

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/base/share"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

const (
	// walkMemory bounds the bytes of the walks that a node caches.
	walkMemory = 256 << 20
	// maxPublicSpans bounds the number of repositories whose publicSpan a node caches.
	maxPublicSpans = 1 << 16
	// maxWaiting bounds the queue for long walks. It is large, because many CI jobs may wait for
	// the same walk.
	maxWaiting = 4096
)

// Audience is a kind of reader. The zero value sees the least.
type Audience int

const (
	// Stranger reads a public repository without having been granted access, and sees what its refs
	// reach now.
	Stranger Audience = iota
	// FetchingStranger also sees what the refs reached during the last minute, if the
	// repository was public then, so that a clone can race a force push.
	FetchingStranger
	// Grantee has a grant, and sees all objects of the repository. In a fork, it sees only the
	// objects that the source's refs reached when the fork was made, and those added since.
	Grantee
)

// Finder holds one node's caches of what is visible. It is safe for concurrent use.
type Finder struct {
	// LongWalks is separate from the gates for git. A fetch from a public repository counts as a
	// stranger's even if its user has a token, and must not wait behind the diffs and archives of
	// other strangers.
	LongWalks *share.Gate

	walks       *lru.Cache[walkKey, *walk]
	publicSpans *lru.Cache[manifest.RepoID, publicSpan]
}

// NewFinder returns a Finder with empty caches.
func NewFinder() *Finder {
	return &Finder{
		LongWalks:   share.NewGate("searches of history", share.ProcessorSlots(), maxWaiting),
		walks:       lru.New[walkKey](walkMemory, (*walk).maxSize),
		publicSpans: lru.New[manifest.RepoID, publicSpan](maxPublicSpans, nil),
	}
}

// Objects reads the objects of one snapshot that one audience may see. A hidden object appears not
// to exist. Objects is not safe for concurrent use, and must be closed.
type Objects struct {
	// Unchecked includes the hidden objects. Use it only for an id that Type has found, or that
	// came from one of the snapshot's refs or from a visible object.
	Unchecked *snapshot.Objects

	finder   *Finder
	snapshot *snapshot.Snapshot
	audience Audience
	// steps counts the steps that were taken in walks.
	steps int
	// oldest is set once a fork's oldest retained snapshot has been opened.
	oldest *openSnapshot
	// graceStart is set once the first change of the grace period has been found.
	graceStart uint64
}

// Objects returns the objects of s that an audience may see. It does no I/O.
func (f *Finder) Objects(s *snapshot.Snapshot, audience Audience) *Objects {
	return &Objects{Unchecked: s.Objects(), finder: f, snapshot: s, audience: audience}
}

// Close lets the cache evict the packs that were read.
func (o *Objects) Close() {
	o.Unchecked.Close()
	if o.oldest != nil {
		o.oldest.objects.Close()
	}
}

// ShowsAll reports whether it is certain that nothing is hidden.
func (o *Objects) ShowsAll() bool {
	return o.audience == Grantee && o.snapshot.Origin == manifest.Origin{}
}

// Type returns an object's type, or false if the object is missing or hidden.
func (o *Objects) Type(ctx context.Context, id object.ID) (object.Type, bool, error) {
	t, exists, err := o.Unchecked.Type(ctx, id)
	if err != nil || !exists {
		return 0, false, err
	}
	if isVisible, err := o.isVisible(ctx, id); err != nil || !isVisible {
		return 0, false, err
	}
	return t, true, nil
}

// Has reports whether an object exists and is visible.
func (o *Objects) Has(ctx context.Context, id object.ID) (bool, error) {
	_, found, err := o.Type(ctx, id)
	return found, err
}

// Hides reports whether a pack holds an object that the audience may not see.
func (o *Objects) Hides(ctx context.Context, id object.ID) (bool, error) {
	if o.ShowsAll() {
		return false, nil
	}
	if _, held, err := o.Unchecked.Type(ctx, id); err != nil || !held {
		return false, err
	}
	visible, err := o.isVisible(ctx, id)
	return !visible, err
}

// isVisible reports whether the audience may see an object that exists.
func (o *Objects) isVisible(ctx context.Context, id object.ID) (bool, error) {
	if o.ShowsAll() || id == o.snapshot.Format.EmptyTree() {
		return true, nil
	}
	switch o.audience {
	case Grantee:
		return o.belongsToFork(ctx, id)
	case FetchingStranger:
		return o.reachedWithinGrace(ctx, id)
	default:
		return o.reachedByRefs(ctx, o.current(), id)
	}
}

// WithPrefix returns up to limit distinct visible ids that begin with the given lower-case
// hexadecimal digits.
func (o *Objects) WithPrefix(ctx context.Context, digits string, limit int) (ids []object.ID, err error) {
	for id, err := range o.Unchecked.WithPrefix(ctx, digits) {
		if err != nil {
			return nil, err
		}
		isVisible, err := o.isVisible(ctx, id)
		if err != nil {
			return nil, err
		}
		if isVisible && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
		if len(ids) == limit {
			break
		}
	}
	return ids, nil
}
