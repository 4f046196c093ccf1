package access_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// credential is a token or an SSH key.
type credential struct {
	id            access.ID
	token, public string
}

func (n node) newToken(maker access.Caller, lifetime time.Duration) credential {
	token, id := n.mint(maker, lifetime)
	return credential{id: id, token: token}
}

func (n node) newKey(maker access.Caller, lifetime time.Duration) credential {
	n.t.Helper()
	public := rand.Text()
	key, err := n.AddKey(n.t.Context(), maker, []byte(public), "", request(n.t, lifetime, "write *"))
	must(n.t, err)
	return credential{id: key.ID, public: public}
}

var kinds = map[string]func(node, access.Caller, time.Duration) credential{"token": node.newToken, "key": node.newKey}

func (n node) authenticate(c credential) (access.Caller, error) {
	if c.token != "" {
		return n.Authenticate(n.t.Context(), c.token)
	}
	return n.AuthenticateKey(n.t.Context(), []byte(c.public))
}

func (n node) caller(c credential) access.Caller {
	n.t.Helper()
	caller, err := n.authenticate(c)
	must(n.t, err)
	return caller
}

func (n node) revokeCredential(c credential) (err error) {
	if c.token != "" {
		_, err = n.RevokeToken(n.t.Context(), admin, c.id)
	} else {
		_, err = n.RemoveKey(n.t.Context(), admin, string(c.id))
	}
	return err
}

func (n node) lists(c credential) bool {
	n.t.Helper()
	tokens, _, err := n.Tokens(n.t.Context(), admin, access.ListQuery{Limit: 1000})
	must(n.t, err)
	keys, _, err := n.Credentials.Keys(n.t.Context(), admin, access.ListQuery{Limit: 1000})
	must(n.t, err)
	return slices.ContainsFunc(tokens, func(t *access.Credential) bool { return t.ID == c.id }) ||
		slices.ContainsFunc(keys, func(k *access.Key) bool { return k.ID == c.id })
}

// accepts requires n to accept all the credentials, or to refuse all.
func (n node) accepts(want bool, credentials ...credential) {
	n.t.Helper()
	for _, c := range credentials {
		_, err := n.authenticate(c)
		if want && err != nil || !want && !errors.Is(err, access.ErrUnauthenticated) {
			n.t.Fatalf("%s: got %v, but it should be accepted: %t", c.id, err, want)
		}
	}
}

// overflowRecentList revokes more tokens than the recent list holds, at two announcements each.
func (n node) overflowRecentList() {
	for range 130 {
		must(n.t, n.revokeCredential(n.newToken(admin, 0)))
	}
}

// failFrom lets that many writes through. The next meets fate, and all later ones are refused.
func (n node) failFrom(writes int, fate faulty.Fault) {
	var seen atomic.Int64
	n.faults.SetPolicy(func(_ context.Context, call faulty.Call) faulty.Fault {
		if call.Op != faulty.Create && call.Op != faulty.Swap {
			return faulty.Fault{}
		}
		switch number := int(seen.Add(1)) - 1; {
		case number < writes:
			return faulty.Fault{}
		case number == writes:
			return fate
		}
		return faulty.Fault{Outcome: faulty.Refused}
	})
}

const writesOfARevocation = 4

