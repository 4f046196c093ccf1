// Package storetest checks a store against the contracts of package store, and
// offers an in-memory store to the tests of other packages.
package storetest

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/refkeeper/refkeeper/internal/store"
)

// Run runs the contract suite. Each call of open must return an empty store and
// arrange, with t.Cleanup, for it to be closed.
func Run(t *testing.T, open func(t *testing.T) store.Store) {
	for _, test := range []struct {
		name string
		run  func(subject)
	}{
		{"ValuesOfEverySize", valuesOfEverySize},
		{"Ranges", ranges},
		{"CreateKeepsAnExistingValue", createKeepsAnExistingValue},
		{"CreateIgnoresTheReadPosition", createIgnoresTheReadPosition},
		{"RacingCreates", racingCreates},
		{"UnreadableValueStoresNothing", unreadableValueStoresNothing},
		{"Delete", deletion},
		{"Swap", swap},
		{"SwapOfMissingKey", swapOfMissingKey},
		{"ConditionalLoad", conditionalLoad},
		{"MutableSizes", mutableSizes},
		{"BuffersAreNotShared", buffersAreNotShared},
		{"RacingSwapsHaveOneWinner", racingSwapsHaveOneWinner},
		{"CounterLosesNoIncrement", counterLosesNoIncrement},
		{"Prefixes", prefixes},
		{"LongListings", longListings},
		{"Pages", pages},
		{"KeySpacesAreSeparate", keySpacesAreSeparate},
		{"UnusualKeys", unusualKeys},
		{"BadKeys", badKeys},
		{"ScrubChangesNoKey", scrubChangesNoKey},
		{"NowIsTheClock", nowIsTheClock},
		{"CancelledContext", cancelledContext},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(subject{t, open(t)}) })
	}
}

// subject is a store under test. Its helpers fail the test on any unexpected result.
type subject struct {
	t *testing.T
	store.Store
}

func (s subject) expect(what string, err, want error) {
	s.t.Helper()
	if !errors.Is(err, want) {
		s.t.Fatalf("%s: got error %v, want %v", what, err, want)
	}
}

func (s subject) create(key string, data []byte) {
	s.t.Helper()
	s.expect("create "+key, s.Create(s.t.Context(), key, store.Bytes(data)), nil)
}

func (s subject) swap(key string, old store.Version, data []byte) store.Version {
	s.t.Helper()
	version, err := s.Swap(s.t.Context(), key, old, data)
	s.expect("swap "+key, err, nil)
	if version == old || version == store.Absent {
		s.t.Fatalf("swap of %s from version %q returned version %q", key, old, version)
	}
	return version
}

func (s subject) expectRange(key string, part store.Range, want []byte) {
	s.t.Helper()
	r, err := s.Open(s.t.Context(), key, part)
	s.expect("open "+key, err, nil)
	got, err := io.ReadAll(r)
	s.expect("read "+key, errors.Join(err, r.Close()), nil)
	if !bytes.Equal(got, want) {
		s.t.Fatalf("range %+v of %s: the %d bytes read differ from the %d expected", part, key, len(got), len(want))
	}
}

func (s subject) expectValue(key string, want []byte, version store.Version) {
	s.t.Helper()
	got, err := s.Load(s.t.Context(), key, store.Absent)
	s.expect("load "+key, err, nil)
	if !bytes.Equal(got.Data, want) || got.Version != version {
		s.t.Fatalf("%s is %.40q at version %q, want %.40q at %q", key, got.Data, got.Version, want, version)
	}
}

func (s subject) expectNoImmutable(key string) {
	s.t.Helper()
	_, err := s.Open(s.t.Context(), key, store.Range{})
	s.expect("open "+key, err, store.ErrNotFound)
}

func (s subject) expectNoMutable(key string) {
	s.t.Helper()
	_, err := s.Load(s.t.Context(), key, store.Absent)
	s.expect("load "+key, err, store.ErrNotFound)
}

// expectListings checks what List and Keys yield for a prefix.
func (s subject) expectListings(prefix string, immutable, mutable []string) {
	s.t.Helper()
	var listed []string
	for _, entry := range collect(s, s.List(s.t.Context(), prefix)) {
		listed = append(listed, entry.Key)
	}
	s.expectKeys("List of "+prefix, listed, immutable)
	s.expectKeys("Keys of "+prefix, collect(s, s.Keys(s.t.Context(), prefix)), mutable)
}

func (s subject) expectKeys(what string, got, want []string) {
	s.t.Helper()
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func collect[T any](s subject, items iter.Seq2[T, error]) []T {
	s.t.Helper()
	var all []T
	for item, err := range items {
		s.expect("listing", err, nil)
		all = append(all, item)
	}
	return all
}

// noise returns bytes in which a misplaced range cannot go unnoticed.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(data) // It cannot fail.
	return data
}
