package upkeep

import (
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// indexJob names, in the log, the update of the index of forks that expire.
const indexJob = "index the fork"

// visit patrols one repository, unless it is gone, and updates its entry.
func (u *Upkeep) visit(ctx context.Context, e *entry, request sweepParams) (found findings) {
	if e.Gone {
		return findings{}
	}
	// known is as much of the round's census as concerns this repository.
	known := &census.Census{Names: map[string]census.Name{}}
	for _, name := range e.Names {
		known.Names[name] = census.Name{Binding: names.Binding{ID: e.ID}}
	}
	var snap *snapshot.Snapshot
	var gone bool
	repo := u.registry.Repo(e.ID)
	err := u.heavy.Do(ctx, func() (err error) {
		snap, err = repo.Latest(ctx)
		if err == nil {
			gone, err = u.maintain(ctx, known, repo, snap, request)
		}
		return err
	})
	switch {
	case ctx.Err() != nil:
		return findings{Failed: 1}
	case damage.Is(err) && !errors.Is(err, ErrOvertaken):
		found.Damaged = 1
		u.log.Error("a repository is damaged", "repository", e.ID.String(), "error", damage.Advise(err, known.NameOf(e.ID)))
	default:
		u.logFailure(jobKey{e.ID, "patrol"}, err)
	}
	if snap == nil {
		found.Unreadable = found.Damaged
		found.Failed = 1 - found.Damaged
		return found
	}
	if swept, err := repo.Known(ctx); err == nil {
		snap = swept
	}
	if snap.Seq > 0 {
		if err := u.visitHooks(ctx, snap); err != nil {
			u.logFailure(jobKey{e.ID, "patrol"}, err)
			found.Failed = 1
		}
	}
	e.Epoch = new(snap.Epoch)
	e.Gone = gone && err == nil && found.Failed == 0
	return found
}

// maintain checks one repository's name and its keys in the index of forks that expire, schedules its other
// jobs, and sweeps it if that is due. It reports whether the repository is gone for good.
func (u *Upkeep) maintain(ctx context.Context, known *census.Census, repo *publish.Repo, snap *snapshot.Snapshot, request sweepParams) (gone bool, err error) {
	lost, err := known.HasLostName(ctx, u.registry, snap)
	if lost {
		return false, fmt.Errorf("%w: %s does not name the repository %s", store.ErrCorrupt, names.Key(snap.Name), snap.Name)
	}
	if err != nil {
		return false, err
	}
	// Damage to a fork's inheritance is reported, but does not stop its sweep.
	witnessErr := overtakenBySweep(ctx, repo, snap, u.witnessFork(ctx, snap))
	indexErr := u.forks.Update(ctx, snap)
	u.logFailure(jobKey{repo.ID, indexJob}, indexErr)
	u.ScheduleDueJobs(repo, snap)
	if snap.Epoch > 0 {
		u.dropSweptAgain(snap)
	}
	if request.patrol && request.Retain == Forever && hasFutureTime(snap.Manifest) {
		// Reset the future times even though all history is retained, since a requested sweep would go by them.
		_, err := u.publishSweep(ctx, repo, snap, snap.Horizon, request)
		return false, errors.Join(witnessErr, err)
	}
	need, err := u.sweepNeed(ctx, repo, snap, request)
	if need != sweepNow || err != nil {
		return need == sweepNever && indexErr == nil, errors.Join(witnessErr, overtakenBySweep(ctx, repo, snap, err))
	}
	swept, err := u.sweep(ctx, repo, snap, request)
	if err == nil {
		u.log.Info("swept", "repository", repo.ID.String(), "name", snap.Name, "keys", swept.Keys, "bytes", swept.Bytes)
	}
	return false, errors.Join(witnessErr, swept.Damage, err)
}
