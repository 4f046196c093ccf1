package blocktable_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/repo/format/blocktable"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// madeUp returns a value whose digests are all different.
func madeUp(name byte, size int64) blocktable.Value {
	value := blocktable.Value{Digest: manifest.Digest{name}, Size: size}
	for block := range blocktable.Blocks(size) {
		digest := manifest.Digest{name}
		binary.BigEndian.PutUint64(digest[24:], uint64(block+1))
		value.Blocks = append(value.Blocks, digest)
	}
	return value
}

func encode(values ...blocktable.Value) ([]byte, manifest.BlockTable) {
	table, head := blocktable.Encode(values...)
	return table, manifest.BlockTable{Table: manifest.Blob{Size: int64(len(table))}, Head: head}
}

func blobOf(value blocktable.Value) manifest.Blob {
	return manifest.Blob{Digest: value.Digest, Size: value.Size}
}

func page(table []byte, head blocktable.Head, number int) []byte {
	offset, size := head.PageRange(number)
	return table[offset : offset+size]
}

func TestHash(t *testing.T) {
	content := make([]byte, 17*blocktable.BlockSize+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // It never fails.
	for _, size := range []int{0, 1, blocktable.BlockSize, 16 * blocktable.BlockSize, len(content)} {
		var want []manifest.Digest
		for block := range slices.Chunk(content[:size], blocktable.BlockSize) {
			want = append(want, sha256.Sum256(block))
		}
		got, err := blocktable.Hash(io.NewSectionReader(bytes.NewReader(content), 0, int64(size)))
		if err != nil || got.Size != int64(size) || got.Digest != sha256.Sum256(content[:size]) || !slices.Equal(got.Blocks, want) {
			t.Errorf("the digests of %d bytes are wrong: %v", size, err)
		}
	}
	if _, err := blocktable.Hash(io.NewSectionReader(strings.NewReader("short"), 0, 6)); err == nil {
		t.Error("a value that ends early was hashed")
	}
}

func TestTheStoredForm(t *testing.T) {
	value := madeUp(7, 1)
	table, name := encode(value)
	pageDigest := sha256.Sum256(value.Blocks[0][:])
	head := "524b4254" + "01" + "01" + value.Digest.String() + "0000000000000001" + hex.EncodeToString(pageDigest[:])
	if got := hex.EncodeToString(table); got != head+value.Blocks[0].String() || name.Head != sha256.Sum256(table[:len(head)/2]) {
		t.Errorf("got %s", got)
	}
}

func TestEveryBlockIsFound(t *testing.T) {
	values := []blocktable.Value{madeUp(1, 1), madeUp(2, 0), madeUp(3, 2047*blocktable.BlockSize), madeUp(4, 3000*blocktable.BlockSize+1)}
	table, name := encode(values...)
	head, err := blocktable.ParseHead(table[:blocktable.MaxHeadSize(name.Table.Size)], name)
	if err != nil || head.Pages() != 3 {
		t.Fatalf("%d pages: %v", head.Pages(), err)
	}
	for number := range head.Pages() {
		if err := head.CheckPage(number, page(table, head, number)); err != nil {
			t.Error(err)
		}
	}
	for _, value := range values {
		for block, want := range value.Blocks {
			if place, ok := head.Find(blobOf(value), int64(block)); !ok || place.DigestIn(page(table, head, place.Page)) != want {
				t.Fatalf("block %d of value %d has the wrong digest", block, value.Digest[0])
			}
		}
		_, pastEnd := head.Find(blobOf(value), int64(len(value.Blocks)))
		_, otherSize := head.Find(manifest.Blob{Digest: value.Digest, Size: value.Size + 1}, 0)
		_, otherValue := head.Find(manifest.Blob{Size: value.Size}, 0)
		if pastEnd || otherSize || otherValue {
			t.Errorf("a block that the table does not cover was found near value %d", value.Digest[0])
		}
	}
}

func TestEveryFlippedByteIsNoticed(t *testing.T) {
	table, name := encode(madeUp(1, 100_000), madeUp(2, 5))
	for i := range table {
		damaged := bytes.Clone(table)
		damaged[i] ^= 0x80
		head, err := blocktable.ParseHead(damaged, name)
		if err == nil && head.CheckPage(0, page(damaged, head, 0)) == nil {
			t.Errorf("a change of byte %d went unnoticed", i)
		}
		if errors.Is(err, codec.ErrNewer) != (i == 4) {
			t.Errorf("a change of byte %d: %v", i, err)
		}
	}
}

// The fuzzer supplies the right digest for whatever head it makes, so that the digest protects nothing.
func FuzzParseHead(f *testing.F) {
	table, _ := encode(madeUp(1, 100_000), madeUp(2, 5))
	f.Add(table, uint16(len(table)-3*sha256.Size), int64(len(table)))
	f.Add([]byte("RKBT\x01\x00"), uint16(6), int64(6))
	f.Fuzz(func(t *testing.T, table []byte, headSize uint16, tableSize int64) {
		name := manifest.BlockTable{Table: manifest.Blob{Size: tableSize}, Head: sha256.Sum256(table[:min(int(headSize), len(table))])}
		head, err := blocktable.ParseHead(table, name)
		if err != nil {
			return
		}
		if int64(len(head.Bytes())) > blocktable.MaxHeadSize(tableSize) {
			t.Fatalf("a head of %d bytes in a table of %d", len(head.Bytes()), tableSize)
		}
		for entry := range slices.Chunk(table[6:6+40*int(table[5])], 40) {
			blob := manifest.Blob{Digest: manifest.Digest(entry), Size: int64(binary.BigEndian.Uint64(entry[32:]))}
			place, ok := head.Find(blob, blocktable.Blocks(blob.Size)-1)
			if ok != (blob.Size > 0) || ok && place.Page >= head.Pages() {
				t.Fatalf("the last block of %d bytes is at %v, %t", blob.Size, place, ok)
			}
			if ok {
				_, size := head.PageRange(place.Page)
				place.DigestIn(make([]byte, size)) // It panics if the place is outside its page.
			}
		}
	})
}
