package pktline

import (
	"io"
	"slices"
)

// Band is one of the streams that a sideband multiplexes.
type Band byte

// The bands.
const (
	Data     Band = 1
	Progress Band = 2
	Fatal    Band = 3
)

// Append appends as many packets as payload needs. An empty payload makes one
// empty packet, which serves as a keep-alive.
func (b Band) Append(dst, payload []byte) []byte {
	for {
		start := len(dst)
		size := min(len(payload), MaxPayload-1)
		dst = append(Begin(dst), byte(b))
		dst = End(append(dst, payload[:size]...), start)
		payload = payload[size:]
		if len(payload) == 0 {
			return dst
		}
	}
}

// Writer returns a writer whose bytes go to w on this band.
func (b Band) Writer(w io.Writer) io.Writer { return b.WriterOfSize(w, MaxPayload-1) }

// WriterOfSize is like Writer, but puts at most size of the bytes into one packet.
func (b Band) WriterOfSize(w io.Writer, size int) io.Writer {
	return &bandWriter{band: b, w: w, size: size}
}

type bandWriter struct {
	band    Band
	w       io.Writer
	size    int
	packets []byte
}

func (b *bandWriter) Write(p []byte) (int, error) {
	b.packets = b.packets[:0]
	for payload := range slices.Chunk(p, b.size) {
		b.packets = b.band.Append(b.packets, payload)
	}
	if _, err := b.w.Write(b.packets); err != nil {
		return 0, err
	}
	return len(p), nil
}
