package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
)

// The index lets a page of tokens or SSH keys be found without reading all of them. It consists of empty keys,
// KIND/SCOPE/ENTRY, which are stored before their credential and deleted after it has ended. It never decides
// access: a list checks each credential that the index leads to.

// kind is tokenKind or keyKind.
type kind string

const (
	tokenKind kind = "tokens"
	keyKind   kind = "keys"
)

// scope is a part of the index. A credential is in everyone, in its user's scope, and in that of each of its makers.
type scope string

const everyone scope = "all"

func userScope(user string) scope { return scope("user-" + userDigest(user)) }

func makerScope(maker ID) scope { return scope("maker-" + maker) }

func userDigest(user string) string {
	sum := sha256.Sum256([]byte(user))
	return fmt.Sprintf("%x", sum[:10])
}

func (k kind) prefix(s scope) string {
	return keys.CredentialIndexPrefix + string(k) + "/" + string(s) + "/"
}

// entry is what the name of one of the index's keys says about a credential.
type entry struct {
	kind kind
	id   ID
	// user is the userDigest, or empty if it is not known.
	user string
	// scopes is how many keys the credential has in the index, which shows whether one is missing.
	scopes int
	// record is the name of an SSH key's record, without its prefix.
	record string
}

// name sorts by id, since a hyphen comes before every character of an id.
func (e entry) name() string {
	return strings.TrimSuffix(fmt.Sprintf("%s-%s-%d-%s", e.id, e.user, e.scopes, e.record), "-")
}

// pastEntriesOf returns a text that sorts after the entries of an id, and before those of the next.
func pastEntriesOf(id ID) string { return string(id) + "-z" }

// parseIndexKey is the inverse of indexed.indexKeys.
func parseIndexKey(key string) (e entry, in scope, ok bool) {
	parts := strings.Split(strings.TrimPrefix(key, keys.CredentialIndexPrefix), "/")
	fields := strings.Split(parts[len(parts)-1]+"-", "-")
	if len(parts) != 3 || len(fields) < 4 {
		return e, "", false
	}
	scopes, err := strconv.Atoi(fields[2])
	e = entry{kind: kind(parts[0]), id: ID(fields[0]), user: fields[1], scopes: scopes, record: fields[3]}
	return e, scope(parts[1]), err == nil && e.id.valid()
}

// indexed is a token or an SSH key.
type indexed struct {
	*Credential
	key *Key // It is nil for a token.
}

func indexedKey(key *Key) indexed { return indexed{&key.Credential, key} }

func (i indexed) scopes() []scope {
	all := []scope{everyone, userScope(i.User)}
	for _, maker := range i.Makers {
		all = append(all, makerScope(maker))
	}
	return all
}

func (i indexed) entry() entry {
	e := entry{kind: tokenKind, id: i.ID, user: userDigest(i.User), scopes: len(i.scopes())}
	if i.key != nil {
		e.kind = keyKind
		e.record = strings.TrimPrefix(sshKeyRecordName(i.key.Public), keys.SSHKeyPrefix)
	}
	return e
}

func (i indexed) indexKeys() (all []string) {
	e := i.entry()
	for _, s := range i.scopes() {
		all = append(all, e.kind.prefix(s)+e.name())
	}
	return all
}

func (c *Credentials) addToIndex(ctx context.Context, credential indexed) error {
	return parallel.Each(ctx, store.Parallel, credential.indexKeys(), c.changes.createIndexKey)
}

// readEntry returns the credential of an entry. Its error isUnusable if there is none. An entry without an id
// stands for whatever SSH key its record holds.
func (c *Credentials) readEntry(ctx context.Context, e entry) (indexed, error) {
	if e.kind == tokenKind {
		stored, err := c.readToken(ctx, e.id)
		return indexed{Credential: &stored.Credential}, err
	}
	key, err := c.readKey(ctx, keys.SSHKeyPrefix+e.record)
	if err != nil {
		return indexed{}, err
	}
	if key.ID == "" || e.id != "" && key.ID != e.id {
		return indexed{}, ErrNoSuchCredential
	}
	return indexedKey(key), nil
}

// findEntry looks an id up in the index.
func (c *Credentials) findEntry(ctx context.Context, k kind, id ID) (e entry, found bool, err error) {
	page, err := c.store.ListPage(ctx, k.prefix(everyone)+string(id)+"-", "", 1)
	if len(page) == 0 {
		return e, false, err
	}
	e, _, found = parseIndexKey(page[0].Key)
	return e, found, nil
}

// indexIsComplete reports whether every live credential is in the index. That is never so in a store of
// format 1, since the first release does not write the index.
func (c *Credentials) indexIsComplete(ctx context.Context) (bool, error) {
	if c.index.complete.Load() {
		return true, nil
	}
	_, err := store.Read(ctx, c.store, keys.CredentialIndexComplete, maxValueSize)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrCorrupt) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	c.index.complete.Store(true)
	return true, nil
}
