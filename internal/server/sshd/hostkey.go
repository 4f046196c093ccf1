package sshd

import (
	"context"
	"fmt"
	"time"

	"github.com/refkeeper/refkeeper/internal/backoff"
	"github.com/refkeeper/refkeeper/internal/record"
	"github.com/refkeeper/refkeeper/internal/sshkey"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	hostKeyKey = "settings/ssh-host-key"
	// hostKeyEvery is how soon a key that another node imported is shown here.
	hostKeyEvery = 3 * time.Second
)

// HostKey returns the key that all nodes of a store share, and makes one if there
// is none. imported, unless nil, replaces it.
func HostKey(ctx context.Context, s store.Mutable, imported *sshkey.Private) (key *sshkey.Private, err error) {
	if key = imported; key == nil {
		if key, err = sshkey.Generate(); err != nil {
			return nil, err
		}
	}
	stored, err := record.Update(ctx, s, hostKeyKey, func(pem *string) bool {
		if *pem == key.PEM || *pem != "" && imported == nil {
			return false
		}
		*pem = key.PEM
		return true
	})
	if err == nil {
		key, err = sshkey.ParsePrivate([]byte(stored))
	}
	if err != nil {
		return nil, fmt.Errorf("the SSH host key: %w", err)
	}
	return key, nil
}

// followHostKey runs until ctx ends. While the store cannot be read, the last key holds.
func (s *Server) followHostKey(ctx context.Context) {
	for backoff.Sleep(ctx, hostKeyEvery) == nil {
		stored, err := record.Load[string](ctx, s.node.Store, hostKeyKey)
		if err != nil || stored == s.hostKey.Load().PEM {
			continue
		}
		if key, err := sshkey.ParsePrivate([]byte(stored)); err == nil {
			s.hostKey.Store(key)
		}
	}
}
