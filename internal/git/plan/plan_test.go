package plan_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/plan"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
)

// Package test/e2e/exact compares plans with git's. These tests are about what a comparison does not show.

const f = object.SHA1

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// complete indexes a pack whose bases may be among some objects.
func complete(data []byte, bases ...object.Object) (pack.Pack, error) {
	c, err := pack.Complete(data, f, 1<<30, func(id object.ID) (object.Object, bool, error) {
		if at := slices.IndexFunc(bases, func(o object.Object) bool { return o.ID == id }); at >= 0 {
			return bases[at], true, nil
		}
		return object.Object{}, false, nil
	})
	if err != nil {
		return pack.Pack{}, err
	}
	return pack.Pack{Data: bytes.NewReader(c.Data), Size: int64(len(c.Data)), Index: c.Index}, nil
}

// historyOf returns the history of a pack of some entries, followed by some whole objects.
func historyOf(t *testing.T, entries []gittest.Entry, objects ...object.Object) *graph.History {
	for _, o := range objects {
		entries = append(entries, gittest.Whole(o))
	}
	p, err := complete(gittest.RawPack(f, entries...))
	check(t, err)
	return graph.New(pack.NewSet(f, []pack.Storage{p.Storage()}), nil)
}

func line(verb string, o object.Object) string { return verb + " " + o.ID.String() }

func planFetch(ctx context.Context, h *graph.History, onLongWork func() error, arguments ...string) (*pack.Plan, error) {
	fetch, err := protocol.ParseFetch(append(arguments, "done"), f)
	if err != nil {
		return nil, err
	}
	for _, revision := range fetch.Filter.SparseRevisions {
		id, _, _ := f.CutID([]byte(revision+"\n"), "")
		fetch.Filter.SparseIDs = append(fetch.Filter.SparseIDs, id)
	}
	planner, err := plan.New(ctx, h, nil, fetch, onLongWork)
	if err != nil {
		return nil, err
	}
	if !fetch.Deepen.IsZero() {
		if _, err := planner.Deepen(ctx); err != nil {
			return nil, err
		}
	}
	return planner.Plan(ctx)
}

// send returns the pack that answers a fetch.
func send(t *testing.T, h *graph.History, arguments ...string) []byte {
	t.Helper()
	planned, err := planFetch(t.Context(), h, nil, arguments...)
	check(t, err)
	var out bytes.Buffer
	check(t, h.Send(t.Context(), &out, planned, pack.SendOptions{WriteSize: 1000}))
	return out.Bytes()
}

// chain returns a commit for each file, each the child of the one before, and each commit's three objects.
func chain(files ...object.Object) (commits []object.Object, objects [][]object.Object) {
	for i, file := range files {
		tree := gittest.Tree(f, gittest.File("file", file))
		commits = append(commits, gittest.Commit(f, "Next", tree, commits[max(i-1, 0):]...))
		objects = append(objects, []object.Object{commits[i], tree, file})
	}
	return commits, objects
}

func version(n int) object.Object {
	return gittest.Blob(f, strings.Repeat("some text\n", 30)+strconv.Itoa(n))
}

func TestAThinPackHasOnlyBasesThatItsClientHas(t *testing.T) {
	files := []object.Object{version(0), version(1), version(2)}
	commits, objects := chain(files...)
	for _, base := range files[:2] {
		h := historyOf(t, []gittest.Entry{gittest.RefDelta(base, files[2])}, slices.Concat(objects[0], objects[1], objects[2][:2])...)
		wanted := []string{line("want", commits[2]), line("have", commits[1])}
		for _, c := range []struct {
			client    string
			arguments []string
			has       []object.Object
			isThin    bool
		}{
			{"a shallow client", []string{"thin-pack", line("shallow", commits[1])}, objects[1], true},
			{"a client that moves its boundary up", []string{"thin-pack", line("shallow", commits[1]), "deepen 1"}, objects[1], true},
			{"a complete client", []string{"thin-pack"}, slices.Concat(objects[:2]...), true},
			{"a partial client", []string{"thin-pack", "filter blob:limit=1m"}, nil, false},
			{"a client that takes no thin pack", nil, nil, false},
		} {
			data := send(t, h, slices.Concat(wanted, c.arguments)...)
			if _, err := complete(data, c.has...); err != nil {
				t.Errorf("%s was sent a delta against a base that it lacks: %v", c.client, err)
			}
			if _, err := complete(data); c.isThin && err == nil {
				t.Errorf("%s was sent the whole file", c.client)
			}
		}
	}
}

func TestAnAmendedCommitsFilesAreNotSentAgain(t *testing.T) {
	commits, objects := chain(version(0), version(1))
	amended := gittest.Commit(f, "Amended", objects[1][1], commits[0])
	h := historyOf(t, nil, slices.Concat(objects[0], objects[1], []object.Object{amended})...)
	got, err := complete(send(t, h, line("want", amended), line("have", commits[1])))
	check(t, err)
	if _, found := got.Index.Row(amended.ID); !found || got.Index.Len() != 1 {
		t.Errorf("%d objects were sent, want only the commit", got.Index.Len())
	}
}

