package access

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// findKey returns the SSH key with an id or a fingerprint, if the caller manages it. The key may be revoked or expired.
func (c *Credentials) findKey(ctx context.Context, by Caller, idOrFingerprint string) (*Key, error) {
	e, found, err := c.entryOfKey(ctx, idOrFingerprint)
	var credential indexed
	if found {
		credential, err = c.readEntry(ctx, e)
	}
	if err != nil && !isUnusable(err) {
		return nil, err
	}
	if credential.key == nil || !by.manages(credential.Credential) {
		return nil, fmt.Errorf("%w: see the list of keys", ErrNoSuchCredential)
	}
	return credential.key, nil
}

func (c *Credentials) entryOfKey(ctx context.Context, idOrFingerprint string) (e entry, found bool, err error) {
	if encoded, isFingerprint := strings.CutPrefix(idOrFingerprint, "SHA256:"); isFingerprint {
		sum, decodeErr := base64.RawStdEncoding.DecodeString(encoded)
		return entry{kind: keyKind, record: hex.EncodeToString(sum)}, decodeErr == nil && len(sum) == sha256.Size, nil
	}
	id := ID(idOrFingerprint)
	if !id.valid() {
		return e, false, nil
	}
	if e, found, err = c.findEntry(ctx, keyKind, id); found || err != nil {
		return e, found, err
	}
	if complete, err := c.indexIsComplete(ctx); complete || err != nil {
		return e, false, err
	}
	entries, err := c.allEntries(ctx, keyKind)
	i := slices.IndexFunc(entries, func(e entry) bool { return e.id == id })
	if i < 0 || err != nil {
		return e, false, err
	}
	return entries[i], true, nil
}
