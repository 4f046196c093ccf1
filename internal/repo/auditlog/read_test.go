package auditlog

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/glob"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

var repositories = flag.Int("audit.repositories", 3000, "how many repositories, each with a segment of its own, the test of cost has")

func TestPagesMergeOverlappingSegmentsWithoutGapsOrDuplicates(t *testing.T) {
	users := []string{"ana", "Bo", "cy", "di"}
	names := []string{"team/app", "Team/Lib", "other/app", "team/*", "*/*", "t*/a*"}
	for seed := range uint64(4) {
		r := rand.New(rand.NewPCG(seed, 0))
		n := newNode(t, newStore(t, manifest.Version2))
		var all []Entry
		now := manifest.Time(1e12)
		for i := range 150 {
			now += []manifest.Time{0, 0, 1, 700, maxSpan, 60_000}[r.IntN(6)]
			entry := changeAt(now, i, users[r.IntN(len(users))], names[r.IntN(3)])
			if r.IntN(3) == 0 {
				event := eventBy(users[r.IntN(len(users))])
				event.Users = []string{users[r.IntN(len(users))]}
				event.Repos = []string{names[r.IntN(len(names))]}
				entry = Entry{Time: now, Event: &event, EventID: fmt.Sprint("N", i)}
			}
			all = append(all, entry)
		}
		// Three nodes have stored the entries, some of them twice, and this one has some queued.
		byNode := make([][]Entry, 4)
		for _, entry := range all {
			for range 1 + r.IntN(2) {
				i := r.IntN(len(byNode))
				byNode[i] = append(byNode[i], entry)
			}
		}
		n.queue.add(maxQueuedChanges, byNode[0]...)
		for _, entries := range byNode[1:] {
			must(t, writeSegments(t.Context(), n.store, entries))
		}
		slices.SortFunc(all, func(a, b Entry) int { return b.position().compare(a.position()) })

		for range 6 {
			query := Query{
				User:  []string{"", "", "ANA", "bo", "nobody"}[r.IntN(5)],
				Repo:  []string{"", "", "team/lib", "team/*", "*/app", "other/new"}[r.IntN(6)],
				Since: []manifest.Time{0, all[r.IntN(len(all))].Time}[r.IntN(2)],
				Limit: []int{3, 7, 1000}[r.IntN(3)],
			}
			selector := newSelector(query.User, query.Repo)
			want := slices.DeleteFunc(slices.Clone(all), func(e Entry) bool { return e.Time < query.Since || !selector.matches(e) })
			if got := n.readAll(query); !slices.Equal(describe(got), describe(want)) {
				t.Fatalf("seed %d, %+v: got %d entries %v, want %d", seed, query, len(got), describe(got), len(want))
			}
		}
	}
}

func TestAPageCostsAPageAndAFilterSkipsSegmentsUnread(t *testing.T) {
	n := newNode(t, newStore(t, manifest.Version2))
	var entries []Entry
	for i := range *repositories {
		entries = append(entries, changeAt(manifest.Time(i)*60_000, i, fmt.Sprint("user", i), fmt.Sprintf("owner%d/repo%d", i/10, i)))
	}
	must(t, writeSegments(t.Context(), n.store, entries))

	n.takeCalls()
	page, err := n.Read(t.Context(), Query{Limit: 100})
	must(t, err)
	_, calls := n.takeCalls()
	t.Logf("the first page: %d calls", calls)
	if len(page.Entries) != 100 || calls > 100+readBatchSize+1 {
		t.Errorf("a page of %d took %d calls", len(page.Entries), calls)
	}
	for query, want := range map[Query]int{{User: "user0"}: 1, {Repo: "owner0/repo1"}: 1, {Repo: "owner0/*"}: 10, {User: "nobody"}: 0} {
		query.Limit = 100
		found, pages := 0, 0
		for more := true; more; pages++ {
			page, err := n.Read(t.Context(), query)
			must(t, err)
			found += len(page.Entries)
			query.After = page.Next
			more = page.Next != ""
		}
		_, calls := n.takeCalls()
		t.Logf("user %q, repository %q: %d calls in %d pages", query.User, query.Repo, calls, pages)
		if found != want || calls > want+*repositories/200 {
			t.Errorf("%+v found %d entries in %d calls", query, found, calls)
		}
	}
	// No key can rule out this pattern, so each page stops at its limit of calls.
	since := entries[0].Time - 200*60_000 // The entries are now newest first.
	if got := n.readAll(Query{Repo: fmt.Sprint("*/repo", *repositories-150), Since: since, Limit: 100}); len(got) != 1 {
		t.Errorf("got %v", describe(got))
	}
}

func TestAPageMakesProgressAmongManySegmentsOfOneTime(t *testing.T) {
	n := newNode(t, newStore(t, manifest.Version2))
	for i := range 2 * baseCalls {
		must(t, writeSegments(t.Context(), n.store, []Entry{changeAt(1000, i, "ana", "team/app")}))
	}
	query := Query{Limit: 40}
	found := 0
	for range 3 {
		page, err := n.Read(t.Context(), query)
		must(t, err)
		found += len(page.Entries)
		query.After = page.Next
	}
	if found != 2*baseCalls || query.After != "" {
		t.Errorf("three pages had %d entries, and ended at %q", found, query.After)
	}
}

func TestABadCursorIsRefused(t *testing.T) {
	n := newNode(t, newStore(t, manifest.Version2))
	for _, cursor := range []string{"x", "12", "-1-a", "9223372036854775807-"} {
		if _, err := n.Read(t.Context(), Query{After: cursor, Limit: 1}); !errors.Is(err, ErrBadCursor) {
			t.Errorf("%q: %v", cursor, err)
		}
	}
}

func TestPatternsOverlapIfSomeTextMatchesBoth(t *testing.T) {
	upTo := func(length int, letters string) []string {
		texts := []string{""}
		for i := 0; len(texts[i]) < length; i++ {
			for _, letter := range letters {
				texts = append(texts, texts[i]+string(letter))
			}
		}
		return texts
	}
	texts := upTo(4, "ab")
	for _, a := range upTo(3, "ab*") {
		for _, b := range upTo(3, "ab*") {
			want := slices.ContainsFunc(texts, func(text string) bool { return glob.Match(a, text) && glob.Match(b, text) })
			if partsOverlap(a, b) != want {
				t.Errorf("%q and %q: want %v", a, b, want)
			}
		}
	}
}