func TestWhicheverWriteOfARevocationFailsWhatIsListedIsWhatWorks(t *testing.T) {
	fates := map[string]faulty.Fault{
		"is refused":       {Outcome: faulty.Refused},
		"is lost":          {Outcome: faulty.RequestLost},
		"loses its reply":  {Outcome: faulty.ReplyLost},
		"precedes a crash": {Outcome: faulty.ReplyLost, Crash: true},
		"follows a crash":  {Outcome: faulty.Late, Crash: true, Pause: func() { time.Sleep(100 * time.Millisecond) }},
	}
	for kind, create := range kinds {
		for write := range writesOfARevocation {
			for name, fate := range fates {
				t.Run(fmt.Sprintf("%s, write %d %s", kind, write+1, name), func(t *testing.T) {
					onTwoNodes(t, func(t *testing.T, a, b node) {
						spared, parent := a.newToken(admin, 0), create(a, admin, 0)
						child := a.newToken(b.caller(parent), 0)
						b.accepts(true, spared, child)

						a.failFrom(write, fate)
						if a.revokeCredential(parent) == nil {
							t.Fatal("the revocation was reported as done")
						}
						time.Sleep(5 * time.Second)
						works := write == 0 && fate.Outcome != faulty.ReplyLost && fate.Outcome != faulty.Late
						for _, n := range []node{b, b.coldNode()} {
							n.accepts(works, parent, child)
							n.accepts(true, spared)
						}
						if b.lists(parent) != works || b.lists(child) != works {
							t.Fatalf("they work: %t, but the list says otherwise", works)
						}

						must(t, b.coldNode().revokeCredential(parent))
						time.Sleep(5 * time.Second)
						b.accepts(false, parent, child)
						b.requireMarkers(parent.id)
					})
				})
			}
		}
	}
}

func TestARevocationHoldsButIsNotReportedDoneUntilItIsFlushed(t *testing.T) {
	for _, create := range kinds {
		onTwoNodes(t, func(t *testing.T, a, _ node) {
			c := create(a, admin, 0)
			a.undrained.Store(true)
			if err := a.revokeCredential(c); !errors.Is(err, store.ErrUnavailable) {
				t.Fatalf("got %v, want the failure of the flush", err)
			}
			a.accepts(false, c)
			a.undrained.Store(false)
			must(t, a.revokeCredential(c))
		})
	}
}

func (n node) requireMarkers(id access.ID) {
	n.t.Helper()
	n.value("access/revoked/" + string(id))
	n.value("access/duplicates/revoked/" + string(id))
}

func TestARevocationThatOnlyTheRecentListHoldsOutlastsTheRecentList(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		token := a.newToken(admin, 0)
		a.failFrom(1, faulty.Fault{Outcome: faulty.Refused, Crash: true})
		if a.revokeCredential(token) == nil {
			t.Fatal("the revocation was reported as done")
		}
		b.faults.SetPolicy(func(_ context.Context, call faulty.Call) faulty.Fault {
			if call.Op == faulty.Open && strings.HasPrefix(call.Key, "access/duplicates/revoked/") {
				return faulty.Fault{Outcome: faulty.Refused} // So that b finishes nothing.
			}
			return faulty.Fault{}
		})
		b.overflowRecentList()
		b.coldNode().accepts(false, token)
	})
}

// recentList is the record as the first release reads and writes it.
type recentList struct {
	Count  uint64      `json:"count"`
	Latest []access.ID `json:"latest"`
}

func (n node) recentList() recentList {
	n.t.Helper()
	stored, err := record.Load[recentList](n.t.Context(), n.shared, keys.Revocations)
	must(n.t, err)
	return stored
}

// reveals reports whether a node of the first release, which last checked id at count,
// refuses it or looks for its marker again.
func (n recentList) reveals(id access.ID, count uint64) bool {
	missed := n.Count - min(count, n.Count)
	return missed > uint64(len(n.Latest)) || slices.Contains(n.Latest[len(n.Latest)-int(missed):], id)
}

// The first release revokes with markAsFirstRelease and then announceAsFirstRelease.
func (n node) markAsFirstRelease(id access.ID) {
	must(n.t, n.shared.Create(n.t.Context(), "access/revoked/"+string(id), store.Bytes(nil)))
}

func (n node) announceAsFirstRelease(id access.ID) {
	_, err := record.Update(n.t.Context(), n.shared, keys.Revocations, func(stored *recentList) bool {
		stored.Count++
		stored.Latest = append(stored.Latest, id)
		return true
	})
	must(n.t, err)
}

