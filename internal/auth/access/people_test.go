package access_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
)

// settleTime is how soon a change must have reached every node.
const settleTime = 5 * time.Second

func errorOf[T any](_ T, err error) error { return err }

func wantCode(t *testing.T, err error, code fault.Code, text string) {
	t.Helper()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error of code %d with %q", err, code, text)
	}
}

func (n node) holder(text string) access.Holder {
	n.t.Helper()
	holder, err := access.ParseHolder(text)
	must(n.t, err)
	return holder
}

func (n node) addUsers(names ...string) {
	n.t.Helper()
	for _, name := range names {
		must(n.t, errorOf(n.AddUser(n.t.Context(), admin, name, access.Person{})))
	}
}

func (n node) addToTeam(team string, users ...string) {
	n.t.Helper()
	must(n.t, errorOf(n.AddToTeam(n.t.Context(), admin, team, users)))
}

func (n node) grant(holder string, grants ...string) {
	n.t.Helper()
	must(n.t, errorOf(n.AddGrants(n.t.Context(), admin, n.holder(holder), request(n.t, 0, grants...).Grants)))
}

func (n node) removeGrants(holder, pattern string) error {
	filter, err := access.ParseGrantFilter(pattern, "", "")
	must(n.t, err)
	return errorOf(n.RemoveGrants(n.t.Context(), admin, n.holder(holder), filter))
}

func (n node) disable(user string) error { return errorOf(n.DisableUser(n.t.Context(), admin, user)) }

// requestFor asks for a credential of a user, which follows that user if there are no grants.
func (n node) requestFor(user string, grants ...string) access.Request {
	r := request(n.t, 0, grants...)
	r.User = user
	registry := publish.NewRegistry(n.shared, nil)
	registry.RaiseVersion(manifest.Version2)
	r.Repos = repo.NewDirectory(registry, nil)
	return r
}

func (n node) tryMint(maker access.Caller, r access.Request) (credential, error) {
	token, made, err := n.Mint(n.t.Context(), maker, r)
	if err != nil {
		return credential{}, err
	}
	return credential{id: made.ID, token: token}, nil
}

func (n node) tokenOf(maker access.Caller, r access.Request) credential {
	n.t.Helper()
	c, err := n.tryMint(maker, r)
	must(n.t, err)
	return c
}

func (n node) tokenFor(maker access.Caller, user string, grants ...string) credential {
	n.t.Helper()
	return n.tokenOf(maker, n.requestFor(user, grants...))
}

func (n node) keyFor(maker access.Caller, user string, grants ...string) credential {
	n.t.Helper()
	public := rand.Text()
	key, err := n.AddKey(n.t.Context(), maker, []byte(public), "", n.requestFor(user, grants...))
	must(n.t, err)
	return credential{id: key.ID, public: public}
}

// issuerFor makes a token that may issue for a pattern of users.
func (n node) issuerFor(user, mayIssue string, grants ...string) credential {
	n.t.Helper()
	r := n.requestFor(user, grants...)
	r.MayIssue = []string{mayIssue}
	return n.tokenOf(admin, r)
}

func (n node) session(user string) access.Caller {
	n.t.Helper()
	caller, _, err := n.SessionCaller(n.t.Context(), user)
	must(n.t, err)
	return caller
}

// allows requires that credentials have exactly some grants and teams, written as in "[read acme/*] [core]".
func (n node) allows(want string, credentials ...credential) {
	n.t.Helper()
	for _, c := range credentials {
		caller := n.caller(c)
		if got := fmt.Sprint(caller.Grants(), caller.Teams()); got != want {
			n.t.Fatalf("%s has %s, want %s", c.id, got, want)
		}
	}
}

func TestACredentialWithoutGrantsHasWhatItsUserHasAtTheTime(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		a.addUsers("ana")
		token, key := b.tokenFor(admin, "ana"), b.keyFor(admin, "ana")
		fixed := a.tokenFor(admin, "ana", "write old/app")
		b.allows("[] []", token, key)

		a.addToTeam("core", "ana")
		a.grant("team:core", "write acme/*")
		a.grant("user:ana", "write acme/app ana/*")
		a.allows("[write acme/app refs/heads/ana/* write acme/*] [core]", token)
		time.Sleep(settleTime)
		b.allows("[write acme/app refs/heads/ana/* write acme/*] [core]", token, key)
		narrow := b.tokenFor(b.caller(key), "ana", "write acme/app")
		narrower := b.tokenFor(b.caller(narrow), "ana", "write acme/app main")
		b.allows("[write acme/app] [core]", narrow)

		must(t, errorOf(a.RemoveMember(t.Context(), admin, "core", "ana")))
		time.Sleep(settleTime)
		b.allows("[write acme/app refs/heads/ana/*] []", token, key, narrow)
		b.allows("[read acme/app] []", narrower)

		must(t, a.removeGrants("user:ana", "ACME/app"))
		time.Sleep(settleTime)
		for _, n := range []node{b, b.coldNode()} {
			n.allows("[] []", token, key, narrow, narrower)
			n.allows("[write old/app] []", fixed)
		}
	})
}

