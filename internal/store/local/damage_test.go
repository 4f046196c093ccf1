package local_test

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/local/localtest"
)

// sample is a key of a store that tests damage.
type sample struct {
	key     string
	mutable bool
	value   []byte
}

var samples = []sample{
	{"empty", false, nil},
	{"small", false, []byte("small value")},
	{"large", false, bytes.Repeat([]byte("large"), 100_000)},
	{"small", true, []byte("newer")},
}

// closedStore returns a directory that holds the samples. Mutable ones had an older value.
func closedStore(t *testing.T) string {
	dir := t.TempDir()
	s := open(t, dir)
	for _, k := range samples {
		if !k.mutable {
			must(t, s.Create(t.Context(), k.key, store.Bytes(k.value)))
			continue
		}
		older, err := s.Swap(t.Context(), k.key, store.Absent, []byte("older"))
		must(t, err)
		_, err = s.Swap(t.Context(), k.key, older, k.value)
		must(t, err)
	}
	must(t, s.Close())
	return dir
}

func (k sample) read(t *testing.T, s store.Store) ([]byte, error) {
	if k.mutable {
		value, err := s.Load(t.Context(), k.key, store.Absent)
		return value.Data, err
	}
	r, err := s.Open(t.Context(), k.key, store.Range{})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// expectSamples checks that the sample at index odd reads as class, and all others as written.
func expectSamples(t *testing.T, s store.Store, odd int, class error) {
	t.Helper()
	for i, k := range samples {
		got, err := k.read(t, s)
		if i == odd && class != nil {
			expectError(t, err, class)
		} else if err != nil || !bytes.Equal(got, k.value) {
			t.Errorf("%s is %.20q with error %v", k.key, got, err)
		}
	}
}

func countKeys(t *testing.T, s store.Store) (count int) {
	for _, err := range s.List(t.Context(), "") {
		must(t, err)
		count++
	}
	for _, err := range s.Keys(t.Context(), "") {
		must(t, err)
		count++
	}
	return count
}

func TestRemovedKeyIsTheOnlyOneMissing(t *testing.T) {
	for i, k := range samples {
		dir := closedStore(t)
		localtest.Remove(t, dir, k.key, k.mutable)
		expectSamples(t, open(t, dir), i, store.ErrNotFound)
	}
}

func TestDamagedKeyStaysDamagedUntilItIsReplaced(t *testing.T) {
	for i, k := range samples {
		for _, scrub := range []bool{false, true} {
			dir := closedStore(t)
			localtest.Corrupt(t, dir, k.key, k.mutable)
			s := open(t, dir)
			if scrub {
				must(t, errors.Join(s.Scrub(t.Context()), s.Close()))
				s = open(t, dir)
			}
			expectSamples(t, s, i, store.ErrCorrupt)
			if got := countKeys(t, s); got != len(samples) {
				t.Errorf("%d keys are listed", got)
			}
			k.replace(t, s)
			must(t, s.Close())
			expectSamples(t, open(t, dir), i, nil)
		}
	}
}

func (k sample) replace(t *testing.T, s store.Store) {
	ctx := t.Context()
	if !k.mutable {
		must(t, s.Delete(ctx, k.key))
		must(t, s.Create(ctx, k.key, store.Bytes(k.value)))
		return
	}
	damaged, _ := s.Load(ctx, k.key, store.Absent)
	_, err := s.Swap(ctx, k.key, store.Absent, []byte("as if it were new"))
	expectError(t, err, store.ErrConflict)
	_, err = s.Swap(ctx, k.key, damaged.Version, k.value)
	must(t, err)
	_, err = s.Swap(ctx, k.key, damaged.Version, []byte("a second repair"))
	expectError(t, err, store.ErrConflict)
}