func TestARevocationByTheFirstReleaseHoldsEvenIfItWasCutOff(t *testing.T) {
	for name, then := range map[string]func(a node, ended []credential){
		"it was whole": func(a node, ended []credential) {
			for _, c := range ended {
				a.announceAsFirstRelease(c.id)
			}
		},
		"somebody lists": func(a node, ended []credential) {
			if a.lists(ended[0]) {
				a.t.Fatal("it is listed")
			}
		},
		"a node starts": func(a node, _ []credential) { a.Start() },
	} {
		t.Run(name, func(t *testing.T) {
			onTwoNodes(t, func(_ *testing.T, a, b node) {
				spared, ended := a.newToken(admin, 0), []credential{a.newToken(admin, 0), a.newKey(admin, 0)}
				b.accepts(true, spared, ended[0], ended[1])
				a.markAsFirstRelease(ended[0].id)
				a.markAsFirstRelease(ended[1].id)
				then(a, ended)
				time.Sleep(5 * time.Second)
				b.accepts(false, ended...)
				b.accepts(true, spared)
				b.requireMarkers(ended[0].id)
			})
		})
	}
}

func TestAListHidesNoCredentialThatOtherNodesMayAccept(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		a.markAsFirstRelease(a.newToken(admin, 0).id)
		a.failFrom(1, faulty.Fault{Outcome: faulty.Refused})
		if _, _, err := a.Tokens(t.Context(), admin, access.ListQuery{Limit: 10}); !errors.Is(err, store.ErrUnavailable) {
			t.Errorf("got %v", err)
		}
	})
}

func TestTheFirstReleaseHearsOfARevocationAfterItsMarkerIsStored(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		token := a.newToken(admin, 0)
		b.accepts(true, token)
		a.failFrom(1, faulty.Fault{Outcome: faulty.Refused, Crash: true})
		if a.revokeCredential(token) == nil {
			t.Fatal("the revocation was reported as done")
		}
		met := b.recentList().Count // Such a node meets the token now, and finds no marker.
		time.Sleep(2 * time.Second)
		b.requireMarkers(token.id)
		if !b.recentList().reveals(token.id, met) {
			t.Errorf("after count %d the recent list is %+v", met, b.recentList())
		}
	})
}

func TestNoRevocationIsMissedWhenTheRecentListIsLostOrSetBack(t *testing.T) {
	for name, apply := range map[string]func(n node, earlier []byte){
		"lost":     func(n node, _ []byte) { n.shared.Lose(keys.Revocations) },
		"flipped":  func(n node, _ []byte) { n.flipMiddle(keys.Revocations) },
		"set back": func(n node, earlier []byte) { n.put(keys.Revocations, earlier) },
		"restarted": func(n node, _ []byte) {
			n.shared.Lose(keys.Revocations)
			n.announceAsFirstRelease("abcdefghijkl")
		},
	} {
		for kind, create := range kinds {
			t.Run(name+", "+kind, func(t *testing.T) {
				onTwoNodes(t, func(t *testing.T, a, b node) {
					spared, before, after := create(a, admin, 0), create(a, admin, 0), create(a, admin, 0)
					earlier := a.value(keys.Revocations)
					for range 3 {
						must(t, a.revokeCredential(a.newToken(admin, 0)))
					}
					b.accepts(true, spared, before, after)
					count := b.recentList().Count

					must(t, a.revokeCredential(before))
					apply(a, earlier) // Before b has read it.
					time.Sleep(5 * time.Second)
					b.accepts(false, before)
					b.accepts(true, spared, after)

					must(t, a.revokeCredential(after))
					time.Sleep(5 * time.Second)
					b.accepts(false, before, after)
					b.accepts(true, spared)
					if !b.recentList().reveals(after.id, count) {
						t.Errorf("the first release misses it after count %d: %+v", count, b.recentList())
					}
				})
			})
		}
	}
}
