// Package usage counts the bytes that repositories store, and enforces quotas on them.
//
// To measure a repository is to list its keys and add up their sizes. So a value counts once, for the repository
// whose prefix it has, however many forks read it. The results are kept in an index, which the patrol rebuilds:
//
//	usage/shards/OWNER/XX             mutable: an entry for each repository whose name hashes to XX
//	usage/owners/OWNER                mutable: the sum of each of the owner's shards
//	usage/filed/ID                    mutable: the name under which a repository has its entry
//	usage-lists/owners/OWNER          empty: the owner stores something
//	usage-lists/emptied/OWNER/NAME    empty: an emptied repository of that name keeps values for its forks
//	settings/quotas                   mutable: all quotas
//
// Under usage-lists, the names are in hexadecimal: see type list.
//
// The index stores results and never differences, so each write may be repeated, and the next measurement makes up
// for a write that a crash prevented. A writer reads a record, then measures, and then swaps the record. So an
// older result cannot replace a newer one, whatever the nodes' clocks say.
//
// A node queues the repositories that it changes, and measures them in the background. Until it has, a Claim stands
// for the new bytes in that node's checks of quotas.
package usage

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/refkeeper/refkeeper/internal/base/keyed"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Meter is one node's view of usage and quotas. It checks no permissions, and is safe for concurrent use.
type Meter struct {
	Quotas *Quotas

	registry *publish.Registry
	store    store.Store
	lfs      *lfs.Store
	log      *slog.Logger
	queue    *queue
	claimed  claimed
	visits   atomic.Uint64

	// reads lets concurrent checks share a read of what an owner or a name stores.
	reads keyed.Flight[string, Figures]
	// rechecking is locked for an owner while a claim that did not fit is checked again.
	rechecking keyed.Lock[string]
}

// New returns a Meter that has tried to read the quotas.
func New(ctx context.Context, registry *publish.Registry, objects *lfs.Store, log *slog.Logger) *Meter {
	quotas := &Quotas{registry: registry, log: log}
	quotas.known.Store(&knownQuotas{})
	quotas.poll(ctx)
	return &Meter{Quotas: quotas, registry: registry, store: registry.Store, lfs: objects, log: log, queue: newQueue()}
}

// Run measures the repositories that have changed, and watches the quotas, until ctx ends.
func (m *Meter) Run(ctx context.Context) {
	stopWatching := parallel.Start(ctx, m.Quotas.watch)
	defer stopWatching()
	m.measureInBackground(ctx)
}

// hasIndex reports whether the store's format allows the index.
func (m *Meter) hasIndex() bool { return m.registry.Version() >= manifest.Version2 }

// OwnerOf returns the first part of OWNER/NAME. It returns an owner unchanged.
func OwnerOf(name string) string {
	owner, _, _ := strings.Cut(name, "/")
	return owner
}

// IsOwner reports whether a name is OWNER, and not OWNER/NAME.
func IsOwner(name string) bool { return !strings.Contains(name, "/") }
