package ranged_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"testing"
	"testing/iotest"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
)

// divided is a Source that hands out blocks of one size, and counts them.
type divided struct {
	ranged.Bytes
	blockSize int64
	reads     int
	err       error
}

func newDivided(size int, blockSize int64) *divided {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // It never fails.
	return &divided{Bytes: content, blockSize: blockSize}
}

func (d *divided) Block(_ context.Context, offset int64) (ranged.Block, error) {
	d.reads++
	start := offset - offset%d.blockSize
	return ranged.Block{Start: start, Data: d.Bytes[start:min(start+d.blockSize, d.Size())]}, d.err
}

func TestReadsReturnTheValuesBytes(t *testing.T) {
	const size = 3<<20 + 5
	random := rand.New(rand.NewPCG(1, 2))
	for _, blockSize := range []int64{1000, 64 << 10, 100_000, size} {
		source := newDivided(size, blockSize)
		want, reader := bytes.Clone(source.Bytes), ranged.NewReader(source)
		for range 500 {
			length := 4 + random.IntN(1<<random.IntN(18))
			offset := random.Int64N(int64(size - length + 1))
			got, err := reader.At(t.Context(), offset, length)
			number, numberErr := reader.Uint32(t.Context(), offset)
			rest, restErr := reader.From(t.Context(), offset)
			if err := errors.Join(err, numberErr, restErr); err != nil {
				t.Fatal(err)
			}
			if !bytes.Equal(got, want[offset:][:length]) || number != binary.BigEndian.Uint32(want[offset:]) || len(rest) == 0 || !bytes.HasPrefix(want[offset:], rest) {
				t.Fatalf("blocks of %d: wrong bytes at %d", blockSize, offset)
			}
		}
	}
}

func TestReaderAt(t *testing.T) {
	source := newDivided(1000, 64)
	reader := ranged.NewReader(source).ReaderAt(t.Context())
	if err := iotest.TestReader(io.NewSectionReader(reader, 0, source.Size()), source.Bytes); err != nil {
		t.Error(err)
	}
	if n, err := reader.ReadAt(make([]byte, 20), 990); n != 10 || !errors.Is(err, io.EOF) {
		t.Errorf("a read past the end returned %d bytes: %v", n, err)
	}
}

func TestAReadOutsideTheValueFails(t *testing.T) {
	reader := ranged.NewReader(newDivided(100, 64))
	for range 2 {
		for _, offset := range []int64{math.MinInt64, -1, 97, 100, math.MaxInt64} {
			if _, err := reader.At(t.Context(), offset, 4); !errors.Is(err, ranged.ErrOutOfRange) {
				t.Errorf("at %d: %v", offset, err)
			}
		}
		if _, err := reader.At(t.Context(), 96, 4); err != nil { // The second round begins with a block in hand.
			t.Error(err)
		}
	}
}

func TestRecentBlocksAreRemembered(t *testing.T) {
	const blockSize, blocks = 64 << 10, 10
	source := newDivided(blocks*blockSize, blockSize)
	reader := ranged.NewReader(source)
	for i := range int64(5 * blocks) {
		if _, err := reader.Uint32(t.Context(), i%blocks*blockSize+i); err != nil {
			t.Fatal(err)
		}
	}
	if source.reads > blocks+1 { // The first block is read before the Reader has slots.
		t.Errorf("%d blocks were read %d times", blocks, source.reads)
	}
}

func TestABlockThatFailedIsNotRemembered(t *testing.T) {
	source := newDivided(100, 64)
	source.err = errors.New("damaged")
	reader := ranged.NewReader(source)
	for range 2 {
		if _, err := reader.At(t.Context(), 0, 4); !errors.Is(err, source.err) {
			t.Errorf("got %v", err)
		}
	}
}
