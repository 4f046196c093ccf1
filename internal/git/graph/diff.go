package graph

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/treewalk"
)

// Diff is a comparison of a tree with others.
type Diff struct {
	Tree  object.ID
	Bases []object.ID
	// ByPath says that an object's path matters to the caller. Then an object is left out only if a base
	// has it at the same path. Otherwise it is also left out if it was moved.
	ByPath bool
}

// Entry is a tree or a blob that a Diff has found.
type Entry struct {
	object.Link
	// Old is the version of that file or directory in a base, or None.
	Old object.ID
	// Depth is 0 for the compared tree itself.
	Depth int
	// Path is set only in a Diff that is ByPath.
	Path string

	name []byte
	// bases are the versions of a directory that the bases have.
	bases []object.ID
}

// Diff calls visit for every object that diff.Tree has and diff.Bases lack, and perhaps for others. It
// visits a directory before its entries, and skips those unless visit says to descend.
func (h *History) Diff(ctx context.Context, diff Diff, visit func(Entry) (descend bool, _ error)) error {
	if slices.Contains(diff.Bases, diff.Tree) {
		return nil
	}
	root := Entry{Link: object.Link{ID: diff.Tree, Type: object.Tree}, bases: diff.Bases}
	if len(diff.Bases) > 0 {
		root.Old = diff.Bases[0]
	}
	trees := treewalk.Reader{Set: h.Set, MaxSize: pack.NoLimit}
	d := &differ{Reader: trees, byPath: diff.ByPath, visit: visit, found: []Entry{root}}
	d.defersAdded = !diff.ByPath && len(diff.Bases) > 0
	if err := d.run(ctx); err != nil || len(d.added) == 0 {
		return err
	}
	if err := d.indexRemoved(ctx); err != nil {
		return err
	}
	d.found = d.added
	d.defersAdded = false
	return d.run(ctx)
}

// differ is the state of one Diff. It reads many directories at a time, so that a cold Set can load
// them in parallel.
type differ struct {
	treewalk.Reader
	byPath bool
	visit  func(Entry) (bool, error)
	// found are the entries that are yet to be visited, and dirs the directories that are yet to be read.
	found, dirs []Entry

	// While defersAdded is set, entries that no base has under their names wait in added, since they may
	// have been moved from among the removed ones.
	defersAdded bool
	added       []Entry
	removed     removedEntries
}

func (d *differ) run(ctx context.Context) error {
	for {
		if err := d.visitFound(ctx); err != nil || len(d.dirs) == 0 {
			return err
		}
		batch := d.dirs[:min(len(d.dirs), pack.MaxPrefetch)]
		d.dirs = d.dirs[len(batch):]
		if d.IsCold() {
			d.Prefetch(ctx, idsWithBases(batch))
		}
		for _, dir := range batch {
			if err := d.compare(ctx, dir); err != nil {
				return err
			}
		}
	}
}

func idsWithBases(entries []Entry) (ids []object.ID) {
	for _, entry := range entries {
		ids = append(ids, entry.ID)
		ids = append(ids, entry.bases...)
	}
	return ids
}

func (d *differ) visitFound(ctx context.Context) error {
	prefetched := 0
	for i, entry := range d.found {
		if i >= prefetched && d.IsCold() {
			prefetched = min(i+pack.MaxPrefetch, len(d.found))
			d.PrefetchNumbers(ctx, idsWithBases(d.found[i:prefetched]))
		}
		if d.removed.ids[entry.ID] {
			continue
		}
		entry = d.removed.withOldVersion(entry)
		descend, err := d.visit(entry)
		if err != nil {
			return err
		}
		if descend && entry.Type == object.Tree {
			d.dirs = append(d.dirs, entry)
		}
	}
	d.found = d.found[:0]
	return ctx.Err()
}