func TestANewTeamDoesNotGetTheMembersOrGrantsOfARemovedOne(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		a.addUsers("ana", "bo")
		a.addToTeam("core", "ana")
		a.grant("team:core", "admin *")
		ana, bo := a.tokenFor(admin, "ana"), a.tokenFor(admin, "bo")
		b.allows("[admin */*] [core]", ana)

		must(t, errorOf(a.RemoveTeam(t.Context(), admin, "core")))
		wantCode(t, errorOf(a.RemoveTeam(t.Context(), admin, "core")), fault.NotFound, "no team")
		a.addToTeam("core", "bo")
		time.Sleep(settleTime)
		b.allows("[] []", ana)
		b.allows("[] [core]", bo)
		if u, _, err := b.User(t.Context(), admin, "ana"); err != nil || len(u.Memberships) > 0 {
			t.Errorf("got %+v and %v", u, err)
		}
	})
}

func TestDisablingStopsEverythingUnderANameAndAllThatItMade(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		token, key := a.issuerFor("platform", "agent-*", "read *"), a.keyFor(admin, "platform", "read *")
		agent := a.tokenFor(a.caller(token), "agent-1", "read *")
		all := []credential{token, key, agent, a.keyFor(a.caller(agent), "agent-1", "read *")}
		other := a.tokenFor(admin, "agent-1", "read *")
		b.accepts(true, all...)

		must(t, a.disable("platform")) // The name has no record yet.
		a.accepts(false, all...)
		time.Sleep(settleTime)
		for _, n := range []node{b, b.coldNode()} {
			n.accepts(false, all...)
			n.accepts(true, other)
		}
		_, _, sessionErr := b.SessionCaller(t.Context(), "platform")
		_, trustErr := b.TrustedCaller(t.Context(), "trust:x", "platform", nil, time.Time{})
		if !errors.Is(sessionErr, access.ErrDisabled) || !errors.Is(trustErr, access.ErrDisabled) {
			t.Errorf("a session got %v, and a JWT %v", sessionErr, trustErr)
		}
		wantCode(t, errorOf(b.tryMint(admin, b.requestFor("platform", "read *"))), fault.Conflict, "is disabled")
		wantCode(t, errorOf(b.AddKey(t.Context(), admin, []byte(key.public), "", b.requestFor("eve", "read *"))), fault.Exists, "added before")

		must(t, errorOf(a.EnableUser(t.Context(), admin, "platform")))
		time.Sleep(settleTime)
		b.accepts(true, all...)
	})
}

func TestNobodyGainsAUsersPowersByAName(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		a.addUsers("ana", "platform")
		a.addToTeam("core", "ana")
		a.grant("team:core", "admin *")
		a.grant("user:platform", "read acme/*")
		platform := a.caller(a.issuerFor("platform", "*"))
		namesake := a.tokenFor(platform, "ana", "read acme/app")
		a.allows("[read acme/app] []", namesake)
		jwt, err := a.TrustedCaller(t.Context(), "trust:x", "ana", request(t, 0, "read *").Grants, time.Now().Add(time.Hour))
		must(t, err)

		for _, maker := range []access.Caller{platform, a.caller(namesake), a.caller(a.issuerFor("ci", "ana", "read *")), a.caller(a.tokenFor(admin, "ana", "admin *")), jwt} {
			wantCode(t, errorOf(a.tryMint(maker, a.requestFor("ana"))), fault.Forbidden, "")
		}
		wantCode(t, errorOf(a.tryMint(jwt, a.requestFor("ana", "read *"))), fault.Forbidden, "a JWT cannot")
		wantCode(t, errorOf(a.tryMint(platform, a.requestFor("Team:core", "read acme/app"))), fault.BadRequest, "cannot begin with")

		must(t, a.removeGrants("user:platform", "acme/*"))
		a.allows("[] []", namesake)
	})
}

func TestWhoeverActsAsAUserManagesThatUsersCredentials(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		a.addUsers("ana", "bo")
		a.grant("user:ana", "write acme/*")
		narrow, made, err := a.Mint(t.Context(), a.session("ana"), a.requestFor("", "read acme/app"))
		if err != nil || len(made.Makers) > 0 || !made.Expires.IsZero() || made.Follows != "ana" {
			t.Fatalf("a session made %+v and %v", made, err)
		}
		namesake := a.tokenFor(a.caller(a.issuerFor("platform", "*", "read *")), "ana", "read *")
		for _, by := range []access.Caller{a.session("ana"), a.caller(a.tokenFor(admin, "ana"))} {
			own := a.tokenFor(admin, "ana", "admin *")
			for id, want := range map[access.ID]error{own.id: nil, namesake.id: access.ErrNoSuchCredential, a.tokenFor(admin, "bo").id: access.ErrNoSuchCredential} {
				if _, err := a.RevokeToken(t.Context(), by, id); !errors.Is(err, want) {
					t.Errorf("%s: got %v, want %v", by.Credential, err, want)
				}
			}
		}
		wantCode(t, errorOf(a.RevokeToken(t.Context(), a.expect(narrow, nil), a.tokenFor(admin, "ana").id)), fault.NotFound, "")
	})
}

