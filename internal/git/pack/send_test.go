package pack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// sending is a call of Send, in terms of objects.
type sending struct {
	objects, known []object.Object
	// similar has pairs of an old and a new version.
	similar        [][2]object.Object
	noOffsetDeltas bool
}

// sent is a pack that Send wrote.
type sent struct {
	data  []byte
	kinds map[kind]int
	// large counts the calls of WithMemory.
	large int
}

func (c sending) plan(t testing.TB, s *Set) *Plan {
	plan := new(Plan)
	for _, o := range c.objects {
		plan.Objects.Add(numberOf(t, s, o.ID))
	}
	for _, o := range c.known {
		plan.Known.Add(numberOf(t, s, o.ID))
	}
	for _, pair := range c.similar {
		plan.Similar = append(plan.Similar, Pair{numberOf(t, s, pair[0].ID), numberOf(t, s, pair[1].ID)})
	}
	return plan
}

// from sends the objects, and checks that a client which has only the known ones gets exactly those.
func (c sending) from(t *testing.T, s *Set) sent {
	t.Helper()
	f, result := s.Format(), sent{kinds: map[kind]int{}}
	options := SendOptions{OffsetDeltas: !c.noOffsetDeltas, WriteSize: 100, WithMemory: func(_ context.Context, work func() error) error {
		result.large++
		return work()
	}}
	var out bytes.Buffer
	check(t, s.Send(t.Context(), &out, c.plan(t, s), options))
	result.data = out.Bytes()

	want := slices.Clone(c.objects)
	completed, err := Complete(result.data, f, noLimit, func(id object.ID) (object.Object, bool, error) {
		isBase := func(o object.Object) bool { return o.ID == id }
		if at := slices.IndexFunc(c.known, isBase); at >= 0 && !slices.ContainsFunc(c.objects, isBase) {
			want = append(want, c.known[at])
			return c.known[at], true, nil
		}
		return object.Object{}, false, nil
	})
	check(t, err)
	wantObjects(t, inMemory(completed.Data, completed.Index), want)
	if !bytes.HasPrefix(result.data, appendHeader(nil, len(c.objects))) {
		t.Fatalf("the pack begins with %q, want %d objects", result.data[:headerSize], len(c.objects))
	}
	for _, o := range c.objects {
		row, _ := completed.Index.Row(o.ID)
		offset := completed.Index.offsetAt(row)
		header, err := readEntryHeader(bytes.NewReader(completed.Data[offset:]), f, offset)
		check(t, err)
		result.kinds[header.kind]++
	}
	return result
}

func (s sent) wantDeltas(t *testing.T, byOffset, byID int) sent {
	t.Helper()
	if s.kinds[ofsDelta] != byOffset || s.kinds[refDelta] != byID {
		t.Errorf("%d deltas name their base by offset and %d by id, want %d and %d", s.kinds[ofsDelta], s.kinds[refDelta], byOffset, byID)
	}
	return s
}

// gitAccepts has git check a pack that is not thin, and returns its longest chain of deltas.
func (s sent) gitAccepts(t *testing.T, f object.Format) (depth int) {
	t.Helper()
	return wantGitAgrees(t, gittest.NewRepo(t, f), s.data, stored(t, f, s.data).Index)
}

func TestSendCopiesDeltasWhoseBaseTheClientGetsOrHas(t *testing.T) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		blobs := versions(f, 5)
		s := setOf(t, f, stored(t, f, chain(f, blobs)))
		if all := (sending{objects: blobs}).from(t, s); !bytes.Equal(all.data, chain(f, blobs)) {
			t.Error("a pack of all the objects differs from the stored one")
		}
		sending{objects: blobs, noOffsetDeltas: true}.from(t, s).wantDeltas(t, 0, 4).gitAccepts(t, f)
		sending{objects: blobs[2:]}.from(t, s).wantDeltas(t, 2, 0).gitAccepts(t, f)
		sending{objects: blobs[2:], known: blobs[1:2]}.from(t, s).wantDeltas(t, 2, 1)
		sending{objects: blobs[2:], known: blobs[:1]}.from(t, s).wantDeltas(t, 2, 0)
		sending{objects: blobs[2:], known: blobs}.from(t, s).wantDeltas(t, 2, 1)
		sending{objects: []object.Object{gittest.Tree(f)}}.from(t, s).gitAccepts(t, f)
		sending{}.from(t, s).gitAccepts(t, f)
	})
}

func TestSendMakesNoCycleOfPacksThatHoldDeltasOfEachOther(t *testing.T) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		blobs := versions(f, 4)
		a, b, c, d := blobs[0], blobs[1], blobs[2], blobs[3]
		s := setOf(t, f, stored(t, f, chain(f, []object.Object{a, b})), stored(t, f, chain(f, []object.Object{c, b, a, d})))
		sending{objects: blobs}.from(t, s).wantDeltas(t, 2, 0).gitAccepts(t, f)
		// The client is not certain to have an object that it is sent.
		sending{objects: blobs, known: blobs, similar: [][2]object.Object{{a, b}, {b, a}, {c, d}, {d, c}}}.from(t, s).gitAccepts(t, f)
		sending{objects: []object.Object{d}, known: []object.Object{a}}.from(t, s).wantDeltas(t, 0, 1)
	})
}

