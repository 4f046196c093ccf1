package provenance

import (
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

const (
	// cacheMemory bounds the commits that a search keeps, since it compares the same ones many times.
	cacheMemory = 32 << 20
	// maxRecovered bounds the dropped objects that a search returns.
	maxRecovered = 64 << 20
)

var errTooMuchDropped = fault.New(fault.TooLarge,
	"too large: this user's part of a squash is no longer in the repository, and is too large to bring back: revert the squash by its id")

// objects reads every object that a repository has had since a log began. A full repack drops the
// commits that were rebased or squashed, but the retained states before it still have them. It must be closed.
type objects struct {
	format object.Format
	// states begins with the present objects. The others are those from just before each full repack.
	states []*snapshot.Objects
	// older are the objects from before the log's first update, or nil.
	older *snapshot.Objects
	cache *lru.Cache[object.ID, object.Object]
}

func openObjects(latest *snapshot.Snapshot, read log) *objects {
	o := &objects{format: latest.Format, states: []*snapshot.Objects{latest.Objects()}}
	o.cache = lru.New[object.ID](cacheMemory, func(commit object.Object) int64 { return int64(len(commit.Data)) })
	for _, state := range read.beforeRepacks {
		o.states = append(o.states, state.Objects())
	}
	if read.start != nil {
		o.older = read.start.Objects()
	}
	return o
}

func (o *objects) close() {
	for _, state := range o.states {
		state.Close()
	}
	if o.older != nil {
		o.older.Close()
	}
}

// hasCommit reports whether an id names a commit in any of some states.
func hasCommit(ctx context.Context, id object.ID, states ...*snapshot.Objects) (bool, error) {
	for _, state := range states {
		if state == nil || id == object.None {
			continue
		}
		if t, found, err := state.Type(ctx, id); err != nil || found {
			return t == object.Commit, err
		}
	}
	return false, nil
}

func (o *objects) read(ctx context.Context, id object.ID, limit int64) (object.Object, error) {
	for _, state := range o.states {
		if found, ok, err := state.Read(ctx, id, limit); ok || err != nil {
			return found, err
		}
	}
	return object.Object{}, fmt.Errorf("the repository lacks %s, which another object links to", id)
}

func (o *objects) commitReader(ctx context.Context) ancestry.Read {
	return func(id object.ID) (object.Object, error) {
		if commit, ok := o.cache.Get(id); ok {
			return commit, ctx.Err()
		}
		commit, err := o.read(ctx, id, pack.NoLimit)
		if err == nil {
			o.cache.Put(id, commit)
		}
		return commit, errors.Join(err, ctx.Err())
	}
}

// parentsOf returns nothing for an object that is not a commit.
func (o *objects) parentsOf(ctx context.Context, id object.ID) ([]object.ID, error) {
	if isCommit, err := hasCommit(ctx, id, o.states...); err != nil || !isCommit {
		return nil, err
	}
	commit, err := o.commitReader(ctx)(id)
	if err != nil {
		return nil, err
	}
	_, parents, err := o.format.TreeAndParents(commit)
	return parents, err
}

func (o *objects) describe(ctx context.Context, id object.ID) (object.Description, error) {
	commit, err := o.commitReader(ctx)(id)
	return object.Describe(commit.Data), err
}

// dropped returns the objects that some changes reach, and that the repository no longer has.
func (o *objects) dropped(ctx context.Context, changes []Change) (dropped []object.Object, _ error) {
	var pending []object.ID
	for _, change := range changes {
		pending = append(pending, change.After)
	}
	seen := map[object.ID]bool{o.format.EmptyTree(): true}
	for remaining := int64(maxRecovered); len(pending) > 0; pending = pending[1:] {
		id := pending[0]
		if seen[id] {
			continue
		}
		seen[id] = true
		_, isPresent, err := o.states[0].Type(ctx, id)
		if err != nil {
			return nil, err
		}
		if isPresent {
			continue
		}
		found, err := o.read(ctx, id, remaining)
		if errors.Is(err, pack.ErrDeclined) {
			return nil, errTooMuchDropped
		}
		if err != nil {
			return nil, err
		}
		remaining -= int64(len(found.Data))
		dropped = append(dropped, found)
		for link, err := range o.format.Links(found) {
			if err != nil {
				return nil, err
			}
			pending = append(pending, link.ID)
		}
	}
	return dropped, nil
}
