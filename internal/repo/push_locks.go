package repo

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pathdiff"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/quarantine"
)

// maxNamedLocks is how many files a refusal names.
const maxNamedLocks = 5

var (
	// ErrLocked means that a push changes a file that another user has locked.
	ErrLocked = errors.New("locked file")

	// errNewLock means that a push which was not checked against locks has to be.
	errNewLock = fmt.Errorf("%w: the repository's locks keep changing: push again", ErrRefused)
)

// checkLocks reads the locks if the repository had some, or if fresh is set. Otherwise
// it leaves the plan to assume that there are none, which the publisher verifies.
func (t *Target) checkLocks(ctx context.Context, p *plan, fresh bool) error {
	if p.Pack == nil {
		return nil // Deleting a ref changes no file.
	}
	if !p.base.Live() || !fresh && !t.host.LFS().HadLocks(p.base.Repo) {
		p.assumesNoLocks = true
		return nil
	}
	locks, err := t.host.LFS().LocksForPush(ctx, p.base.Repo)
	if err != nil {
		return err
	}
	check := lockCheck{plan: p, holders: map[string]string{}, commits: map[object.ID]commit{}}
	for _, lock := range locks {
		if lock.Owner != p.Actor.User {
			check.paths = append(check.paths, lock.Path)
			check.holders[lock.Path] = lock.Owner
		}
	}
	if len(check.paths) == 0 {
		return nil
	}
	return check.run(ctx)
}

func (t *Target) verifyNoLocks(ctx context.Context) error {
	locks, err := t.host.LFS().LocksForPush(ctx, t.repo.ID)
	if err == nil && len(locks) > 0 {
		return errNewLock
	}
	return err
}

// lockCheck holds one push against the locks of other users.
type lockCheck struct {
	*plan
	paths   []string
	holders map[string]string

	objects quarantine.Union
	read    func(object.ID) (object.Object, error)
	commits map[object.ID]commit
}

type commit struct {
	tree    object.ID
	parents []object.ID
}

func (l *lockCheck) run(ctx context.Context) error {
	stored, err := l.base.Objects(ctx)
	if err != nil {
		return err
	}
	defer stored.Close()
	l.objects = quarantine.Union{Pack: l.pack, Base: stored}
	l.read = reader(ctx, l.objects)
	for i, c := range l.Commands {
		if l.peeled[i] != object.None {
			c.New = l.peeled[i]
		}
		if l.refusals[i] != nil || !isCommit(l.objects, c.New) {
			continue
		}
		if _, known := l.objects.Type(c.Old); c.Old != object.None && !known {
			l.refusals[i] = fmt.Errorf("%w: the ref is not at %s: fetch first", ErrStale, c.Old)
			continue
		}
		changed, err := l.changedBy(c)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if len(changed) > 0 {
			return l.refusal(c.Ref, changed)
		}
	}
	return nil
}

// changedBy returns the locked files that a command changes. On the default branch that
// is any difference. Another ref may also take over a version that was pushed before,
// or nobody could merge the default branch into their own while a lock is held.
func (l *lockCheck) changedBy(c protocol.Command) (changed []string, err error) {
	changed = l.paths
	moves := isCommit(l.objects, c.Old)
	if moves {
		changed, err = l.differing(c.Old, c.New, changed)
		if err != nil || len(changed) == 0 || c.Ref == l.base.Head {
			return changed, err
		}
	}
	sources, err := l.storedAncestors(c.New)
	if err != nil {
		return nil, err
	}
	if !moves && len(sources) == 0 {
		return l.differing(object.None, c.New, changed)
	}
	for _, source := range sources {
		remaining, err := l.differing(source, c.New, changed)
		if err != nil {
			return nil, err
		}
		// Going back to a version that the ref has left behind undoes a change.
		undoes := false
		if moves && len(remaining) < len(changed) {
			if undoes, err = ancestry.Reaches(l.Format, l.read, c.Old, source); err != nil {
				return nil, err
			}
		}
		if !undoes {
			changed = remaining
		}
	}
	return changed, nil
}

// storedAncestors returns the commits at which the history of tip joins what the
// repository had before the push. That may be tip itself.
func (l *lockCheck) storedAncestors(tip object.ID) (stored []object.ID, err error) {
	seen := map[object.ID]bool{tip: true}
	for waiting := []object.ID{tip}; len(waiting) > 0; waiting = waiting[1:] {
		if _, ok := l.objects.Base.Type(waiting[0]); ok {
			stored = append(stored, waiting[0])
			continue
		}
		c, err := l.commit(waiting[0])
		if err != nil {
			return nil, err
		}
		for _, parent := range c.parents {
			if !seen[parent] {
				seen[parent] = true
				waiting = append(waiting, parent)
			}
		}
	}
	return stored, nil
}

// differing returns those of paths that differ between two commits. object.None has no files.
func (l *lockCheck) differing(from, to object.ID, paths []string) ([]string, error) {
	before, err := l.commit(from)
	if err != nil {
		return nil, err
	}
	after, err := l.commit(to)
	if err != nil {
		return nil, err
	}
	return pathdiff.Changed(l.Format, l.read, before.tree, after.tree, paths)
}

func (l *lockCheck) commit(id object.ID) (commit, error) {
	c, ok := l.commits[id]
	if ok || id == object.None {
		return c, nil
	}
	o, err := l.read(id)
	if err != nil {
		return c, err
	}
	for link, err := range l.Format.Links(o) {
		switch {
		case err != nil:
			return c, err
		case link.Type == object.Tree:
			c.tree = link.ID
		default:
			c.parents = append(c.parents, link.ID)
		}
	}
	l.commits[id] = c
	return c, nil
}

func (l *lockCheck) refusal(ref string, changed []string) error {
	var named []string
	for _, path := range changed[:min(len(changed), maxNamedLocks)] {
		named = append(named, fmt.Sprintf("%.200q (locked by %s)", path, l.holders[path]))
	}
	if more := len(changed) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf(`%w: %s changes %s: ask the holder to unlock, or run "git lfs unlock --force"`, ErrLocked, ref, strings.Join(named, ", "))
}