func TestSendPutsTheBasesOfACompletedThinPackFirst(t *testing.T) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		blobs := versions(f, 3)
		completed := stored(t, f, gittest.RawPack(f, gittest.RefDelta(blobs[1], blobs[2]), gittest.RefDelta(blobs[0], blobs[1])), blobs[0])
		for _, s := range []*Set{setOf(t, f, completed), setOf(t, f, stored(t, f, gittest.Pack(f, blobs[0])), completed)} {
			sending{objects: blobs}.from(t, s).wantDeltas(t, 2, 0).gitAccepts(t, f)
			sending{objects: blobs[1:]}.from(t, s).wantDeltas(t, 1, 0).gitAccepts(t, f)
			sending{objects: blobs[1:], known: blobs[:1]}.from(t, s).wantDeltas(t, 1, 1)
		}
	})
}

// Each push may add a link to a chain, and no stored pack shows how long it has become.
func TestSendCutsLongChains(t *testing.T) {
	const f = object.SHA1
	blobs := versions(f, 2*maxDepth+10)
	packs := []Pack{stored(t, f, gittest.Pack(f, blobs[0]))}
	for i, base := range blobs[:len(blobs)-1] {
		packs = append(packs, stored(t, f, gittest.RawPack(f, gittest.RefDelta(base, blobs[i+1])), base))
	}
	if depth := (sending{objects: blobs}).from(t, setOf(t, f, packs...)).wantDeltas(t, len(blobs)-3, 0).gitAccepts(t, f); depth != maxDepth {
		t.Errorf("the longest chain has %d deltas, want %d", depth, maxDepth)
	}
}

func TestSendMakesDeltasOnlyOfSimilarObjectsOfOneType(t *testing.T) {
	const f = object.SHA1
	blobs, unlike := versions(f, 2), gittest.Blob(f, incompressible(1, 300))
	tree := gittest.Tree(f, gittest.File("one", blobs[0]), gittest.File("two", blobs[1]), gittest.File("three", unlike))
	likeTree := gittest.Blob(f, string(tree.Data))
	storage := newTestStorage(t, stored(t, f, gittest.Pack(f, blobs[0], blobs[1], unlike, tree, likeTree)))
	storage.deltaSearchDone = false
	s := NewSet(f, []Storage{storage})
	for range 2 { // The second time, the deltas are cached.
		similar := [][2]object.Object{{blobs[0], blobs[1]}, {blobs[0], unlike}, {tree, likeTree}}
		sending{objects: blobs, similar: similar}.from(t, s).wantDeltas(t, 1, 0).gitAccepts(t, f)
		sending{objects: blobs[1:], known: blobs[:1], similar: similar}.from(t, s).wantDeltas(t, 0, 1)
		sending{objects: blobs[1:], similar: similar}.from(t, s).wantDeltas(t, 0, 0)
		sending{objects: []object.Object{unlike, likeTree}, known: []object.Object{blobs[0], tree}, similar: similar}.from(t, s).wantDeltas(t, 0, 0)
	}
}

func TestSendAsksForMemoryToBuildALargeObject(t *testing.T) {
	t.Parallel()
	const f = object.SHA1
	const pieces = maxSmallObject/maxCopy + 1
	base := gittest.Blob(f, strings.Repeat("x", maxCopy))
	large := gittest.Blob(f, strings.Repeat("x", pieces*maxCopy))
	delta := gittest.DeltaHeader(maxCopy, pieces*maxCopy)
	for range pieces {
		delta = gittest.AppendCopy(delta, 0, maxCopy)
	}
	entry := gittest.Entry{Kind: gittest.KindOfsDelta, Back: 1, Size: int64(len(delta)), Data: delta}
	s := setOf(t, f, stored(t, f, gittest.RawPack(f, gittest.Whole(base), entry)))
	alone := sending{objects: []object.Object{large}}
	if whole := alone.from(t, s).wantDeltas(t, 0, 0); whole.large != 1 {
		t.Errorf("Send asked for memory %d times, want once", whole.large)
	}
	var out bytes.Buffer
	refuse := func(context.Context, func() error) error { return io.ErrNoProgress }
	options := SendOptions{WriteSize: 100, WithMemory: refuse}
	wantCallersError(t, s.Send(t.Context(), &out, alone.plan(t, s), options), io.ErrNoProgress)
	check(t, s.Send(t.Context(), &out, sending{objects: []object.Object{base, large}}.plan(t, s), options)) // A copy needs none.
}

func TestSendDoesNotBlameThePackForItsWriter(t *testing.T) {
	const f = object.SHA1
	blobs := versions(f, 5)
	s := setOf(t, f, stored(t, f, chain(f, blobs)))
	c := sending{objects: blobs[1:]}
	for room := range len(c.from(t, s).data) {
		err := s.Send(t.Context(), &failingWriter{room, io.ErrClosedPipe}, c.plan(t, s), SendOptions{OffsetDeltas: true, WriteSize: 16})
		if !errors.Is(err, io.ErrClosedPipe) || errors.Is(err, errTestDamage) {
			t.Fatalf("with room for %d bytes: %v", room, err)
		}
	}
}

