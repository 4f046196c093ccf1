package access_test

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

const adminToken = "the operator's own"

// webNode is a node that people sign in to.
type webNode struct {
	node
	*access.Sessions
}

func (n node) webNode(adminToken string) webNode {
	return webNode{n, access.NewSessions(n.Credentials, access.GivenAdmin(adminToken))}
}

func onTwoWebNodes(t *testing.T, test func(t *testing.T, a, b webNode)) {
	onTwoNodes(t, func(t *testing.T, a, b node) { test(t, a.webNode(adminToken), b.webNode(adminToken)) })
}

func (s webNode) signIn(token string) string {
	s.t.Helper()
	caller := admin
	if token != adminToken {
		caller = s.expect(token, nil)
	}
	cookie, err := s.Begin(s.t.Context(), caller, token)
	must(s.t, err)
	return cookie
}

func (s webNode) tryCookie(cookie string) error {
	_, err := s.Resume(s.t.Context(), cookie)
	return err
}

func (s webNode) resumes(want error, cookies ...string) {
	s.t.Helper()
	for _, cookie := range cookies {
		if caller, err := s.Resume(s.t.Context(), cookie); !errors.Is(err, want) || caller.Anonymous() != (want != nil) {
			s.t.Fatalf("%s: got %+v and %v, want %v", cookie, caller, err, want)
		}
	}
}

// storedSessions returns the text of all their records.
func (s webNode) storedSessions() (text string) {
	for key, err := range s.shared.Keys(s.t.Context(), "access/sessions/") {
		must(s.t, err)
		text += string(s.value(key))
	}
	return text
}

func TestSigningOutEndsOneSessionAtOnceOnEveryNode(t *testing.T) {
	onTwoWebNodes(t, func(t *testing.T, a, b webNode) {
		own, _ := a.mint(admin, 0)
		for _, token := range []string{own, adminToken, a.mintAsFirstRelease()} {
			cookie, other := a.signIn(token), b.signIn(token)
			b.resumes(nil, cookie, other)
			must(t, a.End(t.Context(), cookie))
			b.resumes(access.ErrUnauthenticated, cookie)
			b.resumes(nil, other)
			must(t, b.End(t.Context(), cookie))
		}
		b.expect(own, nil)
	})
}

func TestASessionEndsWithItsTokenOrAfterADay(t *testing.T) {
	onTwoWebNodes(t, func(_ *testing.T, a, b webNode) {
		maker, makerID := a.mint(admin, 0)
		child, _ := a.mint(a.expect(maker, nil), 0)
		short, _ := a.mint(admin, time.Minute)
		endless, _ := a.mint(admin, 0)
		ofChild, ofShort, ofEndless, ofAdmin := a.signIn(child), a.signIn(short), a.signIn(endless), a.signIn(adminToken)
		b.resumes(nil, ofChild, ofShort, ofEndless, ofAdmin)
		b.webNode("another admin token").resumes(access.ErrUnauthenticated, ofAdmin)

		a.revoke(makerID)
		time.Sleep(time.Minute)
		b.resumes(access.ErrUnauthenticated, ofChild, ofShort)
		b.Close() // It would poll all day.
		a.Close()
		time.Sleep(23 * time.Hour)
		late := a.coldNode().webNode(adminToken)
		late.resumes(nil, ofEndless, ofAdmin)
		time.Sleep(time.Hour)
		late.resumes(access.ErrUnauthenticated, ofEndless, ofAdmin)

		time.Sleep(time.Hour)
		late.cleanUp()
		if text := late.storedSessions(); strings.Contains(text, "proof") {
			a.t.Errorf("the store still holds %s", text)
		}
	})
}

// A copy of the store has the signing key, so a node on it signs as well as any.
func TestWhoeverReadsTheStoreCanMakeNoSession(t *testing.T) {
	onTwoWebNodes(t, func(t *testing.T, a, _ webNode) {
		token, _ := a.mint(admin, 0)
		cookie := a.signIn(token)
		if text := a.storedSessions(); text == "" || strings.Contains(text, cookie[len(cookie)-30:]) || strings.Contains(text, token[len(token)-30:]) {
			t.Errorf("the store holds %s", text)
		}
		a.expect(cookie, access.ErrUnauthenticated)
		a.resumes(access.ErrUnauthenticated, token, strings.TrimPrefix(token, "rk_"))

		forger := newNode(t, storetest.NewMemory()).webNode(adminToken)
		forger.put("access/signing-key", a.value("access/signing-key"))
		forged, err := forger.Begin(t.Context(), a.expect(token, nil), token)
		must(t, err)
		a.signIn(adminToken)
		a.resumes(access.ErrUnauthenticated, forged, forger.signIn(adminToken))
	})
}

func TestATokenThatKeepsSigningInEndsOnlyItsOwnSessions(t *testing.T) {
	onTwoWebNodes(t, func(t *testing.T, a, _ webNode) {
		person, _ := a.mint(admin, 0)
		agent, _ := a.mint(admin, 0)
		kept, first, last := a.signIn(person), a.signIn(agent), ""
		for range 100 {
			child, _ := a.mint(a.expect(agent, nil), 0)
			last = a.signIn(child)
		}
		a.resumes(nil, kept, last)
		a.resumes(access.ErrUnauthenticated, first)
		if stored := strings.Count(a.storedSessions(), "proof"); stored != 64 {
			t.Errorf("%d sessions are stored", stored)
		}
	})
}

