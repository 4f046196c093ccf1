package access_test

import (
	"context"
	"fmt"
	"regexp"
	"sync"
	"testing"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
)

func personAt(subject string) access.Person {
	return access.Person{Issuer: "https://id.example", Subject: subject}
}

func (n node) signInAs(subject, wishedName string, groups ...string) access.User {
	n.t.Helper()
	u, err := n.SignIn(n.t.Context(), personAt(subject), wishedName, groups)
	must(n.t, err)
	return u
}

func TestSigningInTakesOverNoName(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		a.addUsers("ana")
		a.keyFor(admin, "deploy", "read *")
		a.revoke(a.mintFor("leaver"))
		rule := manifest.Rule{Allow: []string{"release", "dev-*"}, Checks: []manifest.RequiredCheck{{Name: "test", User: "ci"}}}
		must(t, b.MarkNamesInRules(t.Context(), []manifest.Rule{rule}))
		for wished, want := range map[string]string{
			"Ana": "ana-[0-9a-f]{6}", "ADMIN": "admin-[0-9a-f]{6}", "deploy": "deploy-[0-9a-f]{6}",
			"leaver": "leaver-[0-9a-f]{6}", "release": "release-[0-9a-f]{6}", "ci": "ci-[0-9a-f]{6}", "dev-1": "dev-1",
			"team:core": "team-core", "Bo@example.com": "bo@example.com", "..": "user",
		} {
			u := a.signInAs(wished, wished)
			if !regexp.MustCompile("^"+want+"$").MatchString(u.Name) || len(a.session(u.Name).Grants()) > 0 {
				t.Errorf("%s became %+v", wished, u)
			}
			if again := b.signInAs(wished, "renamed"); again.Name != u.Name {
				t.Errorf("%s came back as %s", u.Name, again.Name)
			}
		}
		other, err := a.SignIn(t.Context(), access.Person{Issuer: "https://other.example", Subject: ".."}, "user", nil)
		if err != nil || other.Name == "user" {
			t.Errorf("the same subject of another issuer got %+v and %v", other, err)
		}
	})
}

func TestFirstSignInsAtOnceMakeOneUserForEachPerson(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		var names [4]string
		var all sync.WaitGroup
		for i, n := range []node{a, b, b, a} {
			all.Go(func() { names[i] = n.signInAs(fmt.Sprint(i%2), "ana", "dev").Name })
		}
		all.Wait()
		if names[0] != names[2] || names[1] != names[3] || names[0] == names[1] || len(a.members("dev")) != 2 {
			t.Errorf("got %q, and the members %q", names, a.members("dev"))
		}
	})
}

func TestGroupsReplaceOnlyTheMembershipsThatCameFromTheProvider(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		a.signInAs("1", "ana", "dev", "/eng/ops", "both", "cn=x,dc=y", "dev")
		token := a.tokenFor(admin, "ana")
		a.allows("[] [/eng/ops both dev]", token)
		a.addToTeam("both", "ana")
		a.addToTeam("by-hand", "ana")
		must(t, errorOf(a.RemoveTeam(t.Context(), admin, "dev")))

		a.signInAs("1", "ana", "dev", "new")
		a.allows("[] [both by-hand new]", token)

		a.faults.SetPolicy(func(_ context.Context, call faulty.Call) faulty.Fault {
			if call.Op == faulty.Swap || call.Op == faulty.Create {
				t.Errorf("a sign-in that changes nothing wrote %s", call.Key)
			}
			return faulty.Fault{}
		})
		a.signInAs("1", "ana", "new", "dev")
	})
}

func TestTheAdminMovesAPersonToAnExistingUser(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		a.addUsers("ana")
		first := a.signInAs("1", "ana", "dev")
		must(t, errorOf(a.AddUser(t.Context(), admin, "ana", personAt("1"))))
		linked := b.signInAs("1", "whatever", "dev")
		left, teams, err := b.User(t.Context(), admin, first.Name)
		if err != nil || linked.Name != "ana" || len(teams) > 0 || left.SessionEpoch == first.SessionEpoch {
			t.Fatalf("the person is %+v, and left %+v in %v: %v", linked, left, teams, err)
		}

		relinked, err := a.AddUser(t.Context(), admin, "ana", personAt("2"))
		must(t, err)
		if b.signInAs("1", "ana").Name == "ana" || b.signInAs("2", "x").Name != "ana" || relinked.SessionEpoch == linked.SessionEpoch {
			t.Error("the earlier person still has the user")
		}
	})
}
