package blocktable

import (
	"crypto/sha256"
	"io"
	"slices"
	"sync"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// hashChunk is how many bytes Hash reads at a time. It is a whole number of blocks.
const hashChunk = 16 * BlockSize

// Hash returns the digests of a value and of its blocks. It reads the value once, and computes the
// two side by side.
func Hash(content *io.SectionReader) (Value, error) {
	value := Value{Size: content.Size()}
	whole := sha256.New()
	buffer := make([]byte, min(value.Size, hashChunk))
	for offset := int64(0); offset < value.Size; offset += hashChunk {
		chunk := buffer[:min(value.Size-offset, hashChunk)]
		if n, err := content.ReadAt(chunk, offset); n < len(chunk) {
			return Value{}, err
		}
		var hashing sync.WaitGroup
		hashing.Go(func() { whole.Write(chunk) })
		for block := range slices.Chunk(chunk, BlockSize) {
			value.Blocks = append(value.Blocks, sha256.Sum256(block))
		}
		hashing.Wait()
	}
	value.Digest = manifest.Digest(whole.Sum(nil))
	return value, nil
}
