package push

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pathdiff"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/quarantine"
)

const (
	// maxNamedLocks is how many files a refusal names.
	maxNamedLocks = 5
	// maxScanned is how many manifests are searched for the pushes of a lock's holder.
	maxScanned = 10_000
)

// checkLocks refuses a push that changes a file which another user has locked.
//
// If the node found no locks the last time, and the check need not be fresh, it reads nothing. The
// plan then assumes that there are no locks, and the publisher verifies that. A wrong assumption
// leaves an unpublished manifest behind, so a node that has never read the locks does not assume.
func (p *push) checkLocks(ctx context.Context, checked *plan, objects quarantine.Union) error {
	lfsStore := p.pusher.Upkeep.LFS
	if !checked.base.Live() || !p.fresh && lfsStore.HadNoLocks(checked.base.Repo) {
		checked.assumesNoLocks = true
		return nil
	}
	locks, err := lfsStore.LocksForPush(ctx, checked.base.Repo)
	if err != nil {
		return err
	}
	check := lockCheck{plan: checked, holders: map[string]string{}, commits: map[object.ID]commit{}}
	for _, lock := range locks {
		if lock.Owner != checked.Actor.User {
			checked.lockedPaths = append(checked.lockedPaths, lock.Path)
			check.holders[lock.Path] = lock.Owner
		}
	}
	if len(checked.lockedPaths) == 0 {
		return nil
	}
	objects.Packs, err = checked.packsWithLanded()
	if err != nil {
		return err
	}
	check.objects = objects
	check.read = objectReader(ctx, objects)
	return check.run(ctx)
}

// verifyNoLocks is the precondition of a plan that assumes that there are no locks.
func (p *push) verifyNoLocks(ctx context.Context) error {
	locks, err := p.pusher.Upkeep.LFS.LocksForPush(ctx, p.repo.ID)
	if err == nil && len(locks) > 0 {
		return startOver(checkRequest, "the repository's locks keep changing: push again")
	}
	return err
}

// lockCheck checks one push against other users' locks.
type lockCheck struct {
	*plan
	// holders has the user for each of the locked paths.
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
	for i, command := range l.commands {
		if l.peeled[i] != object.None {
			command.New = l.peeled[i]
		}
		isCommit, err := areCommits(ctx, l.objects, command.New)
		if err != nil {
			return err
		}
		if l.refusals[i] != nil || !isCommit {
			continue
		}
		_, known, err := l.objects.TypeIfVisible(ctx, command.Old)
		if err != nil {
			return err
		}
		if command.Old != object.None && !known {
			l.refusals[i] = fmt.Errorf("%w: the ref is not at %s: fetch first", repo.ErrStale, command.Old)
			continue
		}
		changed, err := l.changedBy(ctx, command, l.landingSource(i))
		if err != nil {
			return err
		}
		if len(changed) > 0 {
			return l.refusal(command.Ref, changed)
		}
	}
	return nil
}

// changedBy returns the locked files that a command changes. A locked file may be set to a version
// that the repository already has, since otherwise nobody could merge while a lock is held. On the
// default branch, that is allowed only if the lock's holder pushed that version. source is the commit
// that the command lands, or object.None.
func (l *lockCheck) changedBy(ctx context.Context, command protocol.Command, source object.ID) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	wasCommit, err := areCommits(ctx, l.objects, command.Old)
	if err != nil {
		return nil, err
	}
	if !wasCommit {
		command.Old = object.None
		return l.pathsWithNewContent(ctx, command, source, l.lockedPaths)
	}
	differing, err := l.differingPaths(command.Old, command.New, l.lockedPaths)
	if err != nil || len(differing) == 0 {
		return nil, err
	}
	changed, err := l.pathsWithNewContent(ctx, command, source, differing)
	if err != nil || len(changed) > 0 || command.Ref != l.base.Head {
		return changed, err
	}
	return l.notPushedByHolder(ctx, command.New, differing)
}

// landingSource returns the source of a command that is a landing, and otherwise object.None.
func (l *lockCheck) landingSource(command int) object.ID {
	if l.isLanding(command) {
		return l.Landing.Source
	}
	return object.None
}

