package receive

import (
	"context"
	"sync"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

const (
	// One advertisement reads commits until it reaches either of these limits.
	maxWalked   = 4096
	maxWalkTime = 500 * time.Millisecond
	// maxCommitSize is the size of the largest commit that a sample can have.
	maxCommitSize   = 16 << 20
	maxSampledRepos = 4096
	// A repository within both of these bounds gets no sample, since it costs little to be sent all of it.
	fewObjects = 256
	fewBytes   = 256 << 10
	// firstHeight is given to a tip that descends from no sampled commit. It is a power of two that leaves
	// room for a walk below it.
	firstHeight = 2 * maxWalked
)

// ancestorCache has, for each repository, a sample of the default branch's first-parent history.
//
// Git leaves out of a push only the history of advertised commits that it has. If it is shown just a tip that
// moved since its last fetch, as is usual for a landing, it sends the whole history. The sample thins out with the distance from the tip,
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
	// number stands in for id during a walk, since the commit graph has only numbers.
	number pack.Number
}

// sample returns some ancestors of tip, newest first. It reads only the commits that are new since the last call.
// The result is only a hint, so there is none if a commit cannot be read.
func (c *ancestorCache) sample(ctx context.Context, s *snapshot.Snapshot, tip object.ID) (ancestors []object.ID) {
	objects := s.Objects()
	defer objects.Close()
	if tip == object.None || objects.Count() <= fewObjects && s.Size() <= fewBytes {
		return nil
	}
	c.create.Do(func() { c.samples = lru.New[manifest.RepoID, []sampledCommit](maxSampledRepos, nil) })
	commits, _ := c.samples.Get(s.Repo)
	if len(commits) == 0 || commits[0].id != tip {
		var err error
		commits, err = walkToSample(ctx, objects.History, tip, commits)
		if err != nil {
			return nil
		}
		c.samples.Put(s.Repo, commits)
	}
	for _, commit := range commits[1:] {
		ancestors = append(ancestors, commit.id)
	}
	return ancestors
}

// walkToSample follows first parents from tip until it meets a commit of the earlier sample. It returns a
// sample of the commits on the way, followed by the rest of that sample.
func walkToSample(ctx context.Context, history *graph.History, tip object.ID, earlier []sampledCommit) ([]sampledCommit, error) {
	if len(earlier) > 0 {
		// Mostly the branch has gained one commit. That needs none of the lookups below.
		commit, _, err := history.Read(ctx, tip, maxCommitSize)
		if err != nil {
			return nil, err
		}
		if parent, isOnly := history.Format().OnlyParent(commit.Data); isOnly && parent == earlier[0].id {
			return thinOut(append([]sampledCommit{{id: tip, height: earlier[0].height + 1}}, earlier...)), nil
		}
	}
	placeOf := map[pack.Number]int{}
	for place, commit := range earlier {
		n, err := history.Number(ctx, commit.id)
		if err != nil {
			return nil, err
		}
		placeOf[n] = place
	}
	n, err := history.RequireNumber(ctx, tip)
	if err != nil {
		return nil, err
	}
	var commits, rest []sampledCommit
	for deadline := time.Now().Add(maxWalkTime); ; {
		if place, met := placeOf[n]; met {
			rest = earlier[place:]
			break
		}
		commits = append(commits, sampledCommit{number: n})
		record, err := history.Commit(ctx, n)
		if err != nil {
			return nil, err
		}
		if len(record.Parents) == 0 || len(commits) > maxWalked || time.Now().After(deadline) {
			break
		}
		n = record.Parents[0]
	}
	top := firstHeight
	if len(rest) > 0 {
		top = rest[0].height + len(commits)
	}
	for i := range commits {
		commits[i].height = top - i
	}
	commits = thinOut(append(commits, rest...))
	return commits, fillInIDs(ctx, history, commits)
}

// fillInIDs gives the commits that a walk found their ids. On a cold node, hashing them reads less than looking them up.
func fillInIDs(ctx context.Context, history *graph.History, commits []sampledCommit) error {
	var numbers []pack.Number
	for _, commit := range commits {
		if commit.id == object.None {
			numbers = append(numbers, commit.number)
		}
	}
	history.PrefetchContents(ctx, numbers)
	for i, n := range numbers { // They come before the rest of the earlier sample.
		data, err := history.Content(ctx, n, maxCommitSize)
		if err != nil {
			return err
		}
		commit, err := history.Format().New(object.Commit, data)
		if err != nil {
			return err
		}
		commits[i].id = commit.ID
	}
	return nil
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