func TestLongWorkIsAnnouncedOnceAndCanBeStopped(t *testing.T) {
	files := make([]object.Object, 1100)
	for i := range files {
		files[i] = gittest.Blob(f, strconv.Itoa(i))
	}
	commits, objects := chain(files...)
	h, tip := historyOf(t, nil, slices.Concat(objects...)...), line("want", commits[len(commits)-1])
	for have, want := range map[int]int{0: 1, len(commits) - 50: 0} {
		calls := 0
		count := func() error {
			calls++
			return nil
		}
		planned, err := planFetch(t.Context(), h, count, tip, line("have", commits[have]))
		check(t, err)
		if behind := len(commits) - 1 - have; calls != want || planned.Objects.Len() != 3*behind {
			t.Errorf("from %d commits behind: %d objects and %d calls, want %d and %d", behind, planned.Objects.Len(), calls, 3*behind, want)
		}
	}
	if _, err := planFetch(t.Context(), h, func() error { return io.ErrNoProgress }, tip); !errors.Is(err, io.ErrNoProgress) {
		t.Errorf("got %v, want the refusal", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	leave := func() error {
		cancel()
		return nil
	}
	if _, err := planFetch(ctx, h, leave, tip); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the end of the context", err)
	}
}

// The tree has 2^30 paths, and only 31 objects.
func TestATreeThatRepeatsItselfIsPlannedByItsObjects(t *testing.T) {
	objects := []object.Object{gittest.Tree(f, gittest.File("file", version(0)))}
	for i := range 29 {
		objects = append(objects, gittest.Tree(f, gittest.Dir("a", objects[i]), gittest.Dir("b", objects[i])))
	}
	commit := gittest.Commit(f, "Repeats", objects[len(objects)-1])
	objects = append(objects, version(0), commit)
	h := historyOf(t, nil, objects...)
	for _, argument := range []string{"thin-pack", "deepen 1", "filter tree:100"} {
		planned, err := planFetch(t.Context(), h, func() error { return io.ErrNoProgress }, line("want", commit), argument)
		check(t, err)
		if planned.Objects.Len() != len(objects) {
			t.Errorf("%s: %d objects are planned, want %d", argument, planned.Objects.Len(), len(objects))
		}
	}
}

func TestSparsePatternsMustBeInAFileOfModestSize(t *testing.T) {
	commits, objects := chain(gittest.Blob(f, strings.Repeat("#", 1<<20+1)))
	h := historyOf(t, nil, objects[0]...)
	for _, patterns := range objects[0] {
		_, err := planFetch(t.Context(), h, nil, line("want", commits[0]), "filter sparse:oid="+patterns.ID.String())
		if !fault.Is(err, fault.BadRequest) {
			t.Errorf("patterns in a %s of %d bytes: got %v, want a bad request", patterns.Type, len(patterns.Data), err)
		}
	}
}

func TestAMissingObjectFailsAPlan(t *testing.T) {
	commits, objects := chain(version(0), version(1))
	all := slices.Concat(objects...)
	for i, missing := range all {
		h := historyOf(t, nil, slices.Concat(all[:i], all[i+1:])...)
		if _, err := planFetch(t.Context(), h, nil, line("want", commits[1])); !errors.Is(err, pack.ErrMissingObject) {
			t.Errorf("without a %s: got %v, want ErrMissingObject", missing.Type, err)
		}
	}
}

func TestFewObjectsCanStillBeLongWork(t *testing.T) {
	commits, objects := chain(version(0), version(1))
	root, tree := commits[0], objects[0][1]
	octopus := gittest.Commit(f, "Many parents", tree, slices.Repeat(commits[:1], 200)...)
	child := gittest.Commit(f, "Many more", tree, slices.Repeat([]object.Object{octopus}, 200)...)
	patterns := gittest.Blob(f, strings.Repeat("*a*b\n", 100_000))
	tags := []object.Object{root}
	for i := range 1100 {
		tags = append(tags, gittest.Tag(f, "nested", tags[i]))
	}
	h := historyOf(t, nil, slices.Concat(objects[0], objects[1], tags[1:], []object.Object{octopus, child, patterns})...)
	for name, arguments := range map[string][]string{
		"many parents":    {line("want", commits[1]), line("have", child)},
		"many patterns":   {line("want", root), "filter sparse:oid=" + patterns.ID.String()},
		"a chain of tags": {line("want", tags[len(tags)-1])},
	} {
		if _, err := planFetch(t.Context(), h, func() error { return io.ErrNoProgress }, arguments...); !errors.Is(err, io.ErrNoProgress) {
			t.Errorf("%s: got %v, want the refusal of long work", name, err)
		}
	}
}
