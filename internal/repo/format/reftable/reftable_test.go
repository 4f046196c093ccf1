package reftable_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/reftable"
	"github.com/refkeeper/refkeeper/internal/repo/format/sorted"
)

func id(b byte) object.ID { return object.ID(strings.Repeat(string(rune('A'+b%26)), 20)) }

func build(t testing.TB, refs ...object.Ref) reftable.Table {
	t.Helper()
	table, err := reftable.Build(object.SHA1, slices.Values(refs))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestStoredForm(t *testing.T) {
	table := build(t, object.Ref{Name: "a", ID: id(0)}, object.Ref{Name: "b"}, object.Ref{Name: "c\xff", ID: id(1), Peeled: id(2)})
	want := "RKRT\x01\x14\x03\x00\x00\x00" + "\x16\x00\x00\x00\x18\x00\x00\x00\x43\x00\x00\x00" +
		"\x01" + string(id(0)) + "a" + "\x00b" + "\x02" + string(id(1)+id(2)) + "c\xff"
	if table.Raw() != want {
		t.Errorf("got  %q\nwant %q", table.Raw(), want)
	}
}

// model is what an Edit or a Stack must behave like.
type model map[string]object.Ref

func (m model) scan(prefix string) (refs []object.Ref) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if strings.HasPrefix(name, prefix) {
			refs = append(refs, m[name])
		}
	}
	return refs
}

func (m model) blocks(name string) bool {
	for other := range m {
		if strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/") {
			return true
		}
	}
	return false
}

// "a-b" sorts between "a" and "a/b".
func randomName(r *rand.Rand) string {
	parts := make([]string, 1+r.IntN(3))
	for i := range parts {
		parts[i] = []string{"a", "a-b", "b", "\xff"}[r.IntN(4)]
	}
	return strings.Join(parts, "/")
}

func editAtRandom(t *testing.T, r *rand.Rand, edit *reftable.Edit, want model) {
	name := randomName(r)
	if got := edit.Get(name); got.ID != want[name].ID || got.Peeled != want[name].Peeled {
		t.Fatalf("%q is %v, want %v", name, got, want[name])
	}
	if got := edit.CheckNameConflict(name); (got != nil) != want.blocks(name) {
		t.Fatalf("the conflict of %q is %v among %v", name, got, want)
	}
	if got, first := edit.First(name), append(want.scan(name), object.Ref{})[0]; got != first.Name {
		t.Fatalf("the first under %q is %q, want %q", name, got, first.Name)
	}
	ref := object.Ref{Name: name}
	delete(want, name)
	if r.IntN(3) > 0 && !want.blocks(name) {
		ref.ID, ref.Peeled = id(byte(r.IntN(2))), []object.ID{object.None, id(9)}[r.IntN(2)]
		want[name] = ref
	}
	edit.Set(ref)
}

func TestEditsAndMergesFollowAMap(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, want := rand.New(rand.NewPCG(seed, 0)), model{}
			var stack reftable.Stack
			for range 40 {
				edit := reftable.NewEdit(stack)
				for range r.IntN(10) {
					editAtRandom(t, r, edit, want)
				}
				edited, err := edit.Stack(object.SHA1)
				from := len(edited) - 1 - r.IntN(min(len(edited), 3))*r.IntN(2)
				merged, mergeErr := edited.Merge(object.SHA1, from)
				if err := errors.Join(err, mergeErr); err != nil {
					t.Fatal(err)
				}
				stack = slices.Concat(edited[:from], reftable.Stack{merged})
				for _, prefix := range []string{"", randomName(r)} {
					if got := slices.Collect(stack.Scan(prefix)); !slices.Equal(got, want.scan(prefix)) {
						t.Fatalf("scan of %q: got %v, want %v", prefix, got, want.scan(prefix))
					}
				}
			}
		})
	}
}

func TestBalancingKeepsHeightAndRewritesLogarithmic(t *testing.T) {
	const refs = 2000
	var stack reftable.Stack
	written := 0
	for i := range refs {
		stack = append(stack, build(t, object.Ref{Name: fmt.Sprint(i), ID: id(0)}))
		from := sorted.Stack(stack).MergeStart()
		merged, err := stack.Merge(object.SHA1, from)
		stack, written = append(stack[:from], merged), written+merged.Len()
		if err != nil || len(stack) > 11 {
			t.Fatalf("%d refs are in %d tables: %v", i+1, len(stack), err)
		}
	}
	if written > 11*refs {
		t.Errorf("%d records were written for %d refs", written, refs)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(build(f, object.Ref{Name: "a", ID: id(0), Peeled: id(1)}, object.Ref{Name: "b"}).Raw())
	f.Fuzz(func(t *testing.T, raw string) {
		table, err := reftable.Parse(raw)
		if err != nil {
			if !errors.Is(err, codec.ErrMalformed) && !errors.Is(err, codec.ErrNewer) {
				t.Fatalf("an error of no class: %v", err)
			}
			return
		}
		stack := reftable.Stack{table}
		for ref := range stack.Scan("") {
			if got := stack.Get(ref.Name); got != ref {
				t.Fatalf("a scan gives %v, and a search %v", ref, got)
			}
		}
	})
}
