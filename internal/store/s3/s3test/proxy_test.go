package s3test_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
)

func TestDropRepliesCountsOnlyStoredWritesOfItsKind(t *testing.T) {
	proxy := s3test.NewProxy(t, s3test.Fake(t).Bucket(t))
	proxy.DropReplies(3, s3test.Swap)
	s := proxy.Open(t)
	proxy.ResetCounts()
	for i := 1; i <= 6; i++ {
		key := fmt.Sprint(i)
		created := s.Create(t.Context(), key, store.Bytes(nil))
		_, swapped := s.Swap(t.Context(), key, store.Absent, nil)
		_, again := s.Swap(t.Context(), key, store.Absent, nil)
		if created != nil || errors.Is(swapped, store.ErrUnknown) != (i%3 == 0) || !errors.Is(again, store.ErrConflict) {
			t.Fatalf("round %d: %v, %v, %v", i, created, swapped, again)
		}
	}
	if got := proxy.Counts(); !maps.Equal(got, s3test.Counts{s3test.Create: 6, s3test.Swap: 12}) || proxy.Dropped() != 2 {
		t.Fatalf("counted %v and dropped %d", got, proxy.Dropped())
	}
}

func TestReadsAndWritesHaveTheirOwnDelays(t *testing.T) {
	const delay = 30 * time.Millisecond
	proxy := s3test.NewProxy(t, s3test.Fake(t).Bucket(t))
	s := proxy.Open(t)
	start := time.Now()
	proxy.Delay(time.Hour, delay)
	_, swapped := s.Swap(t.Context(), "key", store.Absent, nil)
	proxy.Delay(delay, time.Hour)
	_, loaded := s.Load(t.Context(), "key", store.Absent)
	if err := errors.Join(swapped, loaded); err != nil || time.Since(start) < 2*delay {
		t.Fatalf("took %v: %v", time.Since(start), err)
	}
}

func TestKindGoesByTheKeySpaceNotTheKey(t *testing.T) {
	for path, want := range map[string]s3test.Kind{
		"/git/immutable/mutable/x":   s3test.Open,
		"/git/p/mutable/immutable/x": s3test.Load,
	} {
		if got := s3test.KindOf(httptest.NewRequest(http.MethodGet, path, nil)); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