// pathsWithNewContent returns those of the changed paths whose new version does not come from a stored commit
// that the command's new commit builds on, or that the landed commit does.
func (l *lockCheck) pathsWithNewContent(ctx context.Context, command protocol.Command, landed object.ID, changed []string) ([]string, error) {
	old, tip := command.Old, command.New
	sources, err := l.storedAncestors(ctx, tip, cmp.Or(landed, tip))
	if err != nil {
		return nil, err
	}
	if old == object.None && len(sources) == 0 {
		return l.differingPaths(object.None, tip, changed)
	}
	for _, source := range sources {
		remaining, err := l.differingPaths(source, tip, changed)
		if err != nil {
			return nil, err
		}
		// Going back to a version that the ref has left behind undoes a change.
		undoes := false
		if old != object.None && len(remaining) < len(changed) {
			undoes, err = ancestry.Reaches(l.Format, l.read, old, source)
			if err != nil {
				return nil, err
			}
		}
		if !undoes {
			changed = remaining
		}
	}
	return changed, nil
}

// notPushedByHolder returns those of paths whose version at tip is in no commit that
// the lock's holder has recently pushed.
func (l *lockCheck) notPushedByHolder(ctx context.Context, tip object.ID, paths []string) ([]string, error) {
	oldest := max(l.base.Horizon, l.base.Seq-min(l.base.Seq, maxScanned))
	for change, err := range l.base.History(ctx, oldest) {
		if err != nil {
			return nil, err
		}
		transactions, err := change.Log(ctx)
		if err != nil {
			return nil, err
		}
		for _, t := range transactions {
			paths, err = l.notPushedIn(ctx, t, tip, paths)
			if err != nil || len(paths) == 0 {
				return nil, err
			}
		}
	}
	return paths, nil
}

// notPushedIn is notPushedByHolder for the commits of one transaction.
func (l *lockCheck) notPushedIn(ctx context.Context, t manifest.Transaction, tip object.ID, paths []string) ([]string, error) {
	held := func(path string) bool { return l.holders[path] == t.Actor.User }
	for _, update := range t.Updates {
		if !slices.ContainsFunc(paths, held) {
			break
		}
		isCommit, err := areCommits(ctx, l.objects, update.New)
		if err != nil {
			return nil, err
		}
		if !isCommit {
			continue
		}
		differing, err := l.differingPaths(update.New, tip, paths)
		if err != nil {
			return nil, err
		}
		paths = slices.DeleteFunc(paths, func(path string) bool {
			_, differs := slices.BinarySearch(differing, path)
			return held(path) && !differs
		})
	}
	return paths, nil
}

// storedAncestors returns the commits at which the histories of two tips join what the
// repository had before the push. That may be a tip itself.
func (l *lockCheck) storedAncestors(ctx context.Context, tip, otherTip object.ID) (stored []object.ID, err error) {
	seen := map[object.ID]bool{tip: true, otherTip: true}
	for queue := slices.Compact([]object.ID{tip, otherTip}); len(queue) > 0; queue = queue[1:] {
		_, isStored, err := l.objects.Base.Unchecked.Type(ctx, queue[0])
		if err != nil {
			return nil, err
		}
		if isStored {
			stored = append(stored, queue[0])
			continue
		}
		current, err := l.commit(queue[0])
		if err != nil {
			return nil, err
		}
		for _, parent := range current.parents {
			if !seen[parent] {
				seen[parent] = true
				queue = append(queue, parent)
			}
		}
	}
	return stored, nil
}

// differingPaths returns those of paths that differ between two commits. object.None stands for a commit
// without files.
func (l *lockCheck) differingPaths(from, to object.ID, paths []string) ([]string, error) {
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
	parsed, ok := l.commits[id]
	if ok || id == object.None {
		return parsed, nil
	}
	o, err := l.read(id)
	if err != nil {
		return parsed, err
	}
	parsed.tree, parsed.parents, err = l.Format.TreeAndParents(o)
	if err != nil {
		return parsed, err
	}
	l.commits[id] = parsed
	return parsed, nil
}

func (l *lockCheck) refusal(ref string, changed []string) error {
	var named []string
	for _, path := range changed[:min(len(changed), maxNamedLocks)] {
		named = append(named, fmt.Sprintf("%.200q (locked by %s)", path, l.holders[path]))
	}
	if more := len(changed) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return fault.Errorf(fault.Locked, `locked file: %s changes %s: ask the holder to unlock, or run "git lfs unlock --force"`, ref, strings.Join(named, ", "))
}
