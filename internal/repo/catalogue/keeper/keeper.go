// Package keeper makes the catalogue agree with the repositories. It rebuilds a catalogue that is incomplete, and
// finds and mends the entries that damage, a crash or a node of the first release has left missing or stale.
package keeper

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

const (
	// upgradePollPeriod is how often a node of format 1 looks whether it has learned of an upgrade. That takes no
	// store call.
	upgradePollPeriod = time.Second
	// checkPeriod is how often a node asks the store whether the catalogue is complete.
	checkPeriod = 5 * time.Minute
	// rebuildParallel leaves most of the node's connections to its requests.
	rebuildParallel = 16
)

// Keeper is safe for concurrent use, also while other nodes keep the same catalogue.
type Keeper struct {
	registry *publish.Registry
	log      *slog.Logger
	listing  sharedListing
}

// New returns a Keeper of the registry's store.
func New(registry *publish.Registry, log *slog.Logger) *Keeper {
	return &Keeper{registry: registry, log: log}
}

func (k *Keeper) enabled() bool { return k.registry.Version() >= manifest.Version2 }

// Run rebuilds the catalogue whenever it is incomplete, until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	for range backoff.Every(ctx, upgradePollPeriod) {
		if k.enabled() {
			break
		}
	}
	for range backoff.Every(ctx, checkPeriod) {
		k.listing.dropIfOld()
		if err := k.RebuildIfIncomplete(ctx); err != nil && ctx.Err() == nil {
			k.log.Warn("could not rebuild the catalogue, so lists of repositories may be slow", "error", err)
		}
	}
}

// RebuildIfIncomplete gives every repository its entries, and then lets lists use them. The changes that are
// published meanwhile store their own.
func (k *Keeper) RebuildIfIncomplete(ctx context.Context) error {
	if !k.enabled() {
		return nil
	}
	complete, err := catalogue.IsComplete(ctx, k.registry.Store)
	if complete || err != nil {
		return err
	}
	repositories, err := k.survey(ctx)
	if err != nil {
		return err
	}
	err = parallel.Each(ctx, rebuildParallel, repositories, func(ctx context.Context, r repository) error {
		state, err := k.read(ctx, r.id)
		if err != nil {
			return err
		}
		return k.mend(ctx, r.compare(state, r.entries))
	})
	if err == nil {
		err = catalogue.MarkComplete(ctx, k.registry.Store)
	}
	if err == nil {
		k.log.Info("rebuilt the catalogue", "repositories", len(repositories))
	}
	return err
}

// repository is what the listings of a store say of one repository.
type repository struct {
	id manifest.RepoID
	// names are those whose records are bound to it, which include its former names.
	names   []string
	entries []catalogue.Entry
}

func (k *Keeper) survey(ctx context.Context) (repositories []repository, _ error) {
	listing, err := census.Take(ctx, k.registry.Store)
	if err != nil {
		return nil, err
	}
	entries, err := catalogue.ByRepository(ctx, k.registry.Store)
	if err != nil {
		return nil, err
	}
	namesOf := map[manifest.RepoID][]string{}
	for text, name := range listing.Names {
		namesOf[name.ID] = append(namesOf[name.ID], text)
	}
	for _, id := range listing.IDs {
		repositories = append(repositories, repository{id, namesOf[id], entries[id]})
	}
	return repositories, nil
}

// read returns nil for a repository that is damaged or has a newer format.
func (k *Keeper) read(ctx context.Context, id manifest.RepoID) (*snapshot.Snapshot, error) {
	state, err := k.registry.Repo(id).Latest(ctx)
	if damage.Is(err) || errors.Is(err, codec.ErrNewer) {
		return nil, nil
	}
	return state, err
}

// difference is what is wrong with the entries of one repository.
type difference struct {
	missing []catalogue.Member
	stale   []catalogue.Entry
	// seq is the change that the entries were compared with, or zero if the repository is unreadable.
	seq uint64
}

func (d difference) isEmpty() bool { return len(d.missing)+len(d.stale) == 0 }

// compare takes a nil state for a repository that is unreadable. Such a repository loses no entry. If it has none,
// it counts as live under each of its names, so that lists show it with its error.
func (r repository) compare(state *snapshot.Snapshot, entries []catalogue.Entry) (d difference) {
	switch {
	case state != nil:
		d.missing, d.stale = catalogue.Compare(r.id, state.Manifest, entries)
		d.seq = state.Seq
	case len(entries) == 0:
		for _, name := range r.names {
			d.missing = append(d.missing, catalogue.NamedMembers(r.id, name)...)
		}
	}
	return d
}

// recheck is compare for entries that were listed some time ago. If they seem to be wrong, it lists those again.
func (k *Keeper) recheck(ctx context.Context, r repository, state *snapshot.Snapshot) (difference, error) {
	suspected := r.compare(state, r.entries)
	if suspected.isEmpty() {
		return suspected, nil
	}
	members := suspected.missing
	if state != nil {
		members = catalogue.Members(r.id, state.Manifest)
	}
	for _, e := range suspected.stale {
		if !slices.Contains(members, e.Member) {
			members = append(members, e.Member)
		}
	}
	entries, err := catalogue.EntriesOf(ctx, k.registry.Store, members)
	return r.compare(state, entries), err
}

func (k *Keeper) mend(ctx context.Context, d difference) error {
	if err := catalogue.Add(ctx, k.registry.Store, d.missing, d.seq); err != nil {
		return err
	}
	return catalogue.Remove(ctx, k.registry.Store, d.stale)
}
