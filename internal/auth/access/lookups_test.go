package access_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
)

const floodTime = 20 * time.Second

func forgedToken() string {
	return strings.ToLower("rk_" + rand.Text()[:12] + "_" + rand.Text() + rand.Text()[:8])
}

// flood makes 500 attempts a second, which must all be refused, and calls meanwhile
// when the budgets are long spent. It returns the reads that the node made.
func (n node) flood(attempt func() error, meanwhile func()) int64 {
	before := n.reads.Load()
	var running sync.WaitGroup
	running.Go(func() {
		for range floodTime / (2 * time.Millisecond) {
			time.Sleep(2 * time.Millisecond)
			running.Go(func() {
				if err := attempt(); !errors.Is(err, access.ErrUnauthenticated) {
					n.t.Errorf("an attempt got %v", err)
				}
			})
		}
	})
	time.Sleep(floodTime/2 + 123*time.Millisecond)
	meanwhile()
	running.Wait()
	reads := n.reads.Load() - before
	n.t.Logf("10,000 attempts made %d reads", reads)
	return reads
}

func (n node) tryToken(token string) error {
	_, err := n.Authenticate(n.t.Context(), token)
	return err
}

// simulated returns how long work took on the simulated clock, on which a trip is a millisecond.
func simulated(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func atMost[T int64 | time.Duration](t *testing.T, what string, got, limit T) {
	t.Helper()
	if got > limit {
		t.Errorf("%s: got %v, want at most %v", what, got, limit)
	}
}

// mintAsFirstRelease stores a token that has no signature and no duplicate.
func (n node) mintAsFirstRelease() string {
	signed, id := n.mint(admin, 0)
	token, key := signed[:len(signed)-8], "access/tokens/"+string(id)
	hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	n.put(key, []byte(strings.Replace(string(n.value(key)), hash(signed), hash(token), 1)))
	n.lose("access/duplicates/tokens/" + string(id))
	return token
}

func TestARefusedTokenIsLookedUpOnce(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		revoked, id := a.mint(admin, 0)
		a.revoke(id)
		live, _ := a.mint(admin, 0)
		for name, token := range map[string]string{"revoked": revoked, "unknown": forgedToken(), "wrong": live + "x"} {
			b := a.coldNode()
			// The rest are the node's polls of the recent list.
			atMost(t, name, b.flood(func() error { return b.tryToken(token) }, func() {}), 20)
		}
	})
}

func TestMadeUpTokensCostFewReadsAndDelayNoNewToken(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		old := a.mintAsFirstRelease()
		reads := b.flood(func() error { return b.tryToken(forgedToken()) }, func() {
			for range 300 {
				token, _ := a.mint(admin, 0)
				atMost(t, "a new token", simulated(func() { b.expect(token, nil) }), 2*time.Millisecond)
			}
			atMost(t, "an old token of the first release", simulated(func() { b.expect(old, nil) }), 3*time.Millisecond)
			recent := a.mintAsFirstRelease()
			atMost(t, "a new one of the first release", simulated(func() { b.expect(recent, nil) }), 1010*time.Millisecond)
			b.reads.Add(-300 * 3) // Each new token and its two markers.
		})
		atMost(t, "reads", reads, 700)
	})
}

func TestCallersWhoHangUpCauseNoMoreReads(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		a.mint(admin, 0)
		reads := b.flood(func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Microsecond)
			defer cancel()
			if _, err := b.Authenticate(ctx, forgedToken()); !errors.Is(err, context.DeadlineExceeded) {
				return err
			}
			return access.ErrUnauthenticated
		}, func() {})
		atMost(t, "reads", reads, 700)
	})
}

func TestUnknownAndRemovedKeysCostFewReadsAndANewKeyGetsIn(t *testing.T) {
	for name, offered := range map[string]func() string{"unknown": rand.Text, "removed": func() string { return "removed" }} {
		t.Run(name, func(t *testing.T) {
			onTwoNodes(t, func(t *testing.T, a, b node) {
				add := func(public string) *access.Key {
					key, err := a.AddKey(t.Context(), admin, []byte(public), "", request(t, 0, "read *"))
					must(t, err)
					return key
				}
				offer := func(public string, connected time.Time) error {
					_, err := b.OfferKey(t.Context(), []byte(public), connected)
					return err
				}
				add("old")
				removed := add("removed")
				_, err := a.RemoveKey(t.Context(), admin, string(removed.ID))
				must(t, err)

				reads := b.flood(func() error { return offer(offered(), time.Now()) }, func() {
					add("new")
					connected := time.Now()
					for range 19 {
						if err := offer(rand.Text(), connected); !errors.Is(err, access.ErrUnauthenticated) {
							t.Errorf("another key of the same client: %v", err)
						}
					}
					must(t, offer("new", connected))
					atMost(t, "a new key after 19 others", time.Since(connected), 1050*time.Millisecond)
					atMost(t, "an old key", simulated(func() { must(t, offer("old", time.Now())) }), 5*time.Millisecond)
				})
				atMost(t, "reads", reads, 3200)
				add("removed")
				must(t, offer("removed", time.Now()))
			})
		})
	}
}
