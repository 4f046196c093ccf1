package s3_test

import (
	"testing"

	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/s3"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

// With parts of 1 MiB, the suite's large values all travel in parts.
func TestContractOnFake(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) store.Store {
		bucket := s3test.Fake(t).Bucket(t)
		s, err := s3.Tuning{PartSize: 1 << 20}.Open(t.Context(), bucket.Options(), bucket.URL()+"/some/prefix/")
		expect(t, err, nil)
		t.Cleanup(func() { s.Close() })
		return s
	})
}

func TestContractUnderObjectLock(t *testing.T) {
	t.Parallel()
	server := s3test.MinIO(t)
	storetest.Run(t, func(t *testing.T) store.Store {
		proxy := s3test.NewProxy(t, server.LockedBucket(t, 1))
		proxy.RequireChecksums()
		return proxy.Open(t)
	})
}

func TestContractOnMinIO(t *testing.T) {
	t.Parallel()
	server := s3test.MinIO(t)
	storetest.Run(t, func(t *testing.T) store.Store { return server.Bucket(t).Open(t) })
}
