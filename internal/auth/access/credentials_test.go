package access_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

// storeLink is one node's connection to the store. A read takes a moment of simulated time.
type storeLink struct {
	store.Store
	down  atomic.Bool
	reads atomic.Int64
	// undrained makes Flush fail, as in the ledger tier while the bucket is down.
	undrained atomic.Bool
	// behind is how far the store's clock is behind the node's.
	behind time.Duration
}

func (l *storeLink) Now(context.Context) (time.Time, error) { return time.Now().Add(-l.behind), nil }

func (l *storeLink) Flush(ctx context.Context) error {
	if l.undrained.Load() {
		return store.ErrUnavailable
	}
	return l.Store.Flush(ctx)
}

func (l *storeLink) roundTrip() error {
	l.reads.Add(1)
	time.Sleep(time.Millisecond)
	if l.down.Load() {
		return store.ErrUnavailable
	}
	return nil
}

func (l *storeLink) Load(ctx context.Context, key string, known store.Version) (store.Value, error) {
	value, err := l.Store.Load(ctx, key, known)
	if lost := l.roundTrip(); lost != nil {
		return store.Value{}, lost
	}
	return value, err
}

func (l *storeLink) Open(ctx context.Context, key string, part store.Range) (io.ReadCloser, error) {
	if err := l.roundTrip(); err != nil {
		return nil, err
	}
	return l.Store.Open(ctx, key, part)
}

func (l *storeLink) List(ctx context.Context, prefix string) iter.Seq2[store.Entry, error] {
	l.reads.Add(1)
	return l.Store.List(ctx, prefix)
}

func (l *storeLink) Keys(ctx context.Context, prefix string) iter.Seq2[string, error] {
	l.reads.Add(1)
	return l.Store.Keys(ctx, prefix)
}

type node struct {
	*access.Credentials
	*storeLink
	t      *testing.T
	faults *faulty.Store
	shared *storetest.Memory
}

var admin = access.Caller{Admin: true}

// onTwoNodes runs a test on a simulated clock.
func onTwoNodes(t *testing.T, test func(t *testing.T, a, b node)) {
	synctest.Test(t, func(t *testing.T) {
		shared := storetest.NewMemory()
		test(t, newNode(t, shared), newNode(t, shared))
	})
}

func newNode(t *testing.T, shared *storetest.Memory) node {
	faults := faulty.New(shared, func() {})
	l := &storeLink{Store: faults}
	n := node{access.NewCredentials(l, slog.New(slog.NewTextHandler(t.Output(), nil))), l, t, faults, shared}
	t.Cleanup(n.Close)
	return n
}

// coldNode returns a new node on the same store.
func (n node) coldNode() node { return newNode(n.t, n.shared) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// request is for grants such as "write team/* agent/*".
func request(t *testing.T, lifetime time.Duration, grants ...string) access.Request {
	r := access.Request{User: "ann", Lifetime: lifetime}
	for _, text := range grants {
		words := append(strings.Fields(text), "")
		grant, err := access.ParseGrant(words[1], words[0], words[2])
		if err != nil {
			t.Fatal(err)
		}
		r.Grants = append(r.Grants, grant)
	}
	return r
}

func (n node) mint(maker access.Caller, lifetime time.Duration) (string, access.ID) {
	n.t.Helper()
	token, made, err := n.Mint(n.t.Context(), maker, request(n.t, lifetime, "write *"))
	if err != nil {
		n.t.Fatal(err)
	}
	return token, made.ID
}

func (n node) expect(token string, want error) access.Caller {
	n.t.Helper()
	caller, err := n.Authenticate(n.t.Context(), token)
	if !errors.Is(err, want) || caller.Anonymous() != (want != nil) {
		n.t.Fatalf("got %+v and %v, want %v", caller, err, want)
	}
	return caller
}

func (n node) revoke(id access.ID) {
	n.t.Helper()
	if _, err := n.RevokeToken(n.t.Context(), admin, id); err != nil {
		n.t.Fatal(err)
	}
}

func TestAKnownTokenNeedsNoReadWhileOthersComeAndGo(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		token, _ := a.mint(admin, 0)
		b.expect(token+"\n", nil)
		for range 600 {
			_, id := a.mint(admin, time.Minute)
			a.revoke(id)
			time.Sleep(100 * time.Millisecond)
			began := time.Now()
			b.expect(token, nil)
			if time.Since(began) > 0 {
				t.Fatal("the request waited for the store")
			}
		}
	})
}

func TestARevocationHoldsEverywhereInFiveSecondsForAllThatCameFromTheToken(t *testing.T) {
	for name, others := range map[string]int{"it is in the recent list": 0, "the recent list has moved on": 300} {
		t.Run(name, func(t *testing.T) {
			onTwoNodes(t, func(t *testing.T, a, b node) {
				spared, _ := a.mint(admin, 0)
				parent, id := a.mint(admin, 0)
				child, _ := a.mint(b.expect(parent, nil), 0)
				grandchild, _ := a.mint(b.expect(child, nil), 0)
				unseen, _ := a.mint(b.expect(grandchild, nil), 0)
				if _, err := a.AddKey(t.Context(), b.expect(child, nil), []byte("key"), "", request(t, 0, "read *")); err != nil {
					t.Fatal(err)
				}
				b.expect(spared, nil)
				a.expect(child, nil)

				a.revoke(id)
				revoked := time.Now()
				a.expect(child, access.ErrUnauthenticated)
				for range others {
					_, other := a.mint(admin, 0)
					a.revoke(other)
				}
				time.Sleep(5*time.Second - time.Since(revoked))
				for _, token := range []string{parent, child, grandchild, unseen} {
					b.expect(token, access.ErrUnauthenticated)
				}
				if _, err := b.AuthenticateKey(t.Context(), []byte("key")); !errors.Is(err, access.ErrUnauthenticated) {
					t.Errorf("the key: %v", err)
				}
				b.expect(spared, nil)
				if live, _, err := b.Tokens(t.Context(), admin, access.ListQuery{Limit: 10}); len(live) != 1 || err != nil {
					t.Errorf("%d tokens are listed, and %v", len(live), err)
				}
			})
		})
	}
}

