package access

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// sshKeyRecordName returns the name of an SSH public key's record. The record is mutable, since a public
// key that was removed may be added again. A record without an id counts as absent.
func sshKeyRecordName(public []byte) string {
	return fmt.Sprintf("%s%x", keys.SSHKeyPrefix, sha256.Sum256(public))
}

// fingerprintOfRecord turns the name of a record into its SSH key's fingerprint, as OpenSSH shows it.
func fingerprintOfRecord(name string) string {
	sum, _ := hex.DecodeString(strings.TrimPrefix(name, keys.SSHKeyPrefix)) // The result is only displayed.
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum)
}

// keyFields is a Key without its JSON methods.
type keyFields Key

// wrappedKey is the stored form of a key that hasNewLimits. The first release ignores
// unknown fields, and so would overlook those limits. In this form it finds no key at all.
type wrappedKey struct {
	Issued *keyFields `json:"issued"`
}

// MarshalJSON returns the key's stored form.
func (k Key) MarshalJSON() ([]byte, error) {
	if k.hasNewLimits() {
		return json.Marshal(wrappedKey{(*keyFields)(&k)})
	}
	return json.Marshal(keyFields(k))
}

// UnmarshalJSON refuses values that no node writes, since a record may lack a checksum.
func (k *Key) UnmarshalJSON(data []byte) error {
	var stored struct {
		keyFields
		wrappedKey
	}
	if err := codec.DecodeJSON(data, &stored); err != nil {
		return err
	}
	*k = Key(*cmp.Or(stored.Issued, &stored.keyFields))
	if k.Public != nil && !k.wellFormed() {
		return errors.New("the credential is not well formed")
	}
	return nil
}

// checkStoredUnder fails if name is the record of another public key than k's.
func (k *Key) checkStoredUnder(name string) error {
	if k.ID != "" && sshKeyRecordName(k.Public) != name {
		return fmt.Errorf("%w: %s holds another public key", store.ErrCorrupt, name)
	}
	return nil
}

func (c *Credentials) readKey(ctx context.Context, name string) (*Key, error) {
	key, err := record.LoadWitnessed[Key](ctx, c.store, name)
	if err != nil {
		return nil, err
	}
	return &key, key.checkStoredUnder(name)
}

// readKeys returns all keys in order of id, including expired and revoked ones. It leaves out the records
// that are damaged or of a newer format, and returns their errors in skipped.
func (c *Credentials) readKeys(ctx context.Context) (all []*Key, skipped []error, err error) {
	names, err := record.KeysWitnessed(ctx, c.store, keys.SSHKeyPrefix)
	if err != nil {
		return nil, nil, err
	}
	var mu sync.Mutex
	err = parallel.Each(ctx, store.Parallel, names, func(ctx context.Context, name string) error {
		key, err := c.readKey(ctx, name)
		mu.Lock()
		defer mu.Unlock()
		switch {
		case isUnusable(err):
			skipped = append(skipped, err)
		case err != nil:
			return err
		case key.ID != "":
			all = append(all, key)
		}
		return nil
	})
	slices.SortFunc(all, func(a, b *Key) int { return cmp.Compare(a.ID, b.ID) })
	return all, skipped, err
}

// clearKey stores an empty record under name, unless the record there holds an intact key.
func (c *Credentials) clearKey(ctx context.Context, name string) error {
	_, err := record.UpdateOrReset(ctx, c.store, name, func(k *Key) bool {
		if k.ID != "" && k.checkStoredUnder(name) == nil {
			return false
		}
		*k = Key{}
		return true
	})
	return err
}