func TestAKnownUserNeedsNoReadWhileOthersChange(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		a.addUsers("ana")
		a.addToTeam("core", "ana")
		a.addToTeam("ops", "ana")
		tokens := []credential{a.tokenFor(admin, "ana"), a.tokenFor(admin, "nobody", "read *")}
		b.accepts(true, tokens...)
		for i := range 3 { // These change more records than the recent list holds.
			a.addTeams(fmt.Sprint("team-", i, "-"), 90)
			time.Sleep(2 * time.Second)
		}
		time.Sleep(settleTime)
		before := b.reads.Load()
		b.accepts(true, tokens...)
		b.session("ana")
		if reads := b.reads.Load() - before; reads > 0 {
			t.Errorf("known credentials made %d reads", reads)
		}
		time.Sleep(time.Minute)
		atMost(t, "the reads of an idle minute", b.reads.Load()-before, 41)
	})
}

func TestMistakesAreRefusedWithTheirCause(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		a.addUsers(" ana\n")
		for name, text := range map[string]string{"Admin": "server's admin", "team:core": "cannot begin", "user:bo": "without", "a*": "printable", "..": "cannot be named", "": "1 to 100"} {
			wantCode(t, errorOf(a.AddUser(t.Context(), admin, name, access.Person{})), fault.BadRequest, text)
		}
		for _, name := range []string{"/", "./ana", "a/../b"} {
			wantCode(t, errorOf(a.AddUser(t.Context(), admin, name, access.Person{})), fault.BadRequest, "cannot be named")
			wantCode(t, errorOf(a.AddToTeam(t.Context(), admin, name, nil)), fault.BadRequest, "cannot be named")
		}
		wantCode(t, errorOf(a.AddUser(t.Context(), admin, "ana", access.Person{})), fault.Exists, "exists already")
		wantCode(t, errorOf(a.AddUser(t.Context(), admin, "bo", access.Person{Issuer: "https://id"})), fault.BadRequest, "both an issuer and a subject")
		wantCode(t, errorOf(a.AddUser(t.Context(), a.session("ana"), "bo", access.Person{})), fault.Forbidden, "admin token")
		wantCode(t, a.disable("admin"), fault.BadRequest, "server's admin")
		wantCode(t, a.disable("anna"), fault.NotFound, "no token or key")
		wantCode(t, errorOf(a.tryMint(admin, a.requestFor("anna"))), fault.NotFound, "user add")
		wantCode(t, errorOf(a.tryMint(admin, a.requestFor("admin"))), fault.BadRequest, "--user")
		wantCode(t, errorOf(a.AddToTeam(t.Context(), admin, "core", []string{"ana", "anna"})), fault.NotFound, `no user "anna"`)
		wantCode(t, errorOf(a.AddGrants(t.Context(), admin, a.holder("team:core"), request(t, 0, "read *").Grants)), fault.NotFound, "team add")
		wantCode(t, a.removeGrants("user:ana", "*"), fault.NotFound, "no such grant")
		wantCode(t, errorOf(access.ParseHolder("ana")), fault.BadRequest, "user:NAME")
	})
}

func TestFormat1RefusesUsersAndRotation(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		must(t, census.RaiseFormat(t.Context(), a.shared, manifest.Version1))
		token := a.tokenFor(admin, "ana", "read *")
		wantCode(t, a.disable("ana"), fault.Conflict, "store upgrade")
		wantCode(t, errorOf(a.rotate(admin, token, 0)), fault.Conflict, "store upgrade")
		a.recentList() // It fails if the list has a field that the first release lacks.
	})
}

func TestEveryChangeIsAuditedOnce(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		must(t, census.RaiseFormat(t.Context(), a.shared, manifest.Version2))
		a.Audit = auditlog.New(a.shared, slog.New(slog.DiscardHandler))
		a.Audit.Start()
		defer a.Audit.Close()
		a.addUsers("ana")
		for range 2 {
			a.addToTeam("core", "ana")
			a.grant("user:ana", "read *")
		}
		token, key := a.tokenFor(admin, "ana"), a.keyFor(admin, "ana")
		lfs := a.requestFor("ana", "read *")
		lfs.Transient = true
		a.tokenOf(a.caller(key), lfs)
		must(t, errors.Join(errorOf(a.rotate(admin, token, 0)), a.revokeCredential(token), a.revokeCredential(key), a.removeGrants("user:ana", "*"),
			errorOf(a.RemoveMember(t.Context(), admin, "core", "ana")), a.disable("ana"), a.disable("ana"), errorOf(a.EnableUser(t.Context(), admin, "ana"))))

		page, err := a.Audit.Read(t.Context(), auditlog.Query{User: "ana", Limit: 100})
		must(t, err)
		var got []string
		for _, entry := range page.Entries {
			got = append(got, entry.Event.Action)
		}
		want := strings.Fields("user-add team-add grant-add token-create key-add token-rotate token-revoke key-remove grant-remove team-remove user-disable user-enable")
		slices.Sort(got)
		if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
