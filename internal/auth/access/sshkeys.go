package access

import (
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// ErrKeyInUse means that a public key already has a credential that is neither expired nor revoked.
var ErrKeyInUse = fault.New(fault.Exists, "the key was added before: remove it first")

// Key is an SSH public key and its credential.
type Key struct {
	Credential
	// Public is in SSH's wire format.
	Public  []byte `json:"public_key"`
	Comment string `json:"comment,omitempty"`
}

// AddKey makes a credential for an SSH public key.
func (c *Credentials) AddKey(ctx context.Context, maker Caller, public []byte, comment string, r Request) (*Key, error) {
	made, err := c.newCredential(ctx, maker, r)
	if err != nil {
		return nil, err
	}
	old, err := c.liveKey(ctx, public)
	switch {
	case err == nil:
		return nil, ErrKeyInUse
	case !errors.Is(err, ErrUnauthenticated):
		return nil, err
	}
	key := Key{*made, public, comment}
	if err := c.addToIndex(ctx, indexedKey(&key)); err != nil {
		return nil, err
	}
	stored, err := record.Update(ctx, c.store, sshKeyRecordName(public), func(k *Key) bool {
		if k.ID != old.ID {
			return false
		}
		*k = key
		return true
	})
	if err != nil {
		return nil, err
	}
	if stored.ID != made.ID {
		return nil, ErrKeyInUse
	}
	err = record.Witness(ctx, c.store, sshKeyRecordName(public))
	return &stored, c.recordGiving(ctx, true, err, keyEvent("add", maker, &stored))
}

func keyEvent(verb string, by Caller, key *Key) auditlog.Event {
	event := credentialEvent("key", verb, by, &key.Credential)
	event.Details["fingerprint"] = fingerprintOfRecord(sshKeyRecordName(key.Public))
	return event
}

// AuthenticateKey returns the Caller of an SSH key. It reads the key and the recent list each time.
// The client must have proved that it holds the private key. Before that, use OfferKey.
func (c *Credentials) AuthenticateKey(ctx context.Context, public []byte) (Caller, error) {
	key, err := c.liveKey(ctx, public)
	if err != nil {
		return Caller{}, err
	}
	return c.callerOf(ctx, &key.Credential)
}

// liveKey fails unless the key is stored, unexpired and unrevoked. It returns the stored key with the
// error too.
func (c *Credentials) liveKey(ctx context.Context, public []byte) (Key, error) {
	key, err := record.Load[Key](ctx, c.store, sshKeyRecordName(public))
	if err == nil {
		err = key.checkStoredUnder(sshKeyRecordName(public))
	}
	switch {
	case errors.Is(err, store.ErrCorrupt):
		return key, fmt.Errorf(`%w: run "refkeeper repo repair --all"`, err)
	case err != nil:
		return key, err
	case key.ID == "":
		return key, ErrUnauthenticated
	case key.expired():
		return key, errExpired
	}
	// Once the SSH key is cached, this check reads only the recent list. The ledger tier can serve that
	// list without the bucket, whereas it needs the bucket to tell that a marker is absent.
	recent, err := c.revocations.recent.fresh(ctx)
	if err != nil {
		return key, err
	}
	_, err = c.loadUnrevoked(ctx, c.sshKeys, key.ID, recent, func() (storedToken, error) { return storedToken{Credential: key.Credential}, nil })
	return key, err
}

// RemoveKey revokes the key with an id or a fingerprint, and its descendants.
func (c *Credentials) RemoveKey(ctx context.Context, by Caller, idOrFingerprint string) (*Key, error) {
	key, err := c.findKey(ctx, by, idOrFingerprint)
	if err != nil {
		return nil, err
	}
	return key, c.revokeAndRecord(ctx, key.ID, keyEvent("remove", by, key))
}
