package pack

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

func withPrefix(t *testing.T, s *Set, digits string) (ids []object.ID) {
	t.Helper()
	for id, err := range s.WithPrefix(t.Context(), digits) {
		check(t, err)
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func TestASetReadsWhatGitPacked(t *testing.T) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		history, repo := gittest.RandomHistory(f, 1, 30), gittest.NewRepo(t, f)
		repo.Add(history.Objects...)
		older := stored(t, f, gitPack(repo, revisions("", history.Tips[:15])))
		all := stored(t, f, gitPack(repo, revisions("", history.Tips), "--delta-base-offset"))
		s := setOf(t, f, older, all)
		for _, o := range history.Objects {
			wantObjectByID(t, s, o)
			n := wantObjectByNumber(t, s, o)
			_, isOlder := older.Index.Row(o.ID)
			inOlder, err := s.InPack(t.Context(), 0, o.ID)
			check(t, err)
			if inOlder != isOlder || isOlder != (int(n) < older.Index.Len()) {
				t.Fatalf("%s has the number %d, and InPack says %t. The older pack holds it: %t", o.ID, n, inOlder, isOlder)
			}
		}
		for _, o := range history.Objects[:20] {
			for _, length := range []int{0, 1, 2, 3, 2 * f.Size()} {
				digits := o.ID.String()[:length]
				var want []object.ID
				for id := range all.Index.All() {
					if strings.HasPrefix(id.String(), digits) {
						want = append(want, id)
					}
				}
				if got := withPrefix(t, s, digits); !slices.Equal(got, want) {
					t.Fatalf("%q begins %v, want %v", digits, got, want)
				}
			}
		}
	})
}

func wantObjectByID(t *testing.T, s *Set, want object.Object) {
	t.Helper()
	got, found, readErr := s.Read(t.Context(), want.ID, NoLimit)
	typ, _, typeErr := s.Type(t.Context(), want.ID)
	size, sizeErr := s.Size(t.Context(), want.ID)
	check(t, errors.Join(readErr, typeErr, sizeErr))
	if !found || got.Type != want.Type || typ != want.Type || size != int64(len(want.Data)) || !bytes.Equal(got.Data, want.Data) {
		t.Fatalf("%s %s reads back as a %s of %d bytes (found: %t)", want.Type, want.ID, typ, size, found)
	}
}

func wantObjectByNumber(t *testing.T, s *Set, want object.Object) Number {
	t.Helper()
	n := numberOf(t, s, want.ID)
	id, idErr := s.IDOf(t.Context(), n)
	typ, typeErr := s.TypeOf(t.Context(), n)
	size, sizeErr := s.SizeOf(t.Context(), n)
	data, dataErr := s.Content(t.Context(), n, NoLimit)
	check(t, errors.Join(idErr, typeErr, sizeErr, dataErr))
	if id != want.ID || typ != want.Type || size != int64(len(want.Data)) || !bytes.Equal(data, want.Data) {
		t.Fatalf("%s %s has the number %d, which is the %s %s of %d bytes", want.Type, want.ID, n, typ, id, size)
	}
	return n
}

func TestASetHasTheEmptyTreeAndNothingElseThatItsPacksLack(t *testing.T) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		blobs, empty := versions(f, 3), stored(t, f, gittest.Pack(f))
		for _, s := range []*Set{setOf(t, f), setOf(t, f, empty, stored(t, f, chain(f, blobs[:2])), empty)} {
			wantObjectByID(t, s, gittest.Tree(f))
			wantObjectByNumber(t, s, gittest.Tree(f))
			lowest, highest := object.ID(strings.Repeat("\x00", f.Size())), object.ID(strings.Repeat("\xff", f.Size()))
			for _, id := range []object.ID{blobs[2].ID, lowest, highest, object.None, blobs[0].ID[:10]} {
				_, found, err := s.Read(t.Context(), id, NoLimit)
				if found || err != nil || numberOf(t, s, id) != NoNumber {
					t.Errorf("%s is found: %t, %v", id, found, err)
				}
			}
			for _, digits := range []string{"xyz", blobs[0].ID.String() + "0"} {
				if ids := withPrefix(t, s, digits); len(ids) > 0 {
					t.Errorf("%q begins %v", digits, ids)
				}
			}
		}
	})
}

