package landing_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/merge"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/quarantine"
	"github.com/refkeeper/refkeeper/internal/repo/repotest"
	"github.com/refkeeper/refkeeper/internal/repo/visible"
)

var (
	firstSeed = flag.Uint64("landing.seed", 0, "the seed of the first case")
	duration  = flag.Duration("landing.for", 0, "how long each seeded test goes on with further seeds")
)

// The ways in which a landing can come to its tree.
const (
	inProcess  = "spliced in process"
	textsByGit = "texts merged by git"
	wholeByGit = "merged by git as a whole"
)

// aborted is the outcome of a merge in which an assertion of git fails.
var aborted = gittest.Merged{Failure: "of an assertion"}

// tally counts the cases of a seeded test by what happened in them.
type tally map[string]int

// atLeast fails the test if a kind of case was rare, since the test would then prove little about it.
func (c tally) atLeast(t *testing.T, percent int, kinds ...string) {
	t.Helper()
	for _, kind := range kinds {
		if c[kind]*100 < c["cases"]*percent {
			t.Errorf("%q happened in %d of %d cases, want %d%%", kind, c[kind], c["cases"], percent)
		}
	}
}

// inRounds calls run once for each object format, and again until -landing.for has passed. Each call gets new
// histories, with consecutive seeds.
func inRounds(t *testing.T, size int, run func(*testing.T, []*history, tally)) tally {
	counts := tally{}
	seed := *firstSeed
	for began := time.Now(); seed == *firstSeed || time.Since(began) < *duration; seed += uint64(size) {
		for _, f := range gittest.Formats() {
			var histories []*history
			for i := range uint64(size) {
				// The formats differ in the last bit, so that they try different cases.
				histories = append(histories, newHistory(f, 2*(seed+i)+uint64(slices.Index(gittest.Formats(), f))))
			}
			t.Run(fmt.Sprintf("%s,landing.seed=%d", f, seed), func(t *testing.T) { run(t, histories, counts) })
			counts["cases"] += size
		}
	}
	t.Log(counts)
	return counts
}

// rig holds the same objects twice: in a repository of a node, and in one of stock git.
type rig struct {
	t       *testing.T
	format  object.Format
	objects map[object.ID]object.Object
	git     *gittest.Repo
	service *landing.Service
	input   landing.Input
}

func branchAt(tip *commit) string { return "refs/heads/" + tip.id.String() }

// newRig stores some histories, with a branch at each commit.
func newRig(t *testing.T, histories ...*history) *rig {
	r := &rig{t: t, format: histories[0].format, objects: map[object.ID]object.Object{}}
	var commits []*commit
	for _, h := range histories {
		maps.Copy(r.objects, h.objects)
		commits = append(commits, h.commits...)
	}
	all := slices.Collect(maps.Values(r.objects))
	r.git = gittest.NewRepo(t, r.format)
	r.git.Add(all...)

	packed, err := pack.Build(r.format, all)
	disktest.Must(t, err)
	node := repotest.NewNode(t)
	base := node.Publish(publish.Change{Apply: func(ctx context.Context, draft *publish.Draft) error {
		draft.Format = r.format
		refs, err := draft.Refs(ctx)
		if err != nil {
			return err
		}
		created := manifest.Transaction{Action: manifest.Push}
		for _, c := range commits {
			refs.Set(object.Ref{Name: branchAt(c), ID: c.id})
			created.Updates = append(created.Updates, manifest.Update{Ref: branchAt(c), New: c.id})
		}
		draft.AddSmallPack(packed)
		draft.Commit(created)
		return nil
	}})
	stored := visible.NewFinder().Objects(base, visible.Grantee)
	t.Cleanup(stored.Close)
	git, err := stock.Find(t.Context())
	disktest.Must(t, err)
	r.service = landing.NewService(quarantine.New(git, node.Cache, pack.Limits{PackSize: repotest.MaxSize, ObjectSize: repotest.MaxSize}, nil))
	r.input = landing.Input{Base: base, Objects: quarantine.Union{Base: stored}, Slots: git.Pushes}
	return r
}

// prepared is a landing after Prepare.
type prepared struct {
	*landing.Landing
	result *landing.Result
	err    error
	// way is how the first merge that needed git was done.
	way string
}

// prepare works a landing out as a push does: first without git, and with it only if that is not enough.
func (r *rig) prepare(strategy landing.Strategy, tip, source *commit) prepared {
	request := &landing.Request{
		Target: branchAt(tip), Strategy: strategy, Source: source.id, Committer: object.Person{Name: "Test", Email: "test@example.com"},
	}
	p := prepared{Landing: r.service.Begin(request), way: inProcess}
	p.result, p.err = p.Prepare(r.t.Context(), r.input)
	needs, needsGit := errors.AsType[*landing.NeedsGit](p.err)
	if !needsGit {
		return p
	}
	p.way = wholeByGit
	if len(needs.Paths) > 0 {
		p.way = textsByGit
	}
	withGit := r.input
	withGit.MayRunGit = true
	p.result, p.err = p.Prepare(r.t.Context(), withGit)
	return p
}

func (r *rig) redo(p prepared, tip *commit) (*landing.Result, error) {
	return p.Redo(r.t.Context(), tip.id, r.input.Objects.Base.Unchecked)
}

// outcome returns a landing's tree or conflict. It fails the test if the result links to an object that nobody has.
func (r *rig) outcome(result *landing.Result, err error) gittest.Merged {
	r.t.Helper()
	if conflict, ok := errors.AsType[*merge.Conflict](err); ok {
		return gittest.Merged{Conflicts: conflict.Paths}
	}
	if errors.Is(err, stock.ErrMergeAborted) {
		return aborted
	}
	disktest.Must(r.t, err)
	for _, made := range result.Objects {
		for link, err := range r.format.Links(made) {
			disktest.Must(r.t, err)
			r.find(result, link.ID)
		}
	}
	tree, _, err := r.format.TreeAndParents(r.find(result, result.New))
	disktest.Must(r.t, err)
	return gittest.Merged{Tree: tree}
}

// find returns an object that is stored, or that a landing has made.
func (r *rig) find(result *landing.Result, id object.ID) object.Object {
	r.t.Helper()
	if i := slices.IndexFunc(result.Objects, func(o object.Object) bool { return o.ID == id }); i >= 0 {
		return result.Objects[i]
	}
	found, isStored := r.objects[id]
	if !isStored {
		r.t.Fatalf("the landing of %s needs %s, which is neither stored nor made", result.New, id)
	}
	return found
}

func kindOf(m gittest.Merged) string {
	switch {
	case m.Failure != "":
		return "failure"
	case m.Tree == object.None:
		return "conflict"
	}
	return "clean"
}
