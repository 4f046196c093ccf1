package access

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
)

// A page ends early, with a cursor, once it has spent this much on credentials that it does not show.
const (
	maxIndexPages  = 8
	maxUnshownRead = 64
)

// ListQuery asks for a page of tokens or keys.
type ListQuery struct {
	// User, unless it is empty, limits the list to that user's credentials.
	User string
	// After is the next of the page before.
	After ID
	Limit int
}

// Tokens returns a page of the live tokens that a caller manages, in order of id. If more may follow, it returns
// next, even with a short page.
func (c *Credentials) Tokens(ctx context.Context, by Caller, query ListQuery) (page []*Credential, next ID, err error) {
	found, next, err := c.list(ctx, tokenKind, by, query)
	for _, token := range found {
		page = append(page, token.Credential)
	}
	return page, next, err
}

// Keys is like Tokens for SSH keys.
func (c *Credentials) Keys(ctx context.Context, by Caller, query ListQuery) (page []*Key, next ID, err error) {
	found, next, err := c.list(ctx, keyKind, by, query)
	for _, key := range found {
		page = append(page, key.key)
	}
	return page, next, err
}

// UserHasCredentials reports whether a live token or key has the user's name.
func (c *Credentials) UserHasCredentials(ctx context.Context, user string) (bool, error) {
	for _, k := range []kind{tokenKind, keyKind} {
		query := ListQuery{User: user, Limit: 1}
		for more := true; more; more = query.After != "" {
			found, next, err := c.list(ctx, k, Caller{Admin: true}, query)
			if len(found) > 0 || err != nil {
				return len(found) > 0, err
			}
			query.After = next
		}
	}
	return false, nil
}

func (c *Credentials) list(ctx context.Context, k kind, by Caller, query ListQuery) (page []indexed, next ID, err error) {
	complete, err := c.indexIsComplete(ctx)
	if err != nil {
		return nil, "", err
	}
	if !complete {
		return c.listWithoutIndex(ctx, k, by, query)
	}
	recent, err := c.revocations.recent.fresh(ctx)
	if err != nil {
		return nil, "", err
	}
	l := &listing{Credentials: c, by: by, query: query, revoked: idSet{}, maxUnshown: maxUnshownRead}
	for _, id := range recent.Latest {
		l.revoked[id] = true
	}
	next = query.After
	for range maxIndexPages {
		entries, last, err := c.indexPage(ctx, k, by, query.User, next)
		if err != nil {
			return nil, "", err
		}
		stopped, err := l.take(ctx, entries)
		if err != nil {
			return nil, "", err
		}
		next = cmp.Or(stopped, last)
		if stopped != "" || last == "" || l.isDone() {
			break
		}
	}
	return l.page, next, nil
}

// scopesOf returns the parts of the index that have what a caller manages, besides its own token.
func scopesOf(by Caller, user string) []scope {
	switch {
	case by.Admin && user == "":
		return []scope{everyone}
	case by.Admin:
		return []scope{userScope(user)}
	case by.Anonymous():
		return nil
	}
	var scopes []scope
	if by.credential.ID.valid() {
		scopes = append(scopes, makerScope(by.credential.ID))
	}
	if by.FollowsUser() {
		scopes = append(scopes, userScope(by.User))
	}
	return scopes
}

// indexPage returns, in order, the next entries of the caller's scopes. Unless they are the last ones, it also
// returns the id up to which they reach.
func (c *Credentials) indexPage(ctx context.Context, k kind, by Caller, user string, after ID) (entries []entry, last ID, _ error) {
	if k == tokenKind && by.credential != nil && by.credential.ID.valid() && by.credential.ID > after {
		entries = append(entries, indexed{Credential: by.credential}.entry())
	}
	for _, s := range scopesOf(by, user) {
		page, err := c.store.ListPage(ctx, k.prefix(s), k.prefix(s)+pastEntriesOf(after), store.MaxPage)
		if err != nil {
			return nil, "", err
		}
		var reached ID
		for _, listed := range page {
			if e, _, ok := parseIndexKey(listed.Key); ok {
				entries = append(entries, e)
				reached = e.id
			}
		}
		if len(page) == store.MaxPage && (last == "" || reached < last) {
			last = reached
		}
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool { return last != "" && e.id > last })
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.id, b.id) })
	return slices.Compact(entries), last, nil
}

