package push

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/pathdiff"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
)

func (p *push) changesIn(ctx context.Context, draft *publish.Draft, result *landing.Result) changeFinder {
	read := func(id object.ID) (object.Object, error) {
		if o, ok, err := p.plan.packs().Read(id, pack.NoLimit); ok || err != nil {
			return o, err
		}
		o, _, err := draft.Objects().Read(ctx, id, pack.NoLimit)
		return o, err
	}
	return changeFinder{p.request.Format, result, read}
}

// changeFinder tells which files a landing changes on its branch.
type changeFinder struct {
	format object.Format
	result *landing.Result
	// read finds all objects but those that the landing made.
	read func(object.ID) (object.Object, error)
}

// among returns those of paths that the landing changes.
func (c changeFinder) among(paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	made := map[object.ID]object.Object{}
	for _, o := range c.result.Objects {
		made[o.ID] = o
	}
	read := func(id object.ID) (object.Object, error) {
		if o, ok := made[id]; ok {
			return o, nil
		}
		return c.read(id)
	}
	var trees [2]object.ID
	for i, id := range []object.ID{c.result.Old, c.result.New} {
		if id == object.None {
			continue
		}
		commit, err := read(id)
		if err != nil {
			return nil, err
		}
		trees[i], _, err = c.format.TreeAndParents(commit)
		if err != nil {
			return nil, err
		}
	}
	return pathdiff.Changed(c.format, read, trees[0], trees[1], paths)
}
