package load

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"fmt"

	"github.com/klauspost/compress/zlib"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// appendHeader begins a pack entry whose data has this size before compression.
func appendHeader(pack *bytes.Buffer, kind byte, size int) {
	first := kind<<4 | byte(size&15)
	if size < 16 {
		pack.WriteByte(first)
		return
	}
	pack.Write(binary.AppendUvarint([]byte{0x80 | first}, uint64(size>>4)))
}

// appendDistance appends how many bytes before an offset delta its base begins.
func appendDistance(pack *bytes.Buffer, distance int) {
	var encoded [binary.MaxVarintLen64]byte
	at := len(encoded) - 1
	encoded[at] = byte(distance & 0x7f)
	for rest := distance >> 7; rest > 0; rest >>= 7 {
		rest--
		at--
		encoded[at] = 0x80 | byte(rest&0x7f)
	}
	pack.Write(encoded[at:])
}

func appendDeflated(pack *bytes.Buffer, deflate *zlib.Writer, data []byte) {
	deflate.Reset(pack)
	_, _ = deflate.Write(data) // A write to a buffer cannot fail.
	_ = deflate.Close()
}

// hash returns an object's id. For speed, it leaves out the SHA-1 collision detection that a server must use.
func hash(t object.Type, data []byte) object.ID {
	sum := sha1.Sum(append(fmt.Appendf(nil, "%s %d\x00", t, len(data)), data...))
	return object.ID(sum[:])
}
