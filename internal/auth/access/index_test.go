package access_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
)

var credentialCount = flag.Int("credentials", 300, "how many tokens, and how many keys, the test of the cost of lists stores")

// buildIndex upgrades the store, and has a new node bring the index up to date.
func (n node) buildIndex() {
	must(n.t, census.RaiseFormat(n.t.Context(), n.shared, manifest.Version2))
	builder := n.coldNode()
	builder.Start()
	time.Sleep(time.Minute)
	builder.Close()
}

func (n node) indexKeys() (all []string) {
	for entry, err := range n.shared.List(n.t.Context(), keys.CredentialIndexPrefix) {
		must(n.t, err)
		all = append(all, entry.Key)
	}
	return all
}

// listIDs returns one page of tokens or keys.
func (n node) listIDs(kind string, by access.Caller, query access.ListQuery) (ids []access.ID, next access.ID) {
	n.t.Helper()
	if kind == "token" {
		tokens, next, err := n.Tokens(n.t.Context(), by, query)
		must(n.t, err)
		for _, token := range tokens {
			ids = append(ids, token.ID)
		}
		return ids, next
	}
	sshKeys, next, err := n.Credentials.Keys(n.t.Context(), by, query)
	must(n.t, err)
	for _, key := range sshKeys {
		ids = append(ids, key.ID)
	}
	return ids, next
}

// expectList pages through a list, two at a time.
func (n node) expectList(kind string, by access.Caller, user string, want ...access.ID) {
	n.t.Helper()
	var got []access.ID
	query := access.ListQuery{User: user, Limit: 2}
	for more := true; more; more = query.After != "" {
		page, next := n.listIDs(kind, by, query)
		got = append(got, page...)
		query.After = next
	}
	slices.Sort(want)
	if !slices.Equal(got, want) {
		n.t.Errorf("the list of %ss for the user %q has %q, want %q", kind, user, got, want)
	}
}

func (n node) mintFor(user string) access.ID {
	r := request(n.t, 0, "read *")
	r.User = user
	_, made, err := n.Mint(n.t.Context(), admin, r)
	must(n.t, err)
	return made.ID
}

func TestListsAreTheSameWithTheIndexAndWithout(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		parent := a.newToken(admin, 0)
		child := a.newToken(a.caller(parent), 0)
		childKey := a.newKey(a.caller(child), 0)
		otherKey := a.newKey(admin, 0)
		bob := a.mintFor("bob")
		revoked := a.newToken(a.caller(parent), 0)
		for _, create := range kinds {
			create(a, a.caller(revoked), 0)
			create(a, admin, time.Second)
			must(t, a.revokeCredential(create(a, admin, 0)))
		}
		a.revoke(revoked.id)
		time.Sleep(5 * time.Second)
		expectLists := func() {
			t.Helper()
			b.expectList("token", admin, "", parent.id, child.id, bob)
			b.expectList("token", admin, "bob", bob)
			b.expectList("token", b.caller(parent), "", parent.id, child.id)
			b.expectList("token", b.caller(parent), "bob")
			b.expectList("token", b.caller(child), "ann", child.id)
			b.expectList("key", admin, "ann", childKey.id, otherKey.id)
			b.expectList("key", admin, "bob")
			b.expectList("key", b.caller(parent), "", childKey.id)
		}
		expectLists()

		// The first release writes no index.
		withEnded := a.indexKeys()
		for _, key := range withEnded {
			must(t, a.shared.Delete(t.Context(), key))
		}
		expectLists()
		time.Sleep(2 * time.Hour)
		a.buildIndex()
		expectLists()
		const wantKeys = 1 + 2 + 3 + 4 + 2 + 2 // The mark, and the keys of parent, child, childKey, otherKey and bob.
		if got := a.indexKeys(); len(got) != wantKeys {
			t.Errorf("the rebuilt index has %q, want %d keys", got, wantKeys)
		}

		// Entries that were left behind show nothing, and are deleted.
		for _, key := range withEnded {
			must(t, a.shared.Create(t.Context(), key, store.Bytes(nil)))
		}
		expectLists()
		a.buildIndex()
		if got := a.indexKeys(); len(got) != wantKeys {
			t.Errorf("the mended index has %q, want %d keys", got, wantKeys)
		}
	})
}

func TestARevocationTakesAWholeFamilyOutOfTheIndex(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		a.buildIndex()
		a.Start()
		parent := a.newToken(admin, 0)
		a.newKey(a.caller(a.newToken(a.caller(parent), 0)), 0)
		a.revoke(parent.id)
		time.Sleep(time.Second)
		if got := a.indexKeys(); !slices.Equal(got, []string{keys.CredentialIndexComplete}) {
			t.Errorf("the index has %q", got)
		}
	})
}

func TestALostKeyOfTheIndexIsReportedAndRepaired(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		a.newKey(a.caller(a.newToken(admin, 0)), 0)
		a.buildIndex()
		for _, key := range slices.DeleteFunc(a.indexKeys(), func(key string) bool { return key == keys.CredentialIndexComplete }) {
			must(t, a.shared.Delete(t.Context(), key))
			findings, err := a.Inspect(t.Context())
			must(t, err)
			if len(findings) != 1 || findings[0].Key != key {
				t.Fatalf("without %s, the findings are %+v", key, findings)
			}
			must(t, findings[0].Fix.Apply(t.Context()))
		}
	})
}

func TestAPageOfCredentialsCostsAPage(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		a.buildIndex()
		issuer := a.newToken(admin, 0)
		for i := range *credentialCount {
			a.mintFor(fmt.Sprint("user-", i%100))
			a.newKey(admin, 0)
		}
		var key credential
		for range 10 {
			key = a.newKey(a.caller(a.newToken(a.caller(issuer), 0)), 0)
		}
		limited := a.caller(issuer)
		const limit, constant = 10, 6
		expectCost := func(what string, most int64, do func(cold node)) {
			cold := a.coldNode()
			var calls atomic.Int64
			cold.faults.SetPolicy(func(context.Context, faulty.Call) faulty.Fault {
				calls.Add(1)
				return faulty.Fault{}
			})
			do(cold)
			synctest.Wait()
			t.Logf("%s: %d calls", what, calls.Load())
			if calls.Load() > most {
				t.Errorf("%s took %d calls, want at most %d", what, calls.Load(), most)
			}
			cold.Close()
		}
		for kind := range kinds {
			for who, by := range map[string]access.Caller{"the admin": admin, "an issuer": limited} {
				expectCost("a page of "+kind+"s for "+who, 3*limit+constant, func(cold node) {
					if ids, _ := cold.listIDs(kind, by, access.ListQuery{Limit: limit}); len(ids) != limit {
						t.Errorf("%s is shown %d %ss", who, len(ids), kind)
					}
				})
			}
			expectCost("the "+kind+"s of a user who has none", constant, func(cold node) { cold.expectList(kind, admin, "nobody") })
		}
		expectCost("the removal of a key", 20, func(cold node) { must(t, cold.revokeCredential(key)) })
	})
}
