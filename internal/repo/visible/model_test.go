package visible_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/node"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/repo/visible"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

const format = object.SHA1

var admin = access.Caller{Admin: true, Actor: manifest.Actor{User: "admin"}}

type idSet map[object.ID]bool

// refState is a repository's refs and visibility from one change until the next.
type refState struct {
	seq    uint64
	began  time.Time
	refs   map[string]object.ID
	public bool
}

// project is what the test knows of one repository.
type project struct {
	name   repo.Name
	states []refState
	// granteeMaySee is all that a grantee may ever see. It is nil unless the project is a fork.
	granteeMaySee idSet
}

func (p *project) now() refState { return p.states[len(p.states)-1] }

// simulation is a node, whose clock is that of a synctest bubble, and the model beside it.
type simulation struct {
	*node.Node
	t        *testing.T
	random   *rand.Rand
	objects  map[object.ID]object.Object
	made     []object.ID
	commits  []object.Object
	projects []*project
	// hidden counts the answers that hid an object, by audience.
	hidden map[visible.Audience]int
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		disktest.Must(t, err)
		return value
	}
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	config := node.Defaults()
	config.CacheDir = t.TempDir()
	git := must(stock.Find(t.Context()))(t)
	n := must(node.Start(t.Context(), storetest.NewMemory(), git, config, slog.New(slog.DiscardHandler)))(t)
	t.Cleanup(func() { disktest.Must(t, n.Close()) })
	w := &simulation{Node: n, t: t, random: rand.New(rand.NewPCG(seed, 0)), objects: map[object.ID]object.Object{}, hidden: map[visible.Audience]int{}}
	first := &project{name: must(repo.ParseName("team/source"))(t)}
	must(w.Lifecycle.Create(t.Context(), first.name, format, admin.Actor))(t)
	w.projects = append(w.projects, first)
	w.record(first)
	return w
}

func (w *simulation) open(p *project) *snapshot.Snapshot {
	return must(w.Repos.Open(w.t.Context(), p.name))(w.t)
}

// record notes the refs and the visibility that a change has left.
func (w *simulation) record(p *project) {
	s := w.open(p)
	m := refState{seq: s.Seq, began: time.Now(), refs: map[string]object.ID{}, public: s.Public}
	for ref := range must(s.Refs(w.t.Context()))(w.t).Scan("") {
		m.refs[ref.Name] = ref.ID
	}
	p.states = append(p.states, m)
}

func (w *simulation) add(o object.Object) object.Object {
	if _, known := w.objects[o.ID]; !known {
		w.objects[o.ID] = o
		w.made = append(w.made, o.ID)
	}
	return o
}

// reach adds to a set all that an object reaches.
func (w *simulation) reach(set idSet, id object.ID) {
	if set[id] {
		return
	}
	set[id] = true
	for link := range format.Links(w.objects[id]) {
		w.reach(set, link.ID)
	}
}

func (w *simulation) reachedIn(states ...refState) idSet {
	set := idSet{}
	for _, m := range states {
		for _, id := range m.refs {
			w.reach(set, id)
		}
	}
	return set
}

func pick[T any](w *simulation, choices []T) T { return choices[w.random.IntN(len(choices))] }

// newCommit has files that other commits may have too, and any commit of any project as its parent.
func (w *simulation) newCommit() object.Object {
	file := func(name string) gittest.TreeEntry {
		return gittest.File(name, w.add(gittest.Blob(format, fmt.Sprint(w.random.IntN(40)))))
	}
	tree := w.add(gittest.Tree(format, file("a"), gittest.Dir("d", w.add(gittest.Tree(format, file("b"))))))
	var parents []object.Object
	if len(w.commits) > 0 && w.random.IntN(3) > 0 {
		parents = append(parents, pick(w, w.commits))
	}
	commit := w.add(gittest.Commit(format, fmt.Sprint("Commit ", len(w.commits)), tree, parents...))
	w.commits = append(w.commits, commit)
	return commit
}

// push sends, as a client would, what the refs do not reach.
func (w *simulation) push(p *project, ref string, tip object.ID) {
	var data []byte
	if tip != object.None {
		needed := idSet{}
		present := w.reachedIn(p.now())
		w.reach(needed, tip)
		var sent []object.Object
		for _, id := range w.made {
			if needed[id] && !present[id] {
				sent = append(sent, w.objects[id])
			}
		}
		data = gittest.Pack(format, sent...)
		if p.granteeMaySee != nil {
			maps.Copy(p.granteeMaySee, needed)
		}
	}
	push := &protocol.Push{Format: format, Commands: []protocol.Command{{Ref: ref, Old: p.now().refs[ref], New: tip}}}
	verdicts := must(w.Receive.Submit(w.t.Context(), p.name, admin, push, bytes.NewReader(data)))(w.t)
	disktest.Must(w.t, verdicts[0])
}

