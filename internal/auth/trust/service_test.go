package trust_test

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/issuer/issuertest"
	"github.com/refkeeper/refkeeper/internal/auth/trust"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage/damagetest"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

var admin = access.Caller{Admin: true}

// cluster is a store, and an issuer whose JWTs for "repo:team/app:…" the tests trust.
type cluster struct {
	t     testing.TB
	store store.Store
	*issuertest.Provider
}

type node struct {
	*cluster
	trusts      *trust.Service
	credentials *access.Credentials
	link        *faulty.Store
}

func newCluster(t testing.TB) *cluster {
	return &cluster{t, storetest.NewMemory(), issuertest.InProcess(t)}
}

func onTwoNodes(t *testing.T, test func(t *testing.T, a, b node)) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		test(t, c.start(), c.start())
	})
}

func (c *cluster) start() node {
	log := slog.New(slog.DiscardHandler)
	n := node{cluster: c, link: faulty.New(c.store, func() {})}
	n.credentials = access.NewCredentials(n.link, log)
	n.trusts = trust.NewService(n.credentials, c.Provider, log)
	c.t.Cleanup(func() {
		n.trusts.Close()
		n.credentials.Close()
	})
	return n
}

func (c *cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// request has one claim, and grants such as "write team/* agent/*".
func (c *cluster) request(user, subject string, grants ...string) trust.Request {
	r := trust.Request{Issuer: c.Issuer(), Audience: issuertest.Audience, Claims: map[string]string{"sub": subject}, User: user}
	for _, text := range grants {
		fields := append(strings.Fields(text), "")
		grant, err := access.ParseGrant(fields[1], fields[0], fields[2])
		c.check(err)
		r.Grants = append(r.Grants, grant)
	}
	return r
}

func (n node) add(r trust.Request) *trust.Trust {
	n.t.Helper()
	added, err := n.trusts.Add(n.t.Context(), admin, r)
	n.check(err)
	return added
}

func (n node) accepts(token, want string) access.Caller {
	n.t.Helper()
	caller, err := n.trusts.Authenticate(n.t.Context(), token)
	n.check(err)
	if got := fmt.Sprint(caller.User, " ", caller.Grants()); got != want {
		n.t.Errorf("got %s, want %s", got, want)
	}
	return caller
}

func (n node) refuses(token, reason string) {
	n.t.Helper()
	caller, err := n.trusts.Authenticate(n.t.Context(), token)
	if !errors.Is(err, access.ErrUnauthenticated) || !strings.Contains(err.Error(), reason) || !caller.Anonymous() {
		n.t.Fatalf("got %+v and %v, want %q", caller, err, reason)
	}
	if strings.Contains(err.Error(), "secret") {
		n.t.Errorf("the refusal tells of a trust: %v", err)
	}
}

func (n node) fails(token string, code fault.Code) {
	n.t.Helper()
	if _, err := n.trusts.Authenticate(n.t.Context(), token); !fault.Is(err, code) {
		n.t.Errorf("got %v, want code %d", err, code)
	}
}

func TestOnlyAMatchingJWTIsAccepted(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		r := a.request("secret-user", "repo:team/app:*", "write secret/app")
		r.Claims["secret_claim"] = "secret-*"
		added := a.add(r)
		valid := issuertest.With(a.Claims("repo:team/app:ref:refs/heads/main"), "secret_claim", []string{"other", "secret-1"})
		caller := b.accepts(a.Sign(valid), "secret-user [write secret/app]")
		if caller.Credential != "trust:"+added.ID || caller.Expires().Unix() != valid["exp"] || caller.Admin {
			t.Errorf("got %+v, which expires at %v", caller, caller.Expires())
		}
		if _, _, err := b.credentials.Mint(t.Context(), caller, access.Request{Grants: r.Grants}); !errors.Is(err, access.ErrForbidden) {
			t.Errorf("making a token with a JWT: %v", err)
		}
		b.accepts(a.Sign(issuertest.With(valid, "aud", []string{"other", issuertest.Audience})), "secret-user [write secret/app]")

		for _, forgery := range a.Forgeries() {
			b.refuses(forgery.Make(valid), forgery.Reason)
		}
		b.refuses(a.Sign(issuertest.With(valid, "sub", "repo:team/application:x")), `claims match no trust (its sub is "repo:team/application:x")`)
		b.refuses(a.Sign(issuertest.With(valid, "secret_claim", nil)), "claims match no trust")
		b.refuses(a.Sign(issuertest.With(valid, "iss", "http://127.0.0.1:2")), "no trust is for its issuer") // The provider sees any request.

		token := a.Sign(issuertest.With(valid, "exp", time.Now().Add(time.Minute).Unix()))
		b.accepts(token, "secret-user [write secret/app]")
		time.Sleep(time.Minute)
		b.refuses(token, "expired")
	})
}

