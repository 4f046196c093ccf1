package pack

import (
	"encoding/binary"
	"errors"
	"hash"
	"hash/adler32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zlib"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// maxDeflateRatio is the most bytes that one compressed byte can inflate to.
const maxDeflateRatio = 1032

// inflater reads an entry's zlib stream and not a byte more.
//
// It handles the zlib frame itself because the library's reader accepts a stream
// that asks for an empty dictionary, which git could never read back.
type inflater struct {
	source  flate.Reader
	stream  io.ReadCloser
	adler   hash.Hash32
	scratch [32 << 10]byte
}

var inflaters = sync.Pool{New: func() any {
	return &inflater{stream: flate.NewReader(nil), adler: adler32.New()}
}}

func newInflater() *inflater {
	return inflaters.Get().(*inflater)
}

func (z *inflater) release() {
	z.source = nil
	inflaters.Put(z)
}

var errWrongSize = invalid("an entry's data is not of the size that it declares")

// inflate returns a whole stream, which must hold size bytes.
func (z *inflater) inflate(r flate.Reader, size int64) ([]byte, error) {
	if err := z.begin(r); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if err := z.fill(data); err != nil {
		return nil, err
	}
	return data, z.finish(0)
}

// begin checks the zlib header of the stream that r is at, and starts to inflate the stream.
func (z *inflater) begin(r flate.Reader) error {
	const deflateMethod, maxWindow, needsDictionary = 8, 7, 0x20
	header := z.scratch[:2]
	if _, err := io.ReadFull(r, header); err != nil {
		return classifyReadError(err)
	}
	method := header[0] & 15
	window := header[0] >> 4
	checkBitsMatch := binary.BigEndian.Uint16(header)%31 == 0
	if method != deflateMethod || window > maxWindow || header[1]&needsDictionary != 0 || !checkBitsMatch {
		return classifyReadError(zlib.ErrHeader)
	}
	z.source = r
	z.adler.Reset()
	return z.stream.(flate.Resetter).Reset(r, nil)
}

// fill inflates the next len(p) bytes.
func (z *inflater) fill(p []byte) error {
	for len(p) > 0 {
		n, err := z.stream.Read(p)
		z.adler.Write(p[:n])
		p = p[n:]
		if len(p) > 0 && err != nil {
			if errors.Is(err, io.EOF) {
				return errWrongSize
			}
			return classifyReadError(err)
		}
	}
	return nil
}

// readDeltaHeader inflates the start of a delta of deltaSize bytes. It returns the size of the
// delta's result, and how many bytes of the delta remain.
func (z *inflater) readDeltaHeader(deltaSize int64) (resultSize, unread int64, err error) {
	header := z.scratch[:min(deltaSize, maxDeltaHeader)]
	if err := z.fill(header); err != nil {
		return 0, 0, err
	}
	d, err := parseDelta(header)
	return d.resultSize, deltaSize - int64(len(header)), err
}

// finish discards the rest of the stream, which must be exactly unread bytes, and verifies its checksum.
func (z *inflater) finish(unread int64) error {
	for ; unread > 0; unread -= int64(len(z.scratch)) {
		if err := z.fill(z.scratch[:min(unread, int64(len(z.scratch)))]); err != nil {
			return err
		}
	}
	if n, err := z.stream.Read(z.scratch[:1]); n > 0 {
		return errWrongSize
	} else if !errors.Is(err, io.EOF) {
		return classifyReadError(err)
	}
	if _, err := io.ReadFull(z.source, z.scratch[:4]); err != nil {
		return classifyReadError(err)
	}
	if binary.BigEndian.Uint32(z.scratch[:]) != z.adler.Sum32() {
		return classifyReadError(zlib.ErrChecksum)
	}
	return nil
}

var deflaters = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}

// fastDeflaters are for entries that are sent and not stored. Their output is about a tenth larger, and takes
// less time.
var fastDeflaters = sync.Pool{New: func() any {
	z, _ := zlib.NewWriterLevel(nil, 3) // That level is valid.
	return z
}}

// writeUndeltified writes an entry that holds the whole object, and no delta.
func writeUndeltified(w io.Writer, o object.Object) error { return writeWholeWith(&deflaters, w, o) }

func writeWholeWith(writers *sync.Pool, w io.Writer, o object.Object) error {
	if _, err := w.Write(appendKindAndSize(nil, kind(o.Type), int64(len(o.Data)))); err != nil {
		return err
	}
	return deflateWith(writers, w, o.Data)
}

// deflateWith writes data as a zlib stream.
func deflateWith(writers *sync.Pool, w io.Writer, data []byte) error {
	z := writers.Get().(*zlib.Writer)
	defer writers.Put(z)
	z.Reset(w)
	if _, err := z.Write(data); err != nil {
		return err
	}
	return z.Close()
}
