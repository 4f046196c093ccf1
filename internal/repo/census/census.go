// Package census finds every repository and record of a store, by listing its mutable keys. It relies on no single
// key, so the loss of a key hides no repository. Periodic upkeep, "repo repair" and "store copy" all start from a
// census.
package census

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// Listing is the result of listing a store's mutable keys.
type Listing struct {
	// Keys are the mutable keys other than witnesses.
	Keys []string
	// Witnessed has each key that has a witness: a second key which proves that the first was once
	// written. The first may be missing now.
	Witnessed map[string]bool
}

// List lists the mutable keys of a store.
func List(ctx context.Context, s store.Mutable) (Listing, error) {
	listing := Listing{Witnessed: map[string]bool{}}
	for listed, err := range s.Keys(ctx, "") {
		if err != nil {
			return Listing{}, err
		}
		if key, isWitness := strings.CutPrefix(listed, record.WitnessPrefix); isWitness {
			listing.Witnessed[key] = true
		} else {
			listing.Keys = append(listing.Keys, key)
		}
	}
	return listing, nil
}

// Expected returns the keys that should exist: those that do, and those that have a witness. A key
// may be there twice.
func (l Listing) Expected() []string {
	return slices.AppendSeq(slices.Clone(l.Keys), maps.Keys(l.Witnessed))
}

// Census is a Listing, with the names and repositories that it reveals.
type Census struct {
	Listing
	// Names has each name that has a record or a witness, in lower case.
	Names map[string]Name
	// IDs are all repositories, in order: live, deleted, damaged, or named and never created.
	IDs []manifest.RepoID
}

// Name is the record of a name, or else the reason that it cannot be read: damage, or a newer format.
type Name struct {
	names.Binding
	Err error
}

// Take lists the store's mutable keys and reads its names.
func Take(ctx context.Context, mutable store.Mutable) (*Census, error) {
	listing, err := List(ctx, mutable)
	if err != nil {
		return nil, err
	}
	census := &Census{Listing: listing, Names: map[string]Name{}}
	ids := map[manifest.RepoID]bool{}
	for _, key := range listing.Expected() {
		if id, inRepo := manifest.RepoOf(key); inRepo {
			ids[id] = true
		}
		if name, isName := strings.CutPrefix(key, keys.NamePrefix); isName {
			census.Names[name] = Name{}
		}
	}
	texts := slices.Collect(maps.Keys(census.Names))
	records, err := parallel.Map(ctx, store.Parallel, texts, func(ctx context.Context, text string) (Name, error) {
		binding, err := names.Load(ctx, mutable, text)
		if errors.Is(err, store.ErrUnavailable) || ctx.Err() != nil {
			return Name{}, cmp.Or(err, ctx.Err())
		}
		return Name{binding, err}, nil
	})
	if err != nil {
		return nil, err
	}
	for i, name := range records {
		census.Names[texts[i]] = name
		for _, id := range name.IDs() {
			ids[id] = true
		}
	}
	census.IDs = slices.SortedFunc(maps.Keys(ids), manifest.RepoID.Compare)
	return census, nil
}

// NameOf returns the name whose record lists a repository. It returns "" if there is none, or if there are several,
// since the records do not say which of them are former names. It scans all names.
func (c *Census) NameOf(id manifest.RepoID) string {
	var found []string
	for text, name := range c.Names {
		if slices.Contains(name.IDs(), id) {
			found = append(found, text)
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}

// HasLostName reports whether a repository should hold its name and does not. A repository should hold its name
// while it is live, or deleted without having released the name. The snapshot must have been read before the
// call.
func (c *Census) HasLostName(ctx context.Context, registry *publish.Registry, snap *snapshot.Snapshot) (bool, error) {
	if !snap.HoldsName() || c.Names[strings.ToLower(snap.Name)].ID == snap.Repo {
		return false, nil
	}
	// The repository may be newer than the census.
	binding, err := names.Load(ctx, registry.Store, snap.Name)
	if binding.ID == snap.Repo || err != nil && !errors.Is(err, store.ErrCorrupt) {
		return false, err
	}
	// The repository may also have given up the name since the snapshot was read.
	now, err := registry.Repo(snap.Repo).Latest(ctx)
	return err == nil && now.HoldsName() && now.SameName(snap.Manifest), err
}
