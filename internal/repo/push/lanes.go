package push

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/refkeeper/refkeeper/internal/base/keyed"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// lane is a node's queue of the slow landings that would get in each other's way: those that need git to merge the
// same file of a branch or, if path is empty, those that need the branch not to move at all. One of them is
// prepared and published at a time. Other landings skip the lanes.
type lane struct {
	branch
	path string
}

type branch struct {
	repo manifest.RepoID
	ref  string
}

// lanes has a node's lanes. A lane exists only while a request is in it.
type lanes struct {
	queues keyed.Lock[lane]

	mu sync.Mutex
	// requests counts, for each branch and path, those that hold the lane or wait for it.
	requests map[branch]map[string]int
}

// enter waits for a lane. Unless it fails, the caller must call leave.
func (l *lanes) enter(ctx context.Context, wanted lane) error {
	l.count(wanted, +1)
	err := l.queues.Lock(ctx, wanted)
	if err != nil {
		l.count(wanted, -1)
	}
	return err
}

func (l *lanes) leave(held lane) {
	l.queues.Unlock(held)
	l.count(held, -1)
}

func (l *lanes) count(of lane, change int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.requests == nil {
		l.requests = map[branch]map[string]int{}
	}
	if l.requests[of.branch] == nil {
		l.requests[of.branch] = map[string]int{}
	}
	byPath := l.requests[of.branch]
	byPath[of.path] += change
	if byPath[of.path] == 0 {
		delete(byPath, of.path)
	}
	if len(byPath) == 0 {
		delete(l.requests, of.branch)
	}
}

// busyPaths returns the files of a branch that have a lane.
func (l *lanes) busyPaths(of branch) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(l.requests[of])), func(path string) bool { return path == "" })
}

func (p *push) branch() branch {
	if p.repo == nil {
		return branch{ref: p.landing.Target}
	}
	return branch{p.repo.ID, p.landing.Target}
}

// joinLane returns the error that makes a landing wait in the lane of the first of paths, or of the whole branch.
func (p *push) joinLane(paths []string) error {
	p.contested = paths
	return &outdated{error: errBusy, restartAt: enterLane}
}

// yieldToLanes sends a landing to the lane of a file that it changes, although it needs no git itself. Otherwise it
// would overtake those who wait there, and make them merge again.
func (p *push) yieldToLanes(changes changeFinder) error {
	if p.lane != nil {
		return nil
	}
	paths, err := changes.among(p.pusher.lanes.busyPaths(p.branch()))
	if err != nil || len(paths) == 0 {
		return err
	}
	return p.joinLane(paths)
}

func (p *push) enterLane(ctx context.Context) error {
	wanted := lane{branch: p.branch()}
	if len(p.contested) > 0 {
		wanted.path = p.contested[0]
	}
	if err := p.pusher.lanes.enter(ctx, wanted); err != nil {
		return err
	}
	p.lane = &wanted
	return nil
}