func (w *simulation) change(p *project) {
	ctx := w.t.Context()
	branch := pick(w, []string{"refs/heads/main", "refs/heads/topic"})
	switch choice := w.random.IntN(20); {
	case choice < 7:
		w.push(p, branch, w.newCommit().ID)
	case choice < 8:
		w.newCommit()
		tagged := w.objects[pick(w, w.made)]
		w.push(p, "refs/tags/v1", w.add(gittest.Tag(format, "v1", tagged)).ID)
	case choice < 9 && p.now().refs[branch] != object.None:
		w.push(p, branch, object.None)
	case choice < 12:
		must(w.Settings.SetPublic(ctx, p.name, !p.now().public || w.random.IntN(2) == 0, admin.Actor))(w.t)
	case choice < 14:
		time.Sleep(time.Duration(1+w.random.IntN(8))*10*time.Second + 7*time.Millisecond)
	case choice < 16:
		_, _, err := w.Maintenance.Compact(ctx, p.name, w.random.IntN(3) == 0, upkeep.Request{})
		disktest.Must(w.t, err)
	case choice < 17:
		must(w.Maintenance.Sweep(ctx, p.name, upkeep.SweepRequest{Retain: upkeep.Retention(90 * time.Second)}))(w.t)
	case choice < 18:
		s := w.open(p)
		must(w.Restorer.Restore(ctx, p.name, repo.Restore{Seq: s.Horizon + w.random.Uint64N(s.Seq-s.Horizon+1), Actor: admin.Actor}))(w.t)
	case len(w.projects) < 3:
		fork := &project{name: must(repo.ParseName(fmt.Sprint("team/fork", len(w.projects))))(w.t), granteeMaySee: w.reachedIn(p.now())}
		must(w.Lifecycle.Fork(ctx, w.open(p), repo.ForkRequest{Name: fork.name, Actor: admin.Actor}))(w.t)
		w.projects = append(w.projects, fork)
		w.record(fork)
	}
	w.record(p)
}

// check wants all to be shown that the refs of some moments reached, unless a repack has dropped
// their tips. It asks in a random order, and often about a part, so that walks are resumed at many points.
func (w *simulation) check(p *project, audience visible.Audience, states []refState, atMost idSet) {
	objects := w.Repos.Visible.Objects(w.open(p), audience)
	defer objects.Close()
	atLeast := idSet{}
	for _, m := range states {
		for _, tip := range m.refs {
			if _, held, _ := objects.Unchecked.Type(w.t.Context(), tip); held {
				w.reach(atLeast, tip)
			}
		}
	}
	order := w.random.Perm(len(w.made))
	for _, i := range order[:min(len(order), 1+w.random.IntN(2*len(order)+1))] {
		id := w.made[i]
		_, held, _ := objects.Unchecked.Type(w.t.Context(), id)
		shown := must(objects.Has(w.t.Context(), id))(w.t)
		if shown && !atMost[id] || !shown && atLeast[id] {
			w.t.Fatalf("%s at change %d, audience %d: %s %s is shown: %t", p.name, p.now().seq, audience, w.objects[id].Type, id, shown)
		}
		if held && !shown {
			w.hidden[audience]++
		}
	}
}

func (w *simulation) checkAll(p *project) {
	s := w.open(p)
	retained := slices.IndexFunc(p.states, func(m refState) bool { return m.seq >= s.Horizon })
	if p.granteeMaySee != nil {
		w.check(p, visible.Grantee, p.states[retained:], p.granteeMaySee)
	}
	if !s.Public {
		return
	}
	publicSince := len(p.states) - 1
	for publicSince > 0 && p.states[publicSince-1].public {
		publicSince--
	}
	recent := len(p.states) - 1
	for recent > publicSince && time.Since(p.states[recent].began) < time.Minute {
		recent--
	}
	w.check(p, visible.Stranger, []refState{p.now()}, w.reachedIn(p.now()))
	w.check(p, visible.FetchingStranger, p.states[max(recent, retained):], w.reachedIn(p.states[recent:]...))

	floor := s.Horizon + w.random.Uint64N(s.Seq-s.Horizon+1)
	if got, want := must(w.Repos.Visible.PublicSince(w.t.Context(), s, floor))(w.t), max(floor, p.states[publicSince].seq); got != want {
		w.t.Fatalf("%s at change %d, from change %d on: public since %d, want %d", p.name, s.Seq, floor, got, want)
	}
}

func TestEachAudienceSeesWhatTheModelSays(t *testing.T) {
	hidden := map[visible.Audience]int{}
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newSimulation(t, seed)
				w.hidden = hidden
				for range 80 {
					p := pick(w, w.projects)
					w.change(p)
					w.checkAll(p)
				}
			})
		})
	}
	for _, audience := range []visible.Audience{visible.Stranger, visible.FetchingStranger, visible.Grantee} {
		if hidden[audience] == 0 {
			t.Errorf("no history hid anything from audience %d", audience)
		}
	}
}

func TestALongWalkIsSharedByConcurrentReaders(t *testing.T) {
	w := newSimulation(t, 0)
	p := w.projects[0]
	history := gittest.RandomHistory(format, 1, 600)
	for _, o := range history.Objects {
		w.add(o)
	}
	for _, tip := range []object.Object{history.Tips[599], history.Tips[400]} {
		w.push(p, "refs/tags/tip", tip.ID)
		w.record(p)
	}
	s := w.open(p)
	want := w.reachedIn(p.now())
	for reader := range 4 {
		order := w.random.Perm(len(w.made))
		t.Run(fmt.Sprint("reader ", reader), func(t *testing.T) {
			t.Parallel()
			objects := w.Repos.Visible.Objects(s, visible.Stranger)
			defer objects.Close()
			for _, i := range order {
				if id := w.made[i]; must(objects.Has(t.Context(), id))(t) != want[id] {
					t.Fatalf("%s should be shown: %t", id, want[id])
				}
			}
		})
	}
}
