package sshd

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/refkeeper/refkeeper/internal/backoff"
	"github.com/refkeeper/refkeeper/internal/damage"
	"github.com/refkeeper/refkeeper/internal/record"
	"github.com/refkeeper/refkeeper/internal/sshkey"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	hostKeyKey = "settings/ssh-host-key"
	// hostKeyEvery is how soon a key that another node imported is shown here.
	hostKeyEvery = 3 * time.Second
)

// hostKeyRecord is stored as the key's PEM text. Its key is nil in a store that has none.
type hostKeyRecord struct{ key *sshkey.Private }

func (r hostKeyRecord) MarshalJSON() ([]byte, error) { return json.Marshal(r.key.PEM) }

// UnmarshalJSON refuses a key whose two halves do not match, since a record need
// not have a checksum.
func (r *hostKeyRecord) UnmarshalJSON(data []byte) error {
	var pem string
	if err := json.Unmarshal(data, &pem); err != nil {
		return err
	}
	key, err := sshkey.ParsePrivate([]byte(pem))
	if err != nil {
		return err
	}
	signature, err := key.Sign(rand.Reader, data)
	if err != nil {
		return err
	}
	r.key = key
	return key.PublicKey().Verify(data, signature)
}

// HostKey returns the key that all nodes of a store share, and makes one if there
// never was one. imported, unless nil, replaces it. Otherwise a key that is lost or
// damaged is store.ErrCorrupt.
func HostKey(ctx context.Context, s store.Mutable, imported *sshkey.Private) (key *sshkey.Private, err error) {
	if imported != nil {
		key, err = imported, replaceHostKey(ctx, s, imported)
	} else {
		key, err = sshkey.Generate()
	}
	if err != nil {
		return nil, fmt.Errorf("the SSH host key: %w", err)
	}
	stored, err := record.UpdateWitnessed(ctx, s, hostKeyKey, func(r *hostKeyRecord) bool {
		if r.key != nil && (imported == nil || r.key.PEM == key.PEM) {
			return false
		}
		r.key = key
		return true
	})
	if errors.Is(err, store.ErrCorrupt) {
		return nil, fmt.Errorf(`%w: run "refkeeper repo repair --all --from BACKUP", or start one node with --ssh-host-key`, err)
	}
	if err != nil {
		return nil, fmt.Errorf("the SSH host key: %w", err)
	}
	return stored.key, nil
}

// replaceHostKey stores key unless the store has a sound one.
func replaceHostKey(ctx context.Context, s store.Mutable, key *sshkey.Private) error {
	if err := record.Replace(ctx, s, hostKeyKey, hostKeyRecord{key}); err != nil {
		return err
	}
	return record.Witness(ctx, s, hostKeyKey)
}

// InspectHostKey reports a host key that is lost or damaged, as a damage.Inspector does.
func InspectHostKey(ctx context.Context, s store.Mutable) ([]damage.Finding, error) {
	_, err := record.LoadWitnessed[hostKeyRecord](ctx, s, hostKeyKey)
	if !errors.Is(err, store.ErrCorrupt) {
		return nil, err
	}
	return []damage.Finding{{Key: hostKeyKey, Problem: err.Error(), Copyable: true, Fix: &damage.Fix{
		Description: "Make a new SSH host key, which every client that knows the old one will warn of",
		Apply: func(ctx context.Context) error {
			key, err := sshkey.Generate()
			if err != nil {
				return err
			}
			return replaceHostKey(ctx, s, key)
		},
	}}}, nil
}

// followHostKey runs until ctx ends. While the store cannot be read, the last key
// holds. If the stored one is lost or damaged, this node puts back its own, which may
// be the only copy left.
func (s *Server) followHostKey(ctx context.Context) {
	for backoff.Sleep(ctx, hostKeyEvery) == nil {
		stored, err := record.Load[hostKeyRecord](ctx, s.node.Store, hostKeyKey)
		own := s.hostKey.Load()
		switch {
		case stored.key != nil:
			s.hostKey.Store(stored.key)
		case own != nil && (err == nil || errors.Is(err, store.ErrCorrupt)):
			s.restoreHostKey(ctx, own)
		}
	}
}

func (s *Server) restoreHostKey(ctx context.Context, own *sshkey.Private) {
	if err := replaceHostKey(ctx, s.node.Store, own); err != nil {
		s.log.Error("the stored SSH host key was missing or damaged, and it is unknown whether this node put back its copy",
			"key", hostKeyKey, "error", err)
		return
	}
	s.log.Warn("the stored SSH host key was missing or damaged, so this node put back its copy", "key", hostKeyKey)
}
