package receive

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

const (
	// One advertisement reads commits until it reaches either of these limits.
	maxWalked   = 1024
	maxWalkTime = 500 * time.Millisecond
	// maxCommitSize is the size of the largest commit that a walk reads.
	maxCommitSize   = 1 << 20
	maxSampledRepos = 4096
	// firstHeight is given to a tip that descends from no sampled commit. It is a power of two that leaves
	// room for a walk below it.
	firstHeight = 2 * maxWalked
)

// ancestorCache has, for each repository, a sample of the default branch's first-parent history.
//
// Git leaves out of a push only the history of advertised commits that it has. If it is shown just a tip that
// moved since its last fetch, it sends the whole history. The sample thins out with the distance from the tip,
// so a client that is n commits behind sends at most about n commits that the server already has.
//
// The zero value is ready for use.
type ancestorCache struct {
	create  sync.Once
	samples *lru.Cache[manifest.RepoID, []sampledCommit]
}

// sampledCommit is a commit whose height is one more than that of its first parent.
type sampledCommit struct {
	id     object.ID
	height int
}

// sample returns some ancestors of tip, newest first. It reads only the commits that are new since the last call.
// The result is only a hint, so a commit that cannot be read just ends it.
func (c *ancestorCache) sample(ctx context.Context, s *snapshot.Snapshot, tip object.ID) (ancestors []object.ID) {
	if tip == object.None {
		return nil
	}
	c.create.Do(func() { c.samples = lru.New[manifest.RepoID, []sampledCommit](maxSampledRepos, nil) })
	earlier, _ := c.samples.Get(s.Repo)
	commits, err := walkToSample(ctx, s, tip, earlier)
	commits = thinOut(commits)
	if err == nil {
		c.samples.Put(s.Repo, commits)
	}
	for _, commit := range commits[1:] {
		ancestors = append(ancestors, commit.id)
	}
	return ancestors
}

// walkToSample follows first parents from tip until it meets a commit of the earlier sample. It returns the
// commits on the way, followed by the rest of that sample. It returns at least tip, even with an error.
func walkToSample(ctx context.Context, s *snapshot.Snapshot, tip object.ID, earlier []sampledCommit) (commits []sampledCommit, err error) {
	objects := s.Objects()
	defer objects.Close()
	deadline := time.Now().Add(maxWalkTime)
	var rest []sampledCommit
	for id := tip; id != object.None; {
		if i := slices.IndexFunc(earlier, func(c sampledCommit) bool { return c.id == id }); i >= 0 {
			rest = earlier[i:]
			break
		}
		commits = append(commits, sampledCommit{id: id})
		if len(commits) > maxWalked || time.Now().After(deadline) {
			break
		}
		id, err = firstParent(ctx, s.Format, objects, id)
	}
	top := firstHeight
	if len(rest) > 0 {
		top = rest[0].height + len(commits)
	}
	for i := range commits {
		commits[i].height = top - i
	}
	return append(commits, rest...), err
}

// firstParent returns None for a commit that has no parent or is too large, and with an error.
func firstParent(ctx context.Context, format object.Format, objects *snapshot.Objects, id object.ID) (object.ID, error) {
	commit, found, err := objects.Read(ctx, id, maxCommitSize)
	if errors.Is(err, pack.ErrDeclined) {
		return object.None, nil
	}
	if err != nil || !found {
		return object.None, err
	}
	for link, err := range format.Links(commit) {
		if err != nil {
			return object.None, err
		}
		if link.Type == object.Commit {
			return link.ID, nil
		}
	}
	return object.None, nil
}

// thinOut keeps the oldest commit, and about two for each doubling of the distance from the tip. The more
// often a height can be halved, the longer its commit stays. So no later tip needs a commit that was dropped.
func thinOut(commits []sampledCommit) (kept []sampledCommit) {
	for i, commit := range commits {
		lowestBit := commit.height & -commit.height
		if commits[0].height-commit.height < 4*lowestBit || i == len(commits)-1 {
			kept = append(kept, commit)
		}
	}
	return kept
}
