package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// maxSessions is how many sessions one user may have.
const maxSessions = 64

// sessionsKey returns the mutable key of a user's sessions. All the users whom one issuer named through
// a wildcard share a key, which is no real user's. So only the server's admin can add keys to the store.
func sessionsKey(of Caller) string {
	if of.Admin {
		return keys.SessionPrefix + string(adminTokenID)
	}
	owner := of.User
	if of.NamedByPattern() {
		owner = "," + string(of.credential.root()) // No user's name has a comma.
	}
	return fmt.Sprintf("%s%x", keys.SessionPrefix, sha256.Sum256([]byte(owner)))
}

// sessionRecord has a user's sessions, the oldest first.
type sessionRecord struct {
	Sessions []storedSession `json:"sessions"`
}

type storedSession struct {
	MAC manifest.Digest `json:"proof"`
	// Root is the admin-issued ancestor of the session's token, or that token itself if the admin
	// issued it.
	Root    ID        `json:"root,omitempty"`
	Expires time.Time `json:"expires"`
}

func (r *sessionRecord) has(mac manifest.Digest) bool {
	return slices.ContainsFunc(r.Sessions, func(s storedSession) bool { return s.MAC == mac && time.Now().Before(s.Expires) })
}

// add, remove and dropExpired report whether they changed the record.
func (r *sessionRecord) add(made storedSession) bool {
	if r.has(made.MAC) {
		return false
	}
	r.dropExpired(time.Now())
	r.Sessions = append(r.Sessions, made)
	if len(r.Sessions) > maxSessions {
		r.remove(r.sessionToEvict())
	}
	return true
}

func (r *sessionRecord) remove(mac manifest.Digest) bool {
	return r.drop(func(s storedSession) bool { return s.MAC == mac })
}

func (r *sessionRecord) dropExpired(now time.Time) bool {
	return r.drop(func(s storedSession) bool { return !now.Before(s.Expires) })
}

func (r *sessionRecord) drop(match func(storedSession) bool) bool {
	before := len(r.Sessions)
	r.Sessions = slices.DeleteFunc(r.Sessions, match)
	return len(r.Sessions) < before
}

// sessionToEvict picks the oldest session of the Root with the most sessions. So a token that
// signs in over and over evicts its own sessions, and not those of its user's other tokens.
func (r *sessionRecord) sessionToEvict() manifest.Digest {
	counts := map[ID]int{}
	for _, s := range r.Sessions {
		counts[s.Root]++
	}
	return slices.MaxFunc(r.Sessions, func(a, b storedSession) int { return counts[a.Root] - counts[b.Root] }).MAC
}

// deleteExpiredSessions cleans the records of users who have not signed in again.
func (c *Credentials) deleteExpiredSessions(ctx context.Context, cutoff time.Time) error {
	for key, err := range c.store.Keys(ctx, keys.SessionPrefix) {
		if err != nil {
			return err
		}
		_, err := record.Update(ctx, c.store, key, func(r *sessionRecord) bool { return r.dropExpired(cutoff) })
		if err != nil && !errors.Is(err, store.ErrCorrupt) {
			return err
		}
	}
	return nil
}
