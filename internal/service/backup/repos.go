package backup

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/blobs"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// maxRepos is how many repositories are copied at once.
const maxRepos = 16

// repository is the state of the copy of one repository. One goroutine uses it at a time, except that its forks
// read ready and present.
type repository struct {
	id      manifest.RepoID
	name    string
	pointer *mutableKey
	// named is set if a name's record in the source lists the repository, as the name's current or earlier holder.
	named bool
	// keepContent is set if the source has deleted the repository and lacks its content, which the destination keeps.
	keepContent bool
	// rolledBack is set if a repair in the source has dropped the destination's last change.
	rolledBack bool
	// waitsForName is set if the repository must be copied again, alone: see copyNewName. copyingName is set while
	// that waits for other repositories.
	waitsForName, copyingName bool

	// done is set once the repository is copied or has failed, and updated if its pointer moved.
	done, updated bool
	// problem is why the last try failed. Until done is set, it says what the repository waits for: errForksFirst,
	// errNameFirst, or errOriginFirst with the origin in forkedFrom.
	problem    error
	forkedFrom manifest.RepoID

	// ready is set if the repository's forks may be copied, and present if the destination has its pointer. Both change
	// only between rounds, so a fork that sees them set reads its own pointer after its origin's was read.
	ready, present bool
}

func (c *copier) repository(id manifest.RepoID) *repository {
	if c.repos[id] == nil {
		c.repos[id] = &repository{id: id, name: id.String(), pointer: &mutableKey{key: id.PointerKey()}}
	}
	return c.repos[id]
}

// failedEntirely reports whether the repository could not be copied, and the destination has no earlier state of it.
func (r *repository) failedEntirely() bool { return r.problem != nil && !r.pointer.inDestination() }

// pointerTarget returns the manifest that a value of the repository's pointer names.
func (r *repository) pointerTarget(value store.Value) (manifest.Link, error) {
	pointer, err := manifest.DecodePointer(value.Data)
	return pointer.Manifest, blobs.Damaged(r.pointer.key, err)
}

// readHead reads the manifest that a value of the repository's pointer names. With any error, head is nil.
func (r *repository) readHead(ctx context.Context, from *blobs.Store, value store.Value) (head *manifest.Manifest, link manifest.Link, err error) {
	link, err = r.pointerTarget(value)
	if err == nil {
		head, err = from.Manifest(ctx, r.id, link)
	}
	if err != nil {
		return nil, link, err
	}
	return head, link, nil
}

func (c *copier) copyRepositories(ctx context.Context) error {
	for pending := c.nextRound(); len(pending) > 0; pending = c.nextRound() {
		if err := parallel.Each(ctx, maxRepos, pending, c.tryRepository); err != nil {
			return err
		}
	}
	for _, repo := range c.repos {
		if repo.waitsForName || !repo.done && errors.Is(repo.problem, errForksFirst) {
			if err := c.recordOutcome(repo, c.copyRepository(ctx, repo, true)); err != nil {
				return err
			}
		}
	}
	for _, repo := range c.repos {
		if repo.problem != nil {
			c.stats.addProblem(repo.name, repo.problem)
		}
		if c.CarryDamage && repo.failedEntirely() {
			// This comes before the name, which would otherwise stand for an empty repository.
			if err := record.Witness(ctx, c.dst, repo.pointer.key); err != nil {
				return inDestination(err)
			}
		}
	}
	return nil
}

// nextRound returns the repositories to copy next: those not yet tried, and the forks whose origins are now ready.
func (c *copier) nextRound() (pending []*repository) {
	for _, repo := range c.repos {
		repo.present = repo.pointer.inDestination()
		repo.ready = repo.present || repo.done
		if errors.Is(repo.problem, errOriginFirst) {
			c.repository(repo.forkedFrom) // It may be newer than the listing.
		}
	}
	for _, repo := range c.repos {
		if !repo.done && (repo.problem == nil || errors.Is(repo.problem, errOriginFirst) && c.repos[repo.forkedFrom].ready) {
			pending = append(pending, repo)
		}
	}
	c.stats.total.Store(int64(len(c.repos)))
	return pending
}

func (c *copier) tryRepository(ctx context.Context, repo *repository) error {
	switch {
	case repo.pointer.damage != nil:
		return c.recordOutcome(repo, repo.pointer.damage)
	case repo.pointer.upToDate() && !c.CheckAll:
		return c.recordOutcome(repo, c.copyMutable(ctx, repo.pointer))
	}
	err := c.copyRepository(ctx, repo, false)
	if errors.Is(err, errOriginFirst) || errors.Is(err, errForksFirst) || errors.Is(err, errNameFirst) {
		repo.problem = err
		return nil
	}
	return c.recordOutcome(repo, err)
}

// recordOutcome marks repo as done. It records an error that concerns only repo, and returns any other.
func (c *copier) recordOutcome(repo *repository, err error) error {
	if err != nil && !isDamage(err) && !errors.Is(err, errKeptChanging) && !errors.Is(err, errForksFirst) {
		return err
	}
	if !repo.done {
		c.stats.done.Add(1)
	}
	repo.done = true
	repo.problem = err
	return nil
}
