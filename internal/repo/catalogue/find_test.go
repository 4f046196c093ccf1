package catalogue

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

var size = flag.Int("catalogue.size", 10_000, "the number of repositories in the tests of cost")

// sortedKeys is a store that only lists, and counts its calls.
type sortedKeys struct {
	store.Immutable
	keys  []string
	calls atomic.Int64
}

func (s *sortedKeys) ListPage(_ context.Context, prefix, after string, limit int) (page []store.Entry, _ error) {
	s.calls.Add(1)
	if limit < 1 || limit > store.MaxPage {
		return nil, fmt.Errorf("the limit is %d", limit)
	}
	first, _ := slices.BinarySearch(s.keys, max(prefix, after+"\x00"))
	for _, key := range s.keys[first:min(first+limit, len(s.keys))] {
		if strings.HasPrefix(key, prefix) {
			page = append(page, store.Entry{Key: key})
		}
	}
	return page, nil
}

type testRepo struct {
	id manifest.RepoID
	manifest.Manifest
}

var source = manifest.RepoID{1}

// newFork returns a live fork of source.
func newFork(random *rand.Rand, name string, isPublic bool) testRepo {
	r := testRepo{Manifest: manifest.Manifest{Seq: 1, Name: name, Public: isPublic, Origin: manifest.Origin{Repo: source}}}
	binary.BigEndian.PutUint64(r.id[:], random.Uint64())
	return r
}

func storeOf(repos []testRepo) *sortedKeys {
	s := &sortedKeys{}
	for _, r := range repos {
		for _, m := range Members(r.id, &r.Manifest) {
			s.keys = append(s.keys, Entry{m, r.Seq}.Key())
		}
	}
	slices.Sort(s.keys)
	s.keys = slices.Compact(s.keys)
	return s
}

func randomText(random *rand.Rand, alphabet string, maxSize int) string {
	text := make([]byte, 1+random.IntN(maxSize))
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

func TestFindAgreesWithAFilterOfAllRepositories(t *testing.T) {
	const letters = "-._0a"
	random := rand.New(rand.NewPCG(1, 2))
	randomName := func(alphabet string) string {
		return randomText(random, alphabet, 2) + "/" + randomText(random, alphabet, 3)
	}
	var repos []testRepo
	for range 2500 {
		r := newFork(random, randomName(letters), random.IntN(40) == 0)
		repos = append(repos, r)
		// A repository may have two entries under one name, or entries under two.
		r.Seq++
		switch random.IntN(10) {
		case 0:
			repos = append(repos, r)
		case 1:
			r.Name = randomName(letters)
			repos = append(repos, r)
		}
	}
	s := storeOf(repos)
	for range 60 {
		selection := Selection{Public: random.IntN(2) == 0}
		alphabet := letters + strings.Repeat("*", random.IntN(3))
		for range []int{0, 1, 3, 80}[random.IntN(4)] {
			selection.Patterns = append(selection.Patterns, randomName(alphabet))
		}
		limit := []int{1, 2, 30, 1001}[random.IntN(4)]
		isSelected := func(r testRepo) bool { return selection.Matches(r.Name) || selection.Public && r.Public }

		afterID := []manifest.RepoID{{}, repos[random.IntN(len(repos))].id}[random.IntN(2)]
		var wantIDs []manifest.RepoID
		for _, r := range repos {
			if r.id.Compare(afterID) > 0 && isSelected(r) {
				wantIDs = append(wantIDs, r.id)
			}
		}
		slices.SortFunc(wantIDs, manifest.RepoID.Compare)
		wantIDs = slices.Compact(wantIDs)
		ids, err := FindForks(t.Context(), s, selection, source, afterID, limit)
		if err != nil || !slices.Equal(ids, wantIDs[:min(len(wantIDs), limit)]) {
			t.Fatalf("%+v after %s, at most %d: got %d forks of %d: %v", selection, afterID, limit, len(ids), len(wantIDs), err)
		}

		selection.Prefix = []string{"", "", randomText(random, letters, 2) + "/"}[random.IntN(3)]
		selection.Words = [][]string{nil, nil, {randomText(random, letters, 2)}}[random.IntN(3)]
		after := []string{"", randomName(letters), randomText(random, letters+"/ ,~\xff", 4)}[random.IntN(3)]
		var entries []Entry
		for _, r := range repos {
			if r.Name > after && selection.HasPrefixAndWords(r.Name) && isSelected(r) {
				entries = append(entries, Entry{Member: Member{Name: r.Name, ID: r.id}})
			}
		}
		want := groupByName(entries)
		want = want[:min(len(want), limit)]
		got, err := Find(t.Context(), s, selection, after, limit, Live)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v after %q, at most %d: got %.300v, want %.300v: %v", selection, after, limit, fmt.Sprint(got), fmt.Sprint(want), err)
		}
	}
}

func TestTheListingsOfAPageDoNotGrowWithWhatIsHidden(t *testing.T) {
	const limit = 101
	random := rand.New(rand.NewPCG(3, 4))
	nameOf := func(i int) string { return fmt.Sprintf("team-%03d/app-%06d", i*100 / *size, i) }
	repos := make([]testRepo, *size)
	for i := range repos {
		repos[i] = newFork(random, nameOf(i), false)
	}
	s := storeOf(append(repos, newFork(random, "zoo/docs", false), newFork(random, "zoo/public", true)))
	var scattered, gone []string
	for i := range 400 {
		scattered = append(scattered, nameOf(i**size/400))
		gone = append(gone, fmt.Sprintf("team-050/gone-%d", i))
	}
	for title, c := range map[string]struct {
		patterns []string
		found    int
		// calls limits the listings for a page of all repositories, and forkCalls for a page of forks.
		calls, forkCalls int64
	}{
		"everything":              {[]string{Everything}, limit, 1, 1},
		"no grant":                {nil, 1, 1, 1},
		"one name":                {[]string{nameOf(*size - 1)}, 2, 2, 3},
		"one owner":               {[]string{"team-098/*"}, limit, 2, 5},
		"one name of every owner": {[]string{"*/docs"}, 2, 2, 3 + int64(*size/store.MaxPage)},
		"400 scattered names":     {scattered, limit, limit + minRangesAtOnce, limit},
		"400 names that are gone": {gone, 1, 2, 3 + int64(min(len(gone), *size/store.MaxPage))},
	} {
		selection := Selection{Patterns: c.patterns, Public: true}
		found, err := Find(t.Context(), s, selection, "", limit, Live)
		disktest.Must(t, err)
		calls := s.calls.Swap(0)
		forks, err := FindForks(t.Context(), s, selection, source, manifest.RepoID{}, limit)
		disktest.Must(t, err)
		forkCalls := s.calls.Swap(0)
		t.Logf("%s: %d calls for repositories, and %d for forks", title, calls, forkCalls)
		if len(found) != c.found || len(forks) != c.found || calls > c.calls || forkCalls > c.forkCalls {
			t.Errorf("%s: found %d repositories and %d forks, want %d in at most %d and %d calls", title, len(found), len(forks), c.found, c.calls, c.forkCalls)
		}
	}
}