// listWithoutIndex lists every credential and every revocation.
func (c *Credentials) listWithoutIndex(ctx context.Context, k kind, by Caller, query ListQuery) (page []indexed, next ID, err error) {
	entries, err := c.allEntries(ctx, k)
	if err != nil {
		return nil, "", err
	}
	// A node of the first release may have stored a revocation marker without adding it to the recent list. Other
	// nodes may then still accept the revoked credential.
	revoked, err := c.revocations.finishAll(ctx)
	if err != nil {
		return nil, "", err
	}
	l := &listing{Credentials: c, by: by, query: query, revoked: revoked.announced, knowsAllRevoked: true, maxUnshown: len(entries) + 1}
	maps.Copy(l.revoked, revoked.marked)
	maps.Copy(l.revoked, revoked.duplicated)
	next, err = l.take(ctx, slices.DeleteFunc(entries, func(e entry) bool { return e.id <= query.After }))
	return l.page, next, err
}

// allEntries returns an entry for each stored credential of a kind, in order of id.
func (c *Credentials) allEntries(ctx context.Context, k kind) (entries []entry, _ error) {
	if k == keyKind {
		all, _, err := c.readKeys(ctx)
		for _, key := range all {
			entries = append(entries, indexedKey(key).entry())
		}
		return entries, err
	}
	ids, _, err := c.tokenIDs(ctx)
	for _, id := range ids {
		entries = append(entries, entry{kind: tokenKind, id: id})
	}
	return entries, err
}

// listing gathers one page.
type listing struct {
	*Credentials
	by    Caller
	query ListQuery
	page  []indexed

	// revoked says, for the ids that have been checked, whether they are revoked.
	revoked         idSet
	knowsAllRevoked bool
	// unshown counts the credentials that were read in vain.
	unshown, maxUnshown int
}

func (l *listing) isDone() bool { return len(l.page) >= l.query.Limit || l.unshown >= l.maxUnshown }

// take adds to the page the credentials of those entries that belong on it. If it stops before the end of
// entries, it returns the last id that it looked at.
func (l *listing) take(ctx context.Context, entries []entry) (stopped ID, _ error) {
	now := time.Now()
	wantedUser := userDigest(l.query.User)
	entries = slices.DeleteFunc(entries, func(e entry) bool {
		return e.id.expiredAt(now) || l.revoked[e.id] || l.query.User != "" && e.user != "" && e.user != wantedUser
	})
	for len(entries) > 0 {
		if l.isDone() {
			return stopped, nil
		}
		batch := entries[:min(len(entries), l.query.Limit-len(l.page), store.Parallel)]
		entries = entries[len(batch):]
		stopped = batch[len(batch)-1].id
		shown, err := l.readShown(ctx, batch)
		if err != nil {
			return "", err
		}
		l.page = append(l.page, shown...)
		l.unshown += len(batch) - len(shown)
	}
	return "", nil
}

// readShown returns the credentials of the entries, without those that the list leaves out.
func (l *listing) readShown(ctx context.Context, entries []entry) ([]indexed, error) {
	read, err := parallel.Map(ctx, store.Parallel, entries, func(ctx context.Context, e entry) (indexed, error) {
		credential, err := l.readEntry(ctx, e)
		if isUnusable(err) {
			return indexed{}, nil // The credential is refused, so it is not listed.
		}
		return credential, err
	})
	if err != nil {
		return nil, err
	}
	read = slices.DeleteFunc(read, func(i indexed) bool {
		return i.Credential == nil || !l.by.manages(i.Credential) || l.query.User != "" && i.User != l.query.User
	})
	if err := l.checkMarkers(ctx, read); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(read, func(i indexed) bool {
		return slices.ContainsFunc(i.lineage(), func(id ID) bool { return l.revoked[id] })
	}), nil
}

// checkMarkers finds out which of the credentials and their makers are revoked. It does not look for duplicate
// markers, since a credential whose revocation is that far along has left the index or soon will.
func (l *listing) checkMarkers(ctx context.Context, credentials []indexed) error {
	var unknown []ID
	for _, credential := range credentials {
		for _, id := range credential.lineage() {
			if _, known := l.revoked[id]; !known && !l.knowsAllRevoked {
				unknown = append(unknown, id)
			}
		}
	}
	unknown = distinctValid(unknown)
	marked, err := parallel.Map(ctx, store.Parallel, unknown, func(ctx context.Context, id ID) (bool, error) {
		return l.revocations.hasMarker(ctx, keys.RevokedPrefix+string(id))
	})
	for i, isMarked := range marked {
		l.revoked[unknown[i]] = isMarked
	}
	return err
}