func TestANodeThatCannotHearOfRevocationsAcceptsNoToken(t *testing.T) {
	onTwoNodes(t, func(_ *testing.T, a, b node) {
		token, _ := a.mint(admin, 0)
		b.expect(token, nil)
		b.down.Store(true)
		time.Sleep(5 * time.Second)
		b.expect(token, store.ErrUnavailable)
		b.down.Store(false)
		time.Sleep(2 * time.Second)
		b.expect(token, nil)
	})
}

func TestOnlyTheWholeTokenIsGoodAndItIsNotStored(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		token, id := a.mint(admin, 0)
		other, otherID := a.mint(admin, 0)
		for _, wrong := range []string{"", "rk_", string(id), "rk_" + string(id) + "_", token[:len(token)-1], token + "x",
			strings.Replace(other, string(otherID), string(id), 1), "rk_../../../format_x"} {
			a.expect(wrong, access.ErrUnauthenticated)
		}
		value, err := a.Open(t.Context(), "access/tokens/"+string(id), store.Range{})
		if err != nil {
			t.Fatal(err)
		}
		defer value.Close()
		if stored, _ := io.ReadAll(value); len(stored) == 0 || strings.Contains(string(stored), token[len(token)-20:]) {
			t.Errorf("the store holds %s", stored)
		}
	})
}

func TestTokensEndWithTheirMakersAndAreThenDeleted(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		parent, _ := a.mint(admin, time.Minute)
		endless, _ := a.mint(a.expect(parent, nil), 0)
		longer, id := a.mint(a.expect(parent, nil), time.Hour)
		time.Sleep(59 * time.Second)
		b.expect(endless, nil)
		b.expect(longer, nil)
		time.Sleep(time.Second)
		for _, token := range []string{parent, endless, longer} {
			b.expect(token, access.ErrUnauthenticated)
		}
		a.revoke(id)
		time.Sleep(2 * time.Hour)
		_, kept := a.mint(admin, 0)
		time.Sleep(time.Second)
		var keys []string
		for entry := range a.List(t.Context(), "access/") {
			if !strings.Contains(entry.Key, "index/") {
				keys = append(keys, entry.Key)
			}
		}
		slices.Sort(keys)
		if !slices.Equal(keys, []string{"access/duplicates/tokens/" + string(kept), "access/tokens/" + string(kept)}) {
			t.Errorf("the store holds %q", keys)
		}
	})
}

func TestATokenMakesNoWiderOne(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		token, _, err := a.Mint(t.Context(), admin, request(t, 0, "write team/* agent/*", "admin ann/app", "write ann/lib"))
		if err != nil {
			t.Fatal(err)
		}
		maker := a.expect(token, nil)
		for grant, want := range map[string]error{
			"read team/*": nil, "read Team/App.git": nil, "write team/a* refs/heads/agent/1/*": nil, "write ann/app main": nil, "write ann/lib *": nil,
			"read *": access.ErrForbidden, "read team*/x": access.ErrForbidden, "read ann/*": access.ErrForbidden,
			"write team/app": access.ErrForbidden, "write team/app agent*": access.ErrForbidden, "write team/app *": access.ErrForbidden,
			"admin team/app": access.ErrForbidden, "admin ann/lib": access.ErrForbidden,
		} {
			if _, _, err := a.Mint(t.Context(), maker, request(t, 0, "read ann/app", grant)); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", grant, err, want)
			}
		}
		forBob := request(t, 0, "read ann/app")
		forBob.User = "bob"
		if _, _, err := a.Mint(t.Context(), maker, forBob); !errors.Is(err, access.ErrForbidden) {
			t.Errorf("for another user: %v", err)
		}
	})
}

func TestATokenManagesOnlyItselfAndWhatCameFromIt(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		parent, parentID := a.mint(admin, 0)
		token, _ := a.mint(a.expect(parent, nil), 0)
		_, sibling := a.mint(a.expect(parent, nil), 0)
		caller := a.expect(token, nil)
		_, child := a.mint(caller, 0)
		listed := 0
		for after, more := access.ID(""), true; more; more = after != "" {
			page, next, err := a.Tokens(t.Context(), caller, access.ListQuery{After: after, Limit: 1})
			listed += len(page)
			after = next
			if err != nil {
				t.Fatal(err)
			}
		}
		if listed != 2 {
			t.Errorf("%d tokens are listed, want 2", listed)
		}
		for id, want := range map[access.ID]error{parentID: access.ErrNoSuchCredential, sibling: access.ErrNoSuchCredential, child: nil} {
			if _, err := a.RevokeToken(t.Context(), caller, id); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	})
}
