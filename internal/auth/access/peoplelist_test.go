package access_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/internal/store/record"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

var peopleCount = flag.Int("people.count", 200, "how many users the test of list costs adds")

func readAll[T any](t *testing.T, limit int, readPage func(after string, limit int) ([]T, string, error)) (all []T) {
	t.Helper()
	for after := ""; ; {
		page, next, err := readPage(after, limit)
		if err != nil || len(page) > limit {
			t.Fatalf("got %d items and %v", len(page), err)
		}
		all = append(all, page...)
		if next == "" {
			return all
		}
		after = next
	}
}

func TestPagesOfEverySizeListEachItemOnceInOrder(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		names := []string{"Zoë", "a", "a b", "a/b", "ab", "é"}
		a.addUsers(names...)
		var want []string
		for i, name := range names {
			a.addToTeam(name, names...)
			for j := range i % 4 {
				a.grant("team:"+name, fmt.Sprint("read r/", j))
				want = append(want, fmt.Sprint("team:", name, " r/", j))
			}
		}
		a.grant("user:a", "read *", "write *")
		want = append(want, "user:a */*", "user:a */*")

		for limit := 1; limit <= len(want)+1; limit++ {
			var users, members, teams, grants []string
			for _, u := range readAll(t, limit, func(after string, limit int) ([]access.User, string, error) {
				return b.Users(t.Context(), admin, after, limit)
			}) {
				users = append(users, u.Name)
			}
			for _, u := range readAll(t, limit, func(after string, limit int) ([]access.User, string, error) {
				return b.Members(t.Context(), admin, "a", after, limit)
			}) {
				members = append(members, u.Name)
			}
			for _, team := range readAll(t, limit, func(after string, limit int) ([]access.Team, string, error) {
				return b.Teams(t.Context(), admin, after, limit)
			}) {
				teams = append(teams, team.Name)
			}
			for _, g := range readAll(t, limit, func(after string, limit int) ([]access.HeldGrant, string, error) {
				return b.HeldGrants(t.Context(), admin, access.Holder{}, after, limit)
			}) {
				grants = append(grants, fmt.Sprint(g.Holder, " ", g.Repo))
			}
			if !slices.Equal(users, names) || !slices.Equal(members, names) || !slices.Equal(teams, names) || !slices.Equal(grants, want) {
				t.Errorf("pages of %d gave the users %q, the members %q, the teams %q and the grants %q", limit, users, members, teams, grants)
			}
		}
	})
}

func TestAPageOfPeopleCostsAPage(t *testing.T) {
	counted := faulty.New(storetest.NewMemory(), func() {})
	a := node{Credentials: access.NewCredentials(counted, slog.New(slog.DiscardHandler)), t: t}
	defer a.Close()
	var names []string
	for i := range *peopleCount {
		names = append(names, fmt.Sprintf("user-%06d", i))
	}
	for _, name := range names { // AddUser would take most of the test's time.
		stored := map[string]any{"revision": 1, "value": access.User{Name: name}}
		must(t, record.Replace(t.Context(), counted, userKey(name), stored))
	}
	a.addToTeam("everyone", names...)
	// What the lists must skip comes first: users without grants or the team, and teams that were removed.
	const pageSize = 10
	last := names[len(names)-pageSize:]
	for _, name := range names[:2*pageSize] {
		a.addToTeam("a-" + name)
		must(t, errorOf(a.RemoveTeam(t.Context(), admin, "a-"+name)))
	}
	for _, name := range last {
		a.addToTeam(name, last...)
		a.grant("user:"+name, "read *")
	}

	var calls atomic.Int64
	counted.SetPolicy(func(context.Context, faulty.Call) faulty.Fault {
		calls.Add(1)
		return faulty.Fault{}
	})
	check := func(what string, items int, err error) {
		t.Helper()
		made := calls.Swap(0)
		t.Logf("%d %s among %d users: %d store calls", items, what, len(names), made)
		if err != nil || items != pageSize || made > pageSize+6 {
			t.Errorf("%d %s took %d calls, and ended with %v", items, what, made, err)
		}
	}
	users, _, err := a.Users(t.Context(), admin, names[len(names)/2], pageSize)
	check("users", len(users), err)
	users, _, err = a.Members(t.Context(), admin, "everyone", "", pageSize)
	check("members of a large team", len(users), err)
	users, _, err = a.Members(t.Context(), admin, last[0], "", pageSize)
	check("members of a small team", len(users), err)
	teams, _, err := a.Teams(t.Context(), admin, "", pageSize)
	check("teams", len(teams), err)
	grants, _, err := a.HeldGrants(t.Context(), admin, access.Holder{}, "", pageSize)
	check("grants", len(grants), err)
}

func TestUsersWithManyGrantsStillJoinATeamTogether(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		var grants []string
		for i := range 500 {
			grants = append(grants, fmt.Sprintf("read acme/%s%d", strings.Repeat("x", 80), i))
		}
		names := []string{"ana", "bo", "cy"}
		a.addUsers(names...)
		for _, name := range names {
			a.grant("user:"+name, grants...)
		}
		a.addToTeam("core", names...)
		if got := a.members("core"); !slices.Equal(got, names) {
			t.Errorf("the members are %v", got)
		}
	})
}
