// Package landing works out the commits that apply a change to the current tip of a branch. It
// publishes nothing: package push does that, with the checks of any other push.
//
// A Landing is computed twice. Prepare runs outside the publisher, against the tip that the node knows.
// It compares the histories, and may run git. Redo runs in the publisher, against the tip that the batch's
// earlier changes have left. It merges the trees afresh, in process, and reuses a result of git only for the
// very same inputs. When that is not enough, it fails with ErrOutdated, and the landing is prepared again.
package landing

import (
	"context"
	"errors"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/base/share"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/treesize"
	"github.com/refkeeper/refkeeper/internal/repo/quarantine"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// ErrOutdated means that the branch has moved in a way that Redo cannot follow.
var ErrOutdated = errors.New("the landing must be prepared again")

// NeedsGit is the error of a Prepare that was not allowed to run git.
type NeedsGit struct {
	// Paths are the files whose texts git must merge. If there are none, it must merge the whole trees.
	Paths []string
}

func (n *NeedsGit) Error() string { return "git must merge " + strings.Join(n.Paths, ", ") }

// Service holds what a node's landings share. It is safe for concurrent use.
type Service struct {
	quarantine *quarantine.Quarantine
	// recent has the commits and trees that landings have read or made lately. An id decides its content, so
	// all repositories share it. It never tells whether a repository has an object.
	recent *lru.Cache[object.ID, object.Object]
}

// NewService returns a Service whose results pass the checks of q.
func NewService(q *quarantine.Quarantine) *Service {
	return &Service{quarantine: q, recent: lru.New[object.ID](recentMemory, memoryOf)}
}

// Landing is one request, and what has been worked out for it so far. It is for one goroutine at a time.
type Landing struct {
	*Request
	service *Service
	// input and plan are those of the last Prepare.
	input Input
	plan  plan
	// byGit has the results of git's merges.
	byGit gitResults
}

// Begin starts a landing. It does no I/O.
func (s *Service) Begin(request *Request) *Landing { return &Landing{Request: request, service: s} }

// Input is what a landing is prepared against.
type Input struct {
	Base *snapshot.Snapshot
	// Objects are those of Base, and any that came with the request.
	Objects quarantine.Union
	// Slots limits how many long walks and git processes run at once.
	Slots     *share.Gate
	MayRunGit bool
}

// Result is what a landing does to its branch.
type Result struct {
	// Old is the branch's tip, and New is where the landing leaves it.
	Old, New object.ID
	// Repeated says that the change is already on the branch, and that Old and New are those of the request that
	// brought it there.
	Repeated bool
	// Commit is the commit New.
	Commit object.Object
	// Objects are those that the landing made.
	Objects []object.Object
}

// Moves reports whether there is anything to publish.
func (r *Result) Moves() bool { return !r.Repeated && r.Old != r.New }

// Size returns the bytes of the objects that the landing made.
func (r *Result) Size() (size int64) {
	for _, o := range r.Objects {
		size += int64(len(o.Data))
	}
	return size
}

// Prepare works the landing out against one snapshot.
func (l *Landing) Prepare(ctx context.Context, input Input) (*Result, error) {
	// Git's earlier results may link to objects that a full repack has dropped since.
	if l.input.Base == nil || l.input.Base.Repo != input.Base.Repo || l.input.Base.Prunes != input.Base.Prunes {
		l.byGit = gitResults{}
	}
	l.input = input
	result, err := l.prepare(ctx, l.newBuilder(input.Objects.Base.Unchecked, shortBudget))
	if errors.Is(err, errOverBudget) || input.MayRunGit && errors.As(err, new(*NeedsGit)) {
		err = input.Slots.Do(ctx, func() error {
			b := l.newBuilder(input.Objects.Base.Unchecked, longBudget)
			b.mayRunGit = input.MayRunGit
			result, err = l.prepare(ctx, b)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	// That check may need a slot of its own.
	return result, l.checkResultsOfGit(ctx, result)
}

func (l *Landing) prepare(ctx context.Context, b *builder) (*Result, error) {
	refs, err := l.input.Base.Refs(ctx)
	if err != nil {
		return nil, err
	}
	annotations, err := l.input.Base.Annotations(ctx)
	if err != nil {
		return nil, err
	}
	l.plan, err = b.makePlan(ctx, refs, annotations)
	if err != nil {
		return nil, err
	}
	return b.build(ctx, l.plan.tip)
}

// PreparedTip returns where the branch was at the last Prepare.
func (l *Landing) PreparedTip() object.ID { return l.plan.tip }

// Redo works a prepared landing out again, for a later tip of its branch. stored must have that tip. It starts
// no process, and reads a bounded number of objects.
func (l *Landing) Redo(ctx context.Context, tip object.ID, stored treesize.Stored) (*Result, error) {
	b := l.newBuilder(stored, shortBudget)
	result, err := b.redo(ctx, tip)
	if errors.Is(err, errOverBudget) || errors.Is(err, errNotFastForward) || errors.As(err, new(*NeedsGit)) {
		return nil, ErrOutdated
	}
	return result, err
}
