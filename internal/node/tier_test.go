package node_test

import (
	"sync/atomic"
	"testing"

	"github.com/refkeeper/refkeeper/internal/access"
	"github.com/refkeeper/refkeeper/internal/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/node"
	"github.com/refkeeper/refkeeper/internal/proof/faulty"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
	"github.com/refkeeper/refkeeper/internal/store/tiered/tieredtest"
)

// A key reads the news of revocations each time, and so stands for tokens too.
func TestAWarmCredentialNeedsNoBucket(t *testing.T) {
	c := tieredtest.New(t, storetest.NewMemory(), 3)
	c.Config.Polled = node.TierDefaults().Polled
	n := c.Start()
	credentials := access.NewCredentials(n, c.Logger)
	defer credentials.Close()
	grant, err := access.ParseGrant("team/*", "write", "")
	disktest.Must(t, err)
	public := []byte("a public key")
	_, err = credentials.AddKey(t.Context(), access.Caller{Admin: true}, public, "", access.Request{User: "ann", Grants: []access.Grant{grant}})
	disktest.Must(t, err)

	var warm atomic.Bool
	n.Bucket.Set(func(call faulty.Call) error {
		if warm.Load() {
			t.Errorf("the bucket was asked to %s %s", call.Op, call.Key)
		}
		return nil
	})
	for range 2 {
		_, err = credentials.AuthenticateKey(t.Context(), public)
		disktest.Must(t, err)
		warm.Store(true)
	}
	warm.Store(false)
}
