package bookie

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/disk"
	"github.com/refkeeper/refkeeper/internal/lss"
	"github.com/refkeeper/refkeeper/internal/member"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	identityKey = "identity"
	// format is the version of all that a bookie keeps in its store.
	format = 1
)

// ErrOtherCluster means that a bookie's directory does not belong to the bucket.
var ErrOtherCluster = errors.New("it belongs to another cluster")

// identity lives and dies with the entries, so a wiped bookie is a new one.
type identity struct {
	Format  uint32         `json:"format"`
	Cluster member.Cluster `json:"cluster"`
	Secret  []byte         `json:"secret"`
}

// identify returns the store's identity, and gives an empty store a new one.
func (s shelf) identify(ctx context.Context, bucket store.Mutable) (self member.Identity, err error) {
	value, err := s.Get(identityKey)
	if errors.Is(err, lss.ErrNotFound) {
		return s.newIdentity(ctx, bucket)
	}
	if err != nil {
		return self, err
	}
	var stored identity
	err = json.Unmarshal(value, &stored)
	if newer := disk.CheckVersion("bookie", stored.Format, format); newer != nil {
		return self, newer
	}
	if err != nil || copy(self.Seed[:], stored.Secret) != len(self.Seed) {
		return self, disk.Corruptf("the bookie's identity cannot be parsed")
	}
	cluster, err := member.FindCluster(ctx, bucket)
	if err == nil && cluster != stored.Cluster {
		err = fmt.Errorf("%w, %s: name that cluster's bucket, or use an empty directory", ErrOtherCluster, stored.Cluster)
	}
	return self, err
}

func (s shelf) newIdentity(ctx context.Context, bucket store.Mutable) (member.Identity, error) {
	self := member.NewIdentity()
	for range s.List("", "") {
		return self, errors.New("it holds a store that is not a bookie's: use an empty directory")
	}
	cluster, err := member.FoundCluster(ctx, bucket)
	if err != nil {
		return self, err
	}
	value, err := json.Marshal(identity{format, cluster, self.Seed[:]})
	if err != nil {
		return self, err
	}
	return self, errors.Join(s.Put(ctx, identityKey, store.Bytes(value)), s.Sync())
}