// platform signs its own JWTs, and returns its public key.
func platform(c *cluster, keyID string) (jwks string, sign func(issuertest.Claims) string) {
	public, private, err := ed25519.GenerateKey(nil)
	c.check(err)
	data, err := json.Marshal(jose.JSONWebKey{Key: public, KeyID: keyID})
	c.check(err)
	return string(data), func(claims issuertest.Claims) string {
		token := jwt.NewWithClaims(jwt.SigningMethodEdDSA, claims)
		token.Header["kid"] = keyID
		text, err := token.SignedString(private)
		c.check(err)
		return text
	}
}

func TestUploadedKeysVouchOnlyForTheirOwnTrust(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		first, second := a.request("first", "first-*", "read first/*"), a.request("second", "second-*", "read second/*")
		var signFirst, signSecond func(issuertest.Claims) string
		first.JWKS, signFirst = platform(a.cluster, "1")
		second.JWKS, signSecond = platform(a.cluster, "1")
		first.Issuer = ""
		a.add(first)
		a.add(second)
		b.accepts(signFirst(issuertest.With(a.Claims("first-1"), "iss", nil)), "first [read first/*]")
		b.accepts(signSecond(a.Claims("second-1")), "second [read second/*]")
		b.refuses(signFirst(a.Claims("second-1")), "claims match no trust")
		b.refuses(signSecond(issuertest.With(a.Claims("second-1"), "iss", "other")), "no trust is for its issuer")

		// Without a trusted signature, right and wrong claims get the same answer.
		_, signStranger := platform(a.cluster, "1")
		for _, claims := range []issuertest.Claims{a.Claims("first-1"), a.Claims("other"), issuertest.With(a.Claims("first-1"), "aud", "other")} {
			b.refuses(signStranger(claims), "has the key that made its signature")
		}
		if n := a.TakeRequests(); n != 0 {
			t.Errorf("the issuer got %d requests", n)
		}
	})
}

func TestTrustsAddUpAndAJWTCanOnlyNarrowThem(t *testing.T) {
	onTwoNodes(t, func(_ *testing.T, a, b node) {
		a.add(a.request("ci", "job-*", "read team/*"))
		a.add(a.request("other", "job-*", "admin *"))
		a.add(a.request("ci", "job-main", "write team/app agent/*"))
		b.accepts(a.Sign(a.Claims("job-1")), "ci [read team/*]")
		main := a.Claims("job-main")
		b.accepts(a.Sign(main), "ci [read team/* write team/app refs/heads/agent/*]")

		asking := func(grants string) string {
			return a.Sign(issuertest.With(main, "refkeeper_grants", json.RawMessage(grants)))
		}
		b.accepts(asking(`[{"repo":"Team/Lib","access":"read"}]`), "ci [read team/lib]")
		b.accepts(asking(`[{"repo":"team/app","access":"write","ref":"agent/7/*"}]`), "ci [read team/app write team/app refs/heads/agent/7/*]")
		b.accepts(asking(`[{"repo":"team/app","access":"write","ref":"main"}]`), "ci [read team/app]")
		b.accepts(asking(`[{"repo":"*","access":"admin"}]`), "ci [read team/* write team/app refs/heads/agent/*]")
		b.refuses(asking(`[{"repo":"other/app","access":"read"}]`), "names no repository")
		for _, malformed := range []string{`null`, `[]`, `"team/app"`, `[{"repo":"team/app"}]`, `[{"repo":"team/app","access":"write","refs":"x"}]`} {
			b.refuses(asking(malformed), "refkeeper_grants claim is not a")
		}
	})
}

func TestAKnownJWTNeedsNeitherTheStoreNorItsIssuer(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		a.add(a.request("ci", "job-*", "read *"))
		a.SetDown(true)
		b.fails(a.Sign(a.Claims("job-1")), fault.Unavailable)
		a.SetDown(false)
		b.accepts(a.Sign(a.Claims("job-1")), "ci [read */*]")
		time.Sleep(6*time.Minute + 100*time.Millisecond)

		var calls atomic.Int64
		b.link.SetPolicy(func(context.Context, faulty.Call) faulty.Fault {
			calls.Add(1)
			return faulty.Fault{}
		})
		a.TakeRequests()
		for i := range 20 {
			b.accepts(a.Sign(a.Claims(fmt.Sprint("job-", i))), "ci [read */*]")
		}
		if requests := a.TakeRequests(); calls.Load() != 0 || requests != 0 {
			t.Errorf("got %d store calls and %d requests to the issuer", calls.Load(), requests)
		}
	})
}