func TestMadeUpAndEndedCookiesCostFewReadsAndDelayNoNewOne(t *testing.T) {
	onTwoWebNodes(t, func(t *testing.T, a, b webNode) {
		ended := a.signIn(adminToken)
		must(t, a.End(t.Context(), ended))
		// With the signing key still to read, the first attempt would end just as the second begins.
		b.resumes(access.ErrUnauthenticated, "admin_"+rand.Text())
		for name, cookie := range map[string]func() string{
			"of a token":   func() string { return strings.TrimPrefix(forgedToken(), "rk_") },
			"of the admin": func() string { return "admin_" + rand.Text() },
			"ended":        func() string { return ended },
		} {
			reads := b.flood(func() error { return b.tryCookie(cookie()) }, func() {
				made := a.signIn(adminToken)
				atMost(t, "a new session", simulated(func() { b.resumes(nil, made) }), time.Millisecond)
			})
			atMost(t, name, reads, 6)
		}
	})
}

func TestALostOrDamagedRecordOnlySignsPeopleOut(t *testing.T) {
	for _, key := range []string{"access/signing-key", "access/sessions/admin"} {
		for name, corrupt := range map[string]func(node, string){"lost": node.lose, "damaged": node.flipMiddle} {
			t.Run(key+" "+name, func(t *testing.T) {
				onTwoWebNodes(t, func(_ *testing.T, a, b webNode) {
					token, _ := a.mint(admin, 0)
					cookie := a.signIn(adminToken)
					corrupt(a.node, key)
					b.resumes(access.ErrUnauthenticated, cookie)
					b.expect(token, nil)
					time.Sleep(6 * time.Second)
					b.resumes(nil, a.signIn(adminToken))
					a.resumes(nil, b.signIn(adminToken))
				})
			})
		}
	}
}

// A node that lacks the key takes the cookie for a made-up one, and so removes no session.
func TestASignOutHoldsOnANodeThatRemembersALostSigningKey(t *testing.T) {
	onTwoWebNodes(t, func(t *testing.T, a, b webNode) {
		cookie := a.signIn(adminToken)
		a.lose("access/signing-key")
		must(t, b.End(t.Context(), cookie))
		time.Sleep(6 * time.Second)
		a.resumes(access.ErrUnauthenticated, cookie)
	})
}

func TestALocalSessionNeedsNoStoreAndIsShort(t *testing.T) {
	onTwoWebNodes(t, func(t *testing.T, a, b webNode) {
		stored := a.signIn(adminToken)
		a.down.Store(true)
		a.resumes(store.ErrUnavailable, stored)
		cookie, signedOut := a.BeginLocal(adminToken), a.BeginLocal(adminToken)
		must(t, a.End(t.Context(), signedOut))
		expect := func(s webNode, cookie string, want bool) {
			t.Helper()
			if caller, ok := s.ResumeLocal(cookie); ok != want || caller.Admin != want {
				t.Errorf("got %+v and %t, want %t", caller, ok, want)
			}
		}
		expect(a, cookie, true)
		expect(a, signedOut, false)
		expect(a, stored, false)
		expect(b, cookie, false)
		a.resumes(access.ErrUnauthenticated, cookie)
		time.Sleep(15 * time.Minute)
		expect(a, cookie, false)
	})
}

func (s webNode) signInPerson(subject string) string {
	s.t.Helper()
	_, cookie, err := s.BeginForPerson(s.t.Context(), access.Person{Issuer: "https://login.test", Subject: subject}, subject, nil)
	must(s.t, err)
	return cookie
}

func TestAPersonsSessionsAreBoundedAndEndForGood(t *testing.T) {
	onTwoWebNodes(t, func(t *testing.T, a, b webNode) {
		evicted, signedOut, kept, other := a.signInPerson("a_na"), a.signInPerson("a_na"), a.signInPerson("a_na"), a.signInPerson("bo")
		b.resumes(nil, evicted, signedOut, kept, other)
		for range 62 {
			a.signInPerson("a_na")
		}
		must(t, a.End(t.Context(), signedOut))
		b.resumes(access.ErrUnauthenticated, evicted, signedOut, strings.Replace(kept, "615f6e61", "626f", 1))
		b.resumes(nil, kept)

		_, err := a.DisableUser(t.Context(), admin, "a_na")
		must(t, err)
		time.Sleep(5 * time.Second)
		b.resumes(access.ErrUnauthenticated, kept)
		_, err = a.EnableUser(t.Context(), admin, "a_na")
		must(t, err)
		time.Sleep(5 * time.Second)
		a.resumes(access.ErrUnauthenticated, kept)
		b.resumes(nil, other, a.signInPerson("a_na"))
	})
}

func TestATokensSessionStopsWhileItsUserIsDisabled(t *testing.T) {
	onTwoWebNodes(t, func(t *testing.T, a, b webNode) {
		token, _ := a.mint(admin, 0)
		user := a.expect(token, nil).User
		kept, signedOut := a.signIn(token), a.signIn(token)
		_, err := b.DisableUser(t.Context(), admin, user)
		must(t, err)
		b.resumes(access.ErrDisabled, kept)
		must(t, b.End(t.Context(), signedOut))
		_, err = b.EnableUser(t.Context(), admin, user)
		must(t, err)
		b.resumes(nil, kept)
		b.resumes(access.ErrUnauthenticated, signedOut)
	})
}
