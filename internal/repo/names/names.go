// Package names defines the record that binds a repository's name to its id.
package names

import (
	"context"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// ErrNotFound means that no repository has the name.
var ErrNotFound = fault.New(fault.NotFound, "repository not found")

// MaxPrevious is how many earlier repositories a name remembers.
const MaxPrevious = 32

// Binding is the record of a name. It is written before the first manifest that has the name, and
// stays after a rename, so only the manifest says whether the repository has the name now. Package
// naming moves it. A live repository's name is always bound to it, unless the store is damaged.
type Binding struct {
	ID manifest.RepoID `json:"id"`
	// Previous are the other repositories that the name was bound to, newest first.
	Previous []manifest.RepoID `json:"previous,omitempty"`
}

// Key is where the record of OWNER/NAME is stored.
func Key(name string) string { return keys.NamePrefix + strings.ToLower(name) }

// Load reads the record of a name. It returns the zero Binding if the name was never used, and
// fails with store.ErrCorrupt if the record is known to be lost.
func Load(ctx context.Context, s store.Mutable, name string) (Binding, error) {
	return record.LoadWitnessed[Binding](ctx, s, Key(name))
}

// Exists reports whether the name is bound at all.
func (b Binding) Exists() bool { return b.ID != manifest.RepoID{} }

// IDs lists the repositories that the name is or was bound to, newest first.
func (b Binding) IDs() []manifest.RepoID {
	if !b.Exists() {
		return nil
	}
	return append([]manifest.RepoID{b.ID}, b.Previous...)
}

// PassTo binds the name to a repository, and remembers the one that had it.
func (b *Binding) PassTo(id manifest.RepoID) {
	previous := slices.DeleteFunc(b.IDs(), func(other manifest.RepoID) bool { return other == id })
	b.ID = id
	b.Previous = previous[:min(len(previous), MaxPrevious)]
}
