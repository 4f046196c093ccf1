package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// sessionCredential takes the place of a credential's id for a person who signed in by OIDC.
const sessionCredential = "oidc"

// ErrDisabled means that a credential's user, or the user of one of its makers, is disabled. Such an error also
// matches ErrUnauthenticated.
var ErrDisabled = errors.New("the user is disabled")

type disabledError struct{ user string }

func disabled(user string) error { return disabledError{user} }

func (e disabledError) Error() string   { return fmt.Sprintf("the user %s is disabled", e.user) }
func (e disabledError) Unwrap() []error { return []error{ErrDisabled, ErrUnauthenticated} }

// callerOf returns the Caller of a live credential, with the grants and the teams that it has now. It fails if a user
// in its lineage is disabled. It does not read the store if those users and their teams are cached.
func (c *Credentials) callerOf(ctx context.Context, credential *Credential) (Caller, error) {
	recent, err := c.revocations.recent.current(ctx)
	if err != nil {
		return Caller{}, err
	}
	return c.callerAt(ctx, recent, credential)
}

func (c *Credentials) callerAt(ctx context.Context, recent *recentState, credential *Credential) (Caller, error) {
	caller := credential.caller()
	for _, name := range credential.users() {
		u, err := c.enabledUser(ctx, recent, name)
		if err != nil {
			return Caller{}, err
		}
		hasTeams := name == credential.User && !caller.NamedByPattern()
		if !hasTeams && name != credential.Follows {
			continue
		}
		teams, err := c.teamsOf(ctx, recent, u)
		if err != nil {
			return Caller{}, adviseRepair(err)
		}
		if hasTeams {
			caller.teams = teamNames(teams)
		}
		if name == credential.Follows {
			caller.grants = credential.grantsWithin(allGrants(u, teams))
		}
	}
	return caller, nil
}

// prefetchUsers caches the users of a credential while its markers are read, so that callerOf adds no round trip.
func (c *Credentials) prefetchUsers(ctx context.Context, recent *recentState, credential *Credential) {
	_ = parallel.Each(ctx, store.Parallel, credential.users(), func(ctx context.Context, name string) error {
		_, err := c.enabledUser(ctx, recent, name)
		return err // callerOf meets the error again, and reports it.
	})
}

// enabledUser returns the zero User for a name that has no record. It fails if the record is lost or damaged,
// since the user may be disabled.
func (c *Credentials) enabledUser(ctx context.Context, recent *recentState, name string) (User, error) {
	if isAdminName(name) {
		return User{}, nil
	}
	u, err := c.user(name).at(ctx, recent)
	switch {
	case err != nil:
		return User{}, adviseRepair(fmt.Errorf("read the user %q: %w", name, err))
	case u.Disabled:
		return User{}, disabled(name)
	}
	return u, nil
}

func adviseRepair(err error) error {
	if errors.Is(err, store.ErrCorrupt) {
		return damage.Advise(err, "")
	}
	return err
}

func allGrants(u User, teams []Team) []Grant {
	all := slices.Clone(u.Grants)
	for _, t := range teams {
		all = append(all, t.Grants...)
	}
	return all
}

// grantsWithin returns what c may do while the user whom it follows has some grants.
func (c *Credential) grantsWithin(held []Grant) (grants []Grant) {
	if c.FollowsUser() {
		return held
	}
	for _, own := range c.Grants {
		if slices.ContainsFunc(held, func(g Grant) bool { return g.covers(own) }) {
			grants = append(grants, own)
			continue
		}
		grants = append(grants, Intersect([]Grant{own}, held)...)
	}
	return grants
}

// checkUsers fails if a new credential would be refused because of a user, or would follow one that does not exist.
func (c *Credentials) checkUsers(ctx context.Context, made *Credential) error {
	check := func(recent *recentState) error {
		u, err := c.enabledUser(ctx, recent, made.User)
		switch {
		case errors.Is(err, ErrDisabled): // The maker's own credential is fine, so this is no failure to authenticate.
			return fault.Errorf(fault.Conflict, "refused: the user %s is disabled", made.User)
		case err == nil && made.FollowsUser() && !u.exists():
			return fmt.Errorf("a credential without grants of its own has those of its user, but %w", noSuchUser(made.User))
		}
		return err
	}
	if recent, err := c.revocations.recent.current(ctx); err != nil || check(recent) == nil {
		return err
	}
	recent, err := c.revocations.recent.fresh(ctx) // Another node may just have added or enabled the user.
	if err != nil {
		return err
	}
	return check(recent)
}

// SessionCaller returns the Caller of a person who signed in as a user. It acts as that user, and what it makes has
// no maker. epoch is the user's SessionEpoch. It fails if the user is disabled, and does not read the store for a
// user who is cached.
func (c *Credentials) SessionCaller(ctx context.Context, name string) (caller Caller, epoch string, err error) {
	u, err := c.user(name).Get(ctx)
	if err == nil && !u.exists() {
		u, err = c.user(name).Fresh(ctx) // Another node may just have added the user.
	}
	if err != nil {
		return Caller{}, "", adviseRepair(err)
	}
	if !u.exists() {
		return Caller{}, "", ErrUnauthenticated
	}
	caller, err = c.callerOf(ctx, &Credential{ID: sessionCredential, User: name, Follows: name, origin: fromSession})
	return caller, u.SessionEpoch, err
}

// TrustedCaller returns the Caller of a JWT that a trust has accepted. id is what logs show, such as "trust:ID". The
// Caller has exactly the given grants, and cannot make or manage credentials. It fails if the user is disabled, and
// does not read the store for a user who is cached.
func (c *Credentials) TrustedCaller(ctx context.Context, id, user string, grants []Grant, expires time.Time) (Caller, error) {
	c.startPolling()
	return c.callerOf(ctx, &Credential{ID: ID(id), User: user, Grants: grants, Expires: expires, origin: fromTrust})
}
