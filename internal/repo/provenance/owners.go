package provenance

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

const (
	// maxCommits bounds the commits whose owners one search finds.
	maxCommits = 1_000_000
	// cacheMemory bounds the commits that a search keeps, since it compares the same ones many times.
	cacheMemory = 32 << 20
)

// owners replays a log, and notes whose each commit is. It must be closed.
type owners struct {
	format object.Format
	// objects are the repository's present ones. older are those that it had before the log's first update, or nil.
	objects, older *snapshot.Objects
	cache          *lru.Cache[object.ID, object.Object]

	// of has the owner of each commit that the log has brought so far.
	of map[object.ID]string
	// landed has the commits that a rebase or a squash has brought to the queried branch.
	landed map[object.ID]bool
}

func newOwners(latest, start *snapshot.Snapshot) *owners {
	o := &owners{format: latest.Format, objects: latest.Objects(), of: map[object.ID]string{}, landed: map[object.ID]bool{}}
	o.cache = lru.New[object.ID](cacheMemory, func(commit object.Object) int64 { return int64(len(commit.Data)) })
	if start != nil {
		o.older = start.Objects()
	}
	return o
}

func (o *owners) close() {
	o.objects.Close()
	if o.older != nil {
		o.older.Close()
	}
}

// assign gives an owner to the commits that an update was the first to bring.
func (o *owners) assign(ctx context.Context, update loggedUpdate) error {
	if update.landing.Source == object.None {
		return o.assignFrom(ctx, update.New, update.user)
	}
	if err := o.assignFrom(ctx, update.landing.Source, update.user); err != nil {
		return err
	}
	return o.assignFrom(ctx, update.New, cmp.Or(o.of[update.landing.Source], update.user))
}

// assignFrom gives a user the commits that tip reaches, and that the repository did not have before.
func (o *owners) assignFrom(ctx context.Context, tip object.ID, user string) error {
	for pending := []object.ID{tip}; len(pending) > 0; pending = pending[1:] {
		id := pending[0]
		if _, assigned := o.of[id]; assigned {
			continue
		}
		isOlder, err := isCommitIn(ctx, o.older, id)
		if err != nil {
			return err
		}
		if isOlder {
			continue
		}
		if len(o.of) == maxCommits {
			return errTooMuchHistory
		}
		o.of[id] = user // Even if a repack has dropped it, since its copy may be on a branch.
		parents, err := o.parentsIfKept(ctx, id)
		if err != nil {
			return err
		}
		pending = append(pending, parents...)
	}
	return nil
}

// isCommitIn reports whether some objects, which may be nil, have a commit.
func isCommitIn(ctx context.Context, objects *snapshot.Objects, id object.ID) (bool, error) {
	if objects == nil || id == object.None {
		return false, nil
	}
	t, _, err := objects.Type(ctx, id)
	return t == object.Commit, err
}

// parentsIfKept returns nothing for an object that is no commit, or that a repack has dropped.
func (o *owners) parentsIfKept(ctx context.Context, id object.ID) ([]object.ID, error) {
	if kept, err := isCommitIn(ctx, o.objects, id); err != nil || !kept {
		return nil, err
	}
	commit, err := o.reader(ctx)(id)
	if err != nil {
		return nil, err
	}
	_, parents, err := o.format.TreeAndParents(commit)
	return parents, err
}

func (o *owners) reader(ctx context.Context) ancestry.Read {
	return func(id object.ID) (object.Object, error) {
		if commit, ok := o.cache.Get(id); ok {
			return commit, ctx.Err()
		}
		commit, found, err := o.objects.Read(ctx, id, pack.NoLimit)
		if err == nil && !found {
			err = fmt.Errorf("the repository lacks commit %s, which another object links to", id)
		}
		if err == nil {
			o.cache.Put(id, commit)
		}
		return commit, errors.Join(err, ctx.Err())
	}
}

func (o *owners) describe(ctx context.Context, id object.ID) (object.Description, error) {
	commit, err := o.reader(ctx)(id)
	return object.Describe(commit.Data), err
}
