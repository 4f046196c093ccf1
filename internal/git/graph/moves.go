package graph

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// maxRemoved bounds the removed entries that one Diff looks through for moved ones.
const maxRemoved = 1 << 16

// removedEntries are the files and directories that a base has, and the compared tree lacks. An added
// entry with the id of one was moved. One with only the name of one was probably moved and changed.
type removedEntries struct {
	list []object.Entry
	// These two are nil until indexRemoved is called.
	ids    map[object.ID]bool
	byName map[string]object.Link
}

func (r *removedEntries) add(entry object.Entry) {
	if len(r.list) < maxRemoved {
		r.list = append(r.list, entry)
	}
}

// addAll adds the entries in some of a tree's data.
func (r *removedEntries) addAll(f object.Format, data []byte) {
	for entry, err := range f.Entries(data) {
		if err == nil {
			r.add(entry)
		}
	}
}

// indexRemoved adds what is in the removed directories, and indexes all removed entries.
func (d *differ) indexRemoved(ctx context.Context) error {
	r := &d.removed
	r.ids = map[object.ID]bool{}
	r.byName = map[string]object.Link{}
	for i := 0; i < len(r.list); i++ {
		entry := r.list[i]
		id := object.ID(entry.ID)
		t, hasObject := entry.Mode.Type()
		if !hasObject || r.ids[id] {
			continue
		}
		r.ids[id] = true
		r.byName[string(entry.Name)] = object.Link{ID: id, Type: t}
		if t != object.Tree || len(r.list) == maxRemoved {
			continue
		}
		data, err := d.Tree(ctx, id)
		if err != nil {
			return err
		}
		r.addAll(d.Format(), data)
	}
	return nil
}

// withOldVersion gives an entry that has no old version the removed one of the same name, if there is one.
func (r *removedEntries) withOldVersion(entry Entry) Entry {
	if old := r.byName[string(entry.name)]; entry.Old == object.None && old.Type == entry.Type {
		entry.Old = old.ID
		entry.bases = []object.ID{old.ID}
	}
	return entry
}
