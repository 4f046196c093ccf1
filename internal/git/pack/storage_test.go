package pack

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// tinyBlockSize is so small that every kind of field lies across two blocks somewhere.
const tinyBlockSize = 7

var errTestDamage = errors.New("damaged")

// testStorage is a pack in tiny blocks. It is always cold, so that its readers prefetch.
type testStorage struct {
	Storage
	parts           [OrderPart + 1][]byte
	deltaSearchDone bool
	// blocksRead counts the calls of Block for each part.
	blocksRead [OrderPart + 1]int
	blockSize  int64
	// dataErr, unless it is nil, is the result of every read of the pack itself.
	dataErr error
}

func newTestStorage(t testing.TB, p Pack) *testStorage {
	data := make([]byte, p.Size)
	_, err := p.Data.ReadAt(data, 0)
	check(t, err)
	parts := [...][]byte{data, p.Index.Bytes(), p.Index.OrderTable()}
	return &testStorage{Storage: p.Storage(), parts: parts, deltaSearchDone: true, blockSize: tinyBlockSize}
}

func (s *testStorage) DeltaSearchDone() bool        { return s.deltaSearchDone }
func (s *testStorage) Open(part Part) ranged.Source { return testSource{s.parts[part], s, part} }

func (s *testStorage) Damaged(part Part, err error) error {
	return fmt.Errorf("part %d is %w: %w", part, errTestDamage, err)
}

type testSource struct {
	ranged.Bytes
	storage *testStorage
	part    Part
}

func (testSource) Missed() bool { return true }

func (s testSource) Block(_ context.Context, offset int64) (ranged.Block, error) {
	s.storage.blocksRead[s.part]++
	if s.part == DataPart && s.storage.dataErr != nil {
		return ranged.Block{}, s.storage.dataErr
	}
	start := offset - offset%s.storage.blockSize
	end := min(start+s.storage.blockSize, s.Size())
	return ranged.Block{Start: start, Data: s.Bytes[start:end:end]}, nil
}

func setOf(t testing.TB, f object.Format, packs ...Pack) *Set {
	var storages []Storage
	for _, p := range packs {
		storages = append(storages, newTestStorage(t, p))
	}
	return NewSet(f, storages)
}

func numberOf(t testing.TB, s *Set, id object.ID) Number {
	t.Helper()
	n, err := s.Number(t.Context(), id)
	check(t, err)
	return n
}
