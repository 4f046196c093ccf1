package access

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

const (
	plainTokenVersion = 1
	// issuedTokenVersion adds may_issue and the fields of hasNewLimits. The first release ignores unknown fields.
	// It would take a name that came through a wildcard for the real user's, and overlook the other limits.
	issuedTokenVersion = 2
)

// tokenVersion returns the lowest version that can hold c.
func (c *Credential) tokenVersion() int {
	if len(c.MayIssue) > 0 || c.hasNewLimits() || c.Rotation != (Rotation{}) {
		return issuedTokenVersion
	}
	return plainTokenVersion
}

// hasNewLimits reports whether c is limited in a way that the first release does not know.
func (c *Credential) hasNewLimits() bool {
	return c.WildcardOrigin != "" || c.Follows != "" || len(c.MakerUsers) > 0
}

// storedToken is a token's value in the store, called its original. Its key is immutable, since mutable
// keys cannot be deleted. It has no checksum.
type storedToken struct {
	Version int `json:"version"`
	Credential
	SHA256 manifest.Digest `json:"sha256"`
}

// duplicateToken is a copy of the original with a checksum. It is written after the original.
type duplicateToken struct {
	Checksum manifest.Digest `json:"checksum"`
	Token    json.RawMessage `json:"token"`
}

// isUnusable reports whether err means that one credential is missing, damaged or of a newer format.
// Other errors are about the store.
func isUnusable(err error) bool {
	return errors.Is(err, ErrNoSuchCredential) || errors.Is(err, store.ErrCorrupt) || errors.Is(err, codec.ErrNewer)
}

func (c *Credentials) writeToken(ctx context.Context, token storedToken) error {
	data, err := json.Marshal(token)
	if err != nil {
		return err
	}
	if err := c.addToIndex(ctx, indexed{Credential: &token.Credential}); err != nil {
		return err
	}
	if err := c.store.Create(ctx, keys.TokenPrefix+string(token.ID), store.Bytes(data)); err != nil {
		return err
	}
	if err := c.writeDuplicate(ctx, token.ID, data); err != nil {
		return err
	}
	return c.store.Flush(ctx)
}

func (c *Credentials) writeDuplicate(ctx context.Context, id ID, original []byte) error {
	data := fmt.Appendf(nil, `{"checksum":"%x","token":%s}`, sha256.Sum256(original), original)
	return c.store.Create(ctx, keys.DuplicateTokenPrefix+string(id), store.Bytes(data))
}

// readDuplicate returns the bytes that the original should have.
func (c *Credentials) readDuplicate(ctx context.Context, id ID) ([]byte, error) {
	key := keys.DuplicateTokenPrefix + string(id)
	data, err := store.Read(ctx, c.store, key, maxValueSize)
	if err != nil {
		return nil, err
	}
	var duplicate duplicateToken
	if json.Unmarshal(data, &duplicate) != nil || duplicate.Checksum != sha256.Sum256(duplicate.Token) {
		return nil, fmt.Errorf("%w: %s fails its checksum", store.ErrCorrupt, key)
	}
	return duplicate.Token, nil
}

// readOriginal returns the original's bytes. It fails unless they decode as the token with that id.
func (c *Credentials) readOriginal(ctx context.Context, id ID) ([]byte, error) {
	data, err := store.Read(ctx, c.store, keys.TokenPrefix+string(id), maxValueSize)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("%w: %s", ErrNoSuchCredential, id)
	}
	if err == nil {
		_, err = decodeToken(id, data)
	}
	return data, err
}

// readToken reads the duplicate, since that has a checksum, and falls back on the original.
func (c *Credentials) readToken(ctx context.Context, id ID) (storedToken, error) {
	data, err := c.readDuplicate(ctx, id)
	if damage.Is(err) {
		data, err = c.readOriginal(ctx, id)
	}
	if err != nil {
		return storedToken{}, err
	}
	return decodeToken(id, data)
}

func decodeToken(id ID, data []byte) (storedToken, error) {
	key := keys.TokenPrefix + string(id)
	var token storedToken
	err := codec.DecodeVersioned(key+" has token", data, &token, &token.Version, issuedTokenVersion)
	if errors.Is(err, codec.ErrNewer) {
		return storedToken{}, err
	}
	if err != nil || token.ID != id || !token.wellFormed() {
		return storedToken{}, fmt.Errorf("%w: %s is not the token that belongs there", store.ErrCorrupt, key)
	}
	return token, nil
}

// tokenIDs lists, in order, the ids that have an original or a duplicate.
func (c *Credentials) tokenIDs(ctx context.Context) (ids []ID, duplicated idSet, err error) {
	if duplicated, err = idsUnder(ctx, c.store, keys.DuplicateTokenPrefix); err != nil {
		return nil, nil, err
	}
	originals, err := idsUnder(ctx, c.store, keys.TokenPrefix)
	return union(duplicated, originals), duplicated, err
}

// duplicateAll gives a duplicate to each unexpired token that has none.
func (c *Credentials) duplicateAll(ctx context.Context) error {
	ids, duplicated, err := c.tokenIDs(ctx)
	if err != nil {
		return err
	}
	now := time.Now()
	ids = slices.DeleteFunc(ids, func(id ID) bool { return duplicated[id] || id.expiredAt(now) })
	return parallel.Each(ctx, store.Parallel, ids, c.duplicateOriginal)
}

// duplicateOriginal stores a token's duplicate. It does nothing if the original is unusable.
func (c *Credentials) duplicateOriginal(ctx context.Context, id ID) error {
	original, err := c.readOriginal(ctx, id)
	if isUnusable(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return c.writeDuplicate(ctx, id, original)
}
