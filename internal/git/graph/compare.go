package graph

import (
	"bytes"
	"context"
	"fmt"
	"path"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// compare finds the entries of a directory that none of its bases has. It reads all versions side by
// side, since each is sorted. In a tree that is out of order it finds more entries, but never fewer.
func (d *differ) compare(ctx context.Context, dir Entry) error {
	rest, err := d.Tree(ctx, dir.ID)
	if err != nil {
		return err
	}
	bases := make([][]byte, len(dir.bases)) // What is left of each.
	for i, id := range dir.bases {
		if bases[i], err = d.Tree(ctx, id); err != nil {
			return err
		}
	}
	idSize := d.Format().Size()
	for len(rest) > 0 {
		size := bytes.IndexByte(rest, 0) + 1 + idSize
		if size > len(rest) || !skipInAll(bases, rest[:size]) {
			stored, err := object.FirstEntry(rest, idSize)
			if err != nil {
				return fmt.Errorf("tree %s is malformed: %w", dir.ID, err)
			}
			d.compareEntry(dir, stored, bases)
		}
		rest = rest[size:]
	}
	if len(bases) > 0 && d.defersAdded {
		d.removed.addAll(d.Format(), bases[0])
	}
	return nil
}

// skipInAll moves past an entry if there are bases, and each goes on with exactly that entry. That is by
// far the most common case.
func skipInAll(bases [][]byte, entry []byte) bool {
	for _, base := range bases {
		if !bytes.HasPrefix(base, entry) {
			return false
		}
	}
	for i := range bases {
		bases[i] = bases[i][len(entry):]
	}
	return len(bases) > 0
}

// compareEntry moves the bases past an entry's name, and records the entry unless one of them has its object.
func (d *differ) compareEntry(dir Entry, stored object.Entry, bases [][]byte) {
	t, hasObject := stored.Mode.Type()
	var versions []object.ID
	unchanged := false
	for i := range bases {
		removed, old, rest := object.CutEntry(bases[i], stored)
		bases[i] = rest
		if i == 0 && d.defersAdded {
			d.removed.addAll(d.Format(), removed)
		}
		if oldType, _ := old.Mode.Type(); !hasObject || oldType != t {
			continue
		}
		if bytes.Equal(old.ID, stored.ID) {
			unchanged = true
		} else {
			versions = append(versions, object.ID(old.ID))
		}
	}
	if unchanged || !hasObject {
		return
	}
	entry := Entry{Link: object.Link{ID: object.ID(stored.ID), Type: t}, Depth: dir.Depth + 1, name: stored.Name, bases: versions}
	if d.byPath {
		entry.Path = path.Join(dir.Path, string(stored.Name))
	}
	if len(versions) > 0 {
		entry.Old = versions[0]
	}
	if len(versions) == 0 && d.defersAdded {
		d.added = append(d.added, entry)
	} else {
		d.found = append(d.found, entry)
	}
}