func TestASetsLimitCoversBases(t *testing.T) {
	const f = object.SHA1
	base := gittest.Blob(f, incompressible(0, 1000))
	small := gittest.Blob(f, string(base.Data[:100]))
	_, _, err := setOf(t, f, stored(t, f, chain(f, []object.Object{base, small}))).Read(t.Context(), small.ID, 999)
	if !errors.Is(err, ErrDeclined) || errors.Is(err, errTestDamage) {
		t.Errorf("got %v, want only ErrDeclined", err)
	}
}

// indexOnly returns the Storage of a pack that has no data. Most of its offsets take more than 31 bits.
func indexOnly(t *testing.T, ids []object.ID) (*testStorage, *Index) {
	rows := make([]indexRow, len(ids))
	for i, id := range ids {
		rows[i] = indexRow{id: id, offset: headerSize + int64(i)*(1<<28+1), typ: object.Blob}
	}
	index, err := buildIndex(object.SHA1, rows, make([]byte, object.SHA1.Size()))
	check(t, err)
	return newTestStorage(t, inMemory([]byte{0}, index)), index
}

// Anyone can push objects whose ids are bunched together, and those must be found too.
func TestASetFindsLargeOffsetsHoweverIDsAreSpread(t *testing.T) {
	for _, prefix := range []string{"", "\x00\x00", "\xff\xff", "\x80same eight bytes"} {
		ids := make([]object.ID, minPrefetchCount+1)
		for i := range ids {
			ids[i] = gittest.Blob(object.SHA1, strconv.Itoa(i)).ID
			if i%8 != 0 && prefix != "" {
				ids[i] = (object.ID(prefix) + ids[i])[:18] + object.ID([]byte{byte(i >> 8), byte(i)})
			}
		}
		storage, index := indexOnly(t, ids)
		s := NewSet(object.SHA1, []Storage{storage})
		for position := 0; position < len(ids); position += 7 {
			row, _ := index.Row(ids[position])
			_, offset, _, err := s.locate(t.Context(), ids[position])
			check(t, err)
			n := numberOf(t, s, ids[position])
			_, entry, err := s.entryOf(t.Context(), n)
			check(t, err)
			if want := index.offsetAt(row); offset != want || int(n) != position || entry != (orderEntry{object.Blob, want, row}) {
				t.Fatalf("with the prefix %q, object %d at %d has the number %d, the offset %d and the entry %v", prefix, position, want, n, offset, entry)
			}
		}
	}
}

func TestALookupReadsFewBlocksOfALargeIndex(t *testing.T) {
	ids := make([]object.ID, 50_000)
	for i := range ids {
		ids[i] = gittest.Blob(object.SHA1, strconv.Itoa(i)).ID
	}
	storage, _ := indexOnly(t, ids)
	storage.blockSize = 4096 // A bisection of the ids would read eight or nine.
	const lookups = 100
	for _, id := range ids[:lookups] {
		numberOf(t, NewSet(object.SHA1, []Storage{storage}), id)
	}
	if read := storage.blocksRead[IndexPart]; read > 3*lookups {
		t.Errorf("%d lookups read %d blocks, with the header's", lookups, read)
	}
}

func TestSearchNearFindsEveryAnswerFromEveryGuess(t *testing.T) {
	for n := range 40 {
		for answer := range n + 1 {
			for guess := -2; guess < n+2; guess++ {
				probes := 0
				got, err := searchNear(n, guess, func(i int) (bool, error) {
					probes++
					if i < 0 || i >= n {
						return false, fmt.Errorf("it probed %d", i)
					}
					return i >= answer, nil
				})
				if got != answer || err != nil || probes > 11 || guess == answer && probes > 2 {
					t.Fatalf("among %d from %d it found %d in %d probes, want %d: %v", n, guess, got, probes, answer, err)
				}
			}
		}
	}
	if _, err := searchNear(5, 2, func(int) (bool, error) { return false, errTestDamage }); !errors.Is(err, errTestDamage) {
		t.Errorf("got %v, want the error of the probe", err)
	}
}
