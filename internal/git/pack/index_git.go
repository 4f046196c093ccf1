package pack

import (
	"errors"
	"io"

	"github.com/refkeeper/refkeeper/internal/base/codec"
)

// GitIndexSize returns the size of git's file within a stored index of count objects.
func GitIndexSize(storedSize int64, count int) int64 {
	return storedSize - int64(len(indexHeader)) - int64(count)
}

// GitIndexIn returns what GitBytes would, for a stored index of count objects that is not in memory.
// It checks only the header.
func GitIndexIn(stored *io.SectionReader, count int) (*io.SectionReader, error) {
	head := make([]byte, len(indexHeader+indexSignature)+fanoutSize)
	size := GitIndexSize(stored.Size(), count)
	if size < int64(len(head)) {
		return nil, errBadIndex
	}
	if _, err := stored.ReadAt(head, 0); err != nil {
		return nil, err
	}
	rest, err := codec.CutHeader("index", head, indexMagic, indexVersion)
	if errors.Is(err, codec.ErrNewer) {
		return nil, err
	}
	if err != nil || int(uint32At(rest[len(indexSignature):], 255)) != count {
		return nil, errBadIndex
	}
	return io.NewSectionReader(stored, int64(len(indexHeader)), size), nil
}