func TestRemovalAndDisablingReachEveryNode(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		cutOff := a.start()
		added := a.add(a.request("ci", "job-*", "read *"))
		token := a.Sign(a.Claims("job-1"))
		b.accepts(token, "ci [read */*]")
		_, err := a.credentials.DisableUser(t.Context(), admin, "ci")
		a.check(err)
		time.Sleep(5 * time.Second)
		b.refuses(token, "disabled")
		_, err = a.credentials.EnableUser(t.Context(), admin, "ci")
		a.check(err)
		time.Sleep(5 * time.Second)
		for _, n := range []node{a, b, cutOff} {
			n.accepts(token, "ci [read */*]")
		}

		cutOff.link.SetPolicy(func(context.Context, faulty.Call) faulty.Fault { return faulty.Fault{Outcome: faulty.Refused} })
		_, err = a.trusts.Remove(t.Context(), admin, added.ID)
		a.check(err)
		a.refuses(token, "no trust")
		time.Sleep(5 * time.Second)
		b.refuses(token, "no trust")
		cutOff.fails(token, fault.Unavailable)
		cutOff.link.StopFaults()
		if _, err := b.trusts.Remove(t.Context(), admin, added.ID); !errors.Is(err, trust.ErrNotFound) {
			t.Errorf("removing it again: %v", err)
		}

		time.Sleep(time.Minute)
		a.TakeRequests()
		time.Sleep(6 * time.Minute)
		if n := a.TakeRequests(); n != 0 {
			t.Errorf("an issuer that is no longer trusted got %d requests", n)
		}
	})
}

func TestTrustsAreListedInPagesAndAudited(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		a.credentials.Audit = auditlog.New(a.store, slog.New(slog.DiscardHandler))
		var want, got []string
		for i := range 5 {
			want = append(want, a.add(a.request("ci", fmt.Sprint("job-", i), "read team/*")).ID)
		}
		if _, err := a.trusts.Add(t.Context(), admin, a.request("ci", "job-0", "read team/*")); !fault.Is(err, fault.Exists) {
			t.Errorf("adding a trust twice: %v", err)
		}
		_, err := a.trusts.Remove(t.Context(), admin, want[4])
		a.check(err)
		for after, more := "", true; more; more = after != "" {
			var page []*trust.Trust
			page, after, err = b.trusts.List(t.Context(), admin, after, 3)
			a.check(err)
			for _, listed := range page {
				got = append(got, listed.ID)
			}
		}
		if !slices.Equal(got, slices.Sorted(slices.Values(want[:4]))) {
			t.Errorf("listed %q of %q", got, want)
		}

		page, err := a.credentials.Audit.Read(t.Context(), auditlog.Query{User: "ci", Limit: 100})
		a.check(err)
		actions := map[string]int{}
		for _, entry := range page.Entries {
			actions[entry.Event.Action]++
		}
		if fmt.Sprint(actions) != "map[trust-add:5 trust-remove:1 user-add:1]" {
			t.Errorf("the audit log has %v", actions)
		}
	})
}

func TestADamagedRecordLetsNobodyIn(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		a.add(a.request("ci", "job-*", "read *"))
		token := a.Sign(a.Claims("job-1"))
		stored, err := a.store.Load(t.Context(), keys.Trusts, store.Absent)
		a.check(err)
		_, err = a.store.Swap(t.Context(), keys.Trusts, stored.Version, []byte(strings.Replace(string(stored.Data), "job-*", "*ob-*", 1)))
		a.check(err)
		b.fails(token, fault.Damaged)
		damagetest.Repair(t, a.trusts.Inspect, keys.Trusts)
		time.Sleep(5 * time.Second)
		b.refuses(token, "no trust")
		b.add(a.request("ci", "job-*", "read *"))
		b.accepts(token, "ci [read */*]")
	})
}

// BenchmarkAuthenticate compares a single trust with as many as fit.
func BenchmarkAuthenticate(b *testing.B) {
	n := newCluster(b).start()
	subject := func(i int) string { return fmt.Sprintf("repo:company/service-%04d:*", i) }
	n.add(n.request("ci", subject(0), "write company/service-0000"))
	token := n.Sign(n.Claims(subject(0)))
	measure := func(b *testing.B) {
		for b.Loop() {
			_, err := n.trusts.Authenticate(b.Context(), token)
			n.check(err)
		}
	}
	b.Run("1", measure)
	count := 1
	for ; ; count++ {
		_, err := n.trusts.Add(b.Context(), admin, n.request("ci", subject(count), "write company/service-0000"))
		if fault.Is(err, fault.TooLarge) {
			break
		}
		n.check(err)
	}
	b.Run(fmt.Sprint(count), measure)
}
