// Package pktline reads and writes Git's packet framing: four hexadecimal digits
// of length, which count themselves, and then the payload.
package pktline

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

const (
	headerSize = 4
	// MaxPayload is the most that one packet carries.
	MaxPayload = 65520 - headerSize
	// Flush is the packet that ends a list.
	Flush = "0000"
	// Delimiter is the packet that separates the sections of a version 2 message.
	Delimiter = "0001"
)

// ErrMalformed means that the input is not a sequence of packets.
var ErrMalformed = errors.New("malformed packet")

// Kind says whether a packet holds data, or is one of the control packets.
type Kind int

// The kinds of packet.
const (
	KindData Kind = iota
	KindFlush
	KindDelimiter
)

// Reader reads packets, and never a byte beyond the packet that it returns.
type Reader struct {
	r   io.Reader
	buf []byte
}

// NewReader returns a Reader of r, which should be buffered.
func NewReader(r io.Reader) *Reader {
	return &Reader{r: r, buf: make([]byte, 0, 256)}
}

// Next returns a packet, whose payload is valid until the next call. The error
// is io.EOF only if the input ends between packets.
func (r *Reader) Next() (Kind, []byte, error) {
	header := r.buf[:headerSize]
	if _, err := io.ReadFull(r.r, header); err != nil {
		return 0, nil, wrapTruncation(err)
	}
	kind, size, err := parseHeader(header)
	if err != nil || kind != KindData {
		return kind, nil, err
	}
	r.buf = slices.Grow(r.buf, size)
	payload := r.buf[:size-headerSize]
	_, err = io.ReadFull(r.r, payload)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return KindData, payload, wrapTruncation(err)
}

// parseHeader returns the size of the whole packet.
func parseHeader(header []byte) (Kind, int, error) {
	size, err := strconv.ParseUint(string(header), 16, 16)
	switch {
	case err == nil && size == 0:
		return KindFlush, headerSize, nil
	case err == nil && size == 1:
		return KindDelimiter, headerSize, nil
	case err != nil || size < headerSize || size > headerSize+MaxPayload:
		return 0, 0, fmt.Errorf("%w: %q is not a packet length", ErrMalformed, header)
	}
	return KindData, int(size), nil
}

// Line is like Next, for text. It drops the final line feed, which is optional.
func (r *Reader) Line() (Kind, string, error) {
	kind, payload, err := r.Next()
	return kind, strings.TrimSuffix(string(payload), "\n"), err
}

func wrapTruncation(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: the input ends inside a packet", ErrMalformed)
	}
	return err
}

// Begin starts a packet in dst. The caller appends the payload and then calls
// End with the length that dst had before.
func Begin(dst []byte) []byte {
	return append(dst, Flush...)
}

// End completes the packet that begins at dst[start].
func End(dst []byte, start int) []byte {
	const digits = "0123456789abcdef"
	size := len(dst) - start
	for i := range headerSize {
		dst[start+i] = digits[size>>(12-4*i)&15]
	}
	return dst
}

// AppendLine appends one packet holding the parts and a line feed. Text that
// does not fit in a packet is cut off.
func AppendLine(dst []byte, parts ...string) []byte {
	start := len(dst)
	dst = Begin(dst)
	for _, part := range parts {
		dst = append(dst, part...)
	}
	dst = dst[:min(len(dst), start+headerSize+MaxPayload-1)]
	return End(append(dst, '\n'), start)
}
