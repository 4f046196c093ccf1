package upkeep_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/repair"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

// repairStore repairs the records that belong to no repository, as "repo repair --all" does, and counts the fixes.
func (s server) repairStore() int {
	s.t.Helper()
	subjects, err := s.Repair.All(s.ctx)
	s.must(err)
	report, err := s.Repair.Inspect(s.ctx, subjects[0], repair.Request{Progress: io.Discard})
	s.must(err)
	done, err := report.Apply(s.ctx)
	s.must(err)
	return len(done)
}

func (s server) recordedFormat() manifest.Version {
	s.t.Helper()
	format, err := census.Format(s.ctx, s.Store)
	s.must(err)
	return format
}

func TestADamagedFormatRecordChangesNoStoresFormat(t *testing.T) {
	for _, version := range []manifest.Version{manifest.Version1, manifest.Version2} {
		for name, damaged := range map[string]string{
			"missing":           "",
			"junk":              "rot",
			"zero":              `{"version":1,"nonce":"A","value":0}`,
			"negative":          `{"version":1,"nonce":"A","value":-1}`,
			"2 but no checksum": `{"version":1,"nonce":"A","value":2}`,
		} {
			t.Run(fmt.Sprint(version, "/", name), func(t *testing.T) {
				memory := storetest.NewMemory()
				if err := census.RaiseFormat(t.Context(), memory, version); err != nil {
					t.Fatal(err)
				}
				runAt(t, memory, 0, func(s server) {
					s.create(app)
					memory.Lose(keys.Format)
					if damaged != "" {
						s.must(failure(memory.Swap(s.ctx, keys.Format, store.Absent, []byte(damaged))))
					}
					pushing := start(s.t, memory)
					pushing.round()
					equal(s, "version of a push", pushing.push(app, "main").Version, version)
					equal(s, "an upgrade is refused", errors.Is(failure(pushing.Upkeep.Upgrade(s.ctx)), store.ErrCorrupt), true)

					equal(s, "fixes", start(s.t, memory).repairStore(), 1)
					equal(s, "format", s.recordedFormat(), version)
				})
			})
		}
	}
}

func TestAFormatRecordThatWasSetBackIsRaisedAgain(t *testing.T) {
	run(t, func(s server, memory *storetest.Memory) {
		equal(s, "format of a new store", s.recordedFormat(), manifest.NewestVersion)
		s.create(app)
		memory.Lose(keys.Format)
		s.must(census.RaiseFormat(s.ctx, memory, manifest.Version1))

		equal(s, "fixes", start(s.t, memory).repairStore(), 1)
		equal(s, "format", s.recordedFormat(), manifest.NewestVersion)
	})
}

func TestAStoreThatLostItsFormatBeforeItsFirstRepositoryIsNotNew(t *testing.T) {
	run(t, func(s server, memory *storetest.Memory) {
		s.retain(day)
		memory.Lose(keys.Format)
		equal(s, "version", start(s.t, memory).create(app).Version, manifest.Version1)
	})
}