func TestRandomPlansOverPacksThatGitMade(t *testing.T) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		history, repo := gittest.RandomHistory(f, 2, 30), gittest.NewRepo(t, f)
		repo.Add(history.Objects...)
		thin := gitPack(repo, revisions("", history.Tips[:20])+revisions("^", history.Tips[:10]), "--thin")
		s := setOf(t, f,
			stored(t, f, gitPack(repo, revisions("", history.Tips[:10]), "--delta-base-offset")),
			stored(t, f, thin, history.Objects...),
			stored(t, f, gitPack(repo, revisions("", history.Tips), "--delta-base-offset")))
		sending{objects: history.Objects}.from(t, s).gitAccepts(t, f)
		random := rand.New(rand.NewPCG(5, 6))
		for round := range 10 {
			c := sending{noOffsetDeltas: round%2 == 0}
			for _, o := range history.Objects {
				if random.IntN(2) == 0 {
					c.objects = append(c.objects, o)
				}
				if random.IntN(10) < round {
					c.known = append(c.known, o)
				}
				c.similar = append(c.similar, [2]object.Object{history.Objects[random.IntN(len(history.Objects))], o})
			}
			result := c.from(t, s)
			if c.noOffsetDeltas && result.kinds[ofsDelta] > 0 {
				t.Error("a client that cannot read them was sent deltas by offset")
			}
			repo.Pipe(result.data, "index-pack", "--stdin", "--strict", "--fix-thin")
		}
	})
}

// FuzzStoredTables reads a pack through any index and order table. That may go wrong only as damage.
func FuzzStoredTables(fuzz *testing.F) {
	const f = object.SHA1
	blobs := versions(f, 4)
	entries := []gittest.Entry{gittest.RefDelta(blobs[1], blobs[0]), gittest.Whole(blobs[1]), gittest.OfsDelta(1, blobs[1], blobs[2]), gittest.OfsDelta(1, blobs[2], blobs[3])}
	p := stored(fuzz, f, gittest.RawPack(f, entries...))
	index, order := p.Index.Bytes(), p.Index.OrderTable()
	fuzz.Add(order, index, uint8(0xff))
	fuzz.Add(order[:20], index, uint8(0xff))
	fuzz.Add(order, index[:idsStart], uint8(0xff))
	for i := range order {
		fuzz.Add(slices.Concat(order[:i], []byte{order[i] ^ 1}, order[i+1:]), index, uint8(i))
	}
	fuzz.Fuzz(func(t *testing.T, order, index []byte, chosen uint8) {
		wantDamageAtWorst := func(err error) {
			t.Helper()
			if err != nil && !errors.Is(err, errTestDamage) {
				t.Fatal(err)
			}
		}
		storage := newTestStorage(t, p)
		storage.parts[OrderPart], storage.parts[IndexPart] = order, index
		s, plan := NewSet(f, []Storage{storage}), Plan{Similar: []Pair{{0, 3}, {3, 2}}}
		for i, blob := range blobs {
			_, _, err := s.Read(t.Context(), blob.ID, NoLimit)
			wantDamageAtWorst(err)
			_, err = s.Number(t.Context(), blob.ID)
			wantDamageAtWorst(err)
			_, err = s.SizeOf(t.Context(), Number(i))
			wantDamageAtWorst(err)
			if chosen>>i&1 != 0 {
				plan.Objects.Add(Number(i))
			} else if chosen>>(4+i)&1 != 0 {
				plan.Known.Add(Number(i))
			}
		}
		wantDamageAtWorst(s.Send(t.Context(), io.Discard, &plan, SendOptions{OffsetDeltas: true, WriteSize: 100}))
	})
}

func TestADroppedConnectionIsNotDamage(t *testing.T) {
	const f = object.SHA1
	blobs := versions(f, 2)
	storage := newTestStorage(t, stored(t, f, chain(f, blobs)))
	storage.dataErr = fmt.Errorf("get the block: %w", io.EOF)
	_, _, err := NewSet(f, []Storage{storage}).Read(t.Context(), blobs[1].ID, NoLimit)
	if !errors.Is(err, storage.dataErr) || errors.Is(err, errTestDamage) {
		t.Errorf("got %v, want the connection's error", err)
	}
}

func TestSendReportsWhatItBuilds(t *testing.T) {
	const f = object.SHA1
	blobs := versions(f, 3)
	s := setOf(t, f, stored(t, f, chain(f, blobs)))
	built := 0
	options := SendOptions{WriteSize: 100, AfterBuilding: func(size int) error {
		built += size
		return nil
	}}
	// The first is a delta without its base, and the second can be copied.
	check(t, s.Send(t.Context(), io.Discard, sending{objects: blobs[1:]}.plan(t, s), options))
	if want := len(blobs[1].Data); built != want {
		t.Errorf("Send reported %d bytes, want %d", built, want)
	}
}
