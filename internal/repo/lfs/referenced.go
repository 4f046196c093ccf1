package lfs

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// minPointerSize is the size of the smallest pointer file, without a final line feed.
const minPointerSize = 114

// ReferencedOIDs returns the oids, other than the known ones, of the pointer files that a
// repository's refs reach. It reads every small blob, and walks the history only if one of those is
// a pointer file for an unknown object.
func ReferencedOIDs(ctx context.Context, repo *snapshot.Snapshot, known []manifest.Digest) ([]manifest.Digest, error) {
	objects := repo.Objects()
	defer objects.Close()
	pointers, err := findUnknownPointers(ctx, repo, objects, known)
	if err != nil || len(pointers) == 0 {
		return nil, err
	}
	wanted := map[manifest.Digest]bool{}
	usesOtherServer := false
	err = walkFiles(ctx, repo, objects, func(name []byte, blob object.ID) error {
		if oid, ok := pointers[blob]; ok {
			wanted[oid] = true
		}
		if string(name) != ".lfsconfig" || len(known) > 0 || usesOtherServer {
			return nil
		}
		config, _, err := objects.Read(ctx, blob, math.MaxInt32)
		usesOtherServer = bytes.Contains(config.Data, []byte("url"))
		return err
	})
	if usesOtherServer { // The repository names another LFS server, and has never stored an object in this one.
		return nil, err
	}
	return slices.Collect(maps.Keys(wanted)), err
}

// findUnknownPointers finds the pointer files, reachable or not, whose oids are not among the known
// ones.
func findUnknownPointers(ctx context.Context, repo *snapshot.Snapshot, objects *snapshot.Objects, known []manifest.Digest) (map[object.ID]manifest.Digest, error) {
	isKnown := make(map[manifest.Digest]bool, len(known))
	for _, oid := range known {
		isKnown[oid] = true
	}
	pointers := map[object.ID]manifest.Digest{}
	for position := range repo.Packs {
		err := eachPointer(ctx, objects, position, func(file object.Object, p Pointer) {
			// git-lfs stores nothing for an empty file.
			if p.Size > 0 && !isKnown[p.OID] {
				pointers[file.ID] = p.OID
			}
		})
		if err != nil {
			return nil, err
		}
		objects.CloseWholePacks() // This keeps only one pack on disk at a time.
	}
	return pointers, nil
}

// eachPointer reads every small blob of one pack, and calls visit for those that are pointer files.
func eachPointer(ctx context.Context, objects *snapshot.Objects, position int, visit func(object.Object, Pointer)) error {
	opened, err := objects.WholePack(ctx, position)
	if err != nil {
		return err
	}
	for id, t := range opened.Index.All() {
		if t != object.Blob {
			continue
		}
		size, _, err := opened.SizeOf(id)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if size < minPointerSize || size > MaxPointerSize {
			continue
		}
		blob, _, err := opened.Read(id, math.MaxInt32)
		if err != nil {
			return err
		}
		if pointer, ok := ParsePointer(string(blob.Data)); ok {
			visit(blob, pointer)
		}
	}
	return nil
}

// walkFiles calls visit for each file in each tree that the refs reach.
func walkFiles(ctx context.Context, repo *snapshot.Snapshot, objects *snapshot.Objects, visit func(name []byte, blob object.ID) error) error {
	refs, err := repo.Refs(ctx)
	if err != nil {
		return err
	}
	var unread []object.ID
	seen := map[object.ID]bool{}
	enqueue := func(id object.ID) {
		if !seen[id] {
			seen[id] = true
			unread = append(unread, id)
		}
	}
	for ref := range refs.Scan("") {
		t, _, err := objects.Type(ctx, ref.ID)
		if err != nil {
			return err
		}
		if t != object.Blob {
			enqueue(ref.ID)
		}
	}
	for len(unread) > 0 {
		current, _, err := objects.Read(ctx, unread[len(unread)-1], math.MaxInt32)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		unread = unread[:len(unread)-1]
		for link, err := range repo.Format.Links(current) {
			if err != nil {
				return err
			}
			if link.Type != object.Blob {
				enqueue(link.ID)
			}
		}
		if current.Type != object.Tree {
			continue
		}
		for entry := range repo.Format.Entries(current.Data) { // Links has validated the entries.
			if t, _ := entry.Mode.Type(); t == object.Blob {
				if err := visit(entry.Name, object.ID(entry.ID)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
