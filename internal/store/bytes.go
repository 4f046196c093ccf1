package store

import (
	"bytes"
	"io"
)

// Bytes presents data as a value for Create.
func Bytes(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}
