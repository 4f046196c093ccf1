package protocol

import (
	"io"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
)

// These are the sizes of the largest packets with the capabilities side-band and side-band-64k.
const (
	smallPacket = 1000
	largePacket = 65520
	// bandOverhead is a packet's length and its band.
	bandOverhead = 5
)

// Boundary is how a client's shallow commits change.
type Boundary struct{ Shallow, Unshallow []object.ID }

// IsEmpty reports whether the fetch asks for nothing, so that it has no answer.
func (f *Fetch) IsEmpty() bool {
	return len(f.Wants) == 0 && (f.Version != V2 || f.sendsWhenReady)
}

// AsksIfReady reports whether the answer depends on whether the haves are enough to build a good pack.
func (f *Fetch) AsksIfReady() bool {
	if f.Version == V2 {
		return f.stage == negotiating && f.sendsWhenReady
	}
	return f.stage == negotiating && f.acks == ackDetailed
}

// GetsPack reports whether the answer has a pack.
func (f *Fetch) GetsPack(ready bool) bool { return f.stage >= done || ready && f.sendsWhenReady }

// NeedsBoundary reports whether the answer depends on the client's new shallow boundary.
func (f *Fetch) NeedsBoundary(ready bool) bool {
	return !f.Deepen.IsZero() && (f.Version != V2 || f.GetsPack(ready))
}

// AwaitsPack reports whether the client has been told everything that comes before the pack.
func (f *Fetch) AwaitsPack() bool { return f.stage == acknowledged }

// Preamble returns the answer up to the pack, or the whole answer if that has no pack.
func (f *Fetch) Preamble(ready bool, boundary Boundary) (answer []byte) {
	switch {
	case f.Version == V2:
		return f.preambleV2(ready, boundary)
	case f.stage == acknowledged:
		return nil
	case !f.Deepen.IsZero():
		answer = append(boundary.appendTo(answer, ""), pktline.Flush...)
	}
	if f.stage == listingWants {
		return answer
	}
	return f.appendAcksV0(answer, 0, ready)
}

func (f *Fetch) preambleV2(ready bool, boundary Boundary) (answer []byte) {
	band := ""
	if f.SidebandAll {
		band = string(rune(pktline.Data))
	}
	if f.stage == negotiating {
		answer = pktline.AppendLine(answer, band, "acknowledgments")
		if len(f.Haves) == 0 {
			answer = pktline.AppendLine(answer, band, "NAK")
		}
		for _, id := range f.Haves {
			answer = pktline.AppendLine(answer, band, "ACK ", id.String())
		}
		if !ready {
			return append(answer, pktline.Flush...)
		}
		answer = append(pktline.AppendLine(answer, band, "ready"), pktline.Delimiter...)
	}
	if len(f.Shallows) > 0 || !f.Deepen.IsZero() {
		answer = pktline.AppendLine(answer, band, "shallow-info")
		answer = append(boundary.appendTo(answer, band), pktline.Delimiter...)
	}
	return pktline.AppendLine(answer, band, "packfile")
}

func (b Boundary) appendTo(answer []byte, band string) []byte {
	for _, id := range b.Shallow {
		answer = pktline.AppendLine(answer, band, "shallow ", id.String())
	}
	for _, id := range b.Unshallow {
		answer = pktline.AppendLine(answer, band, "unshallow ", id.String())
	}
	return answer
}

// HasSideband reports whether the pack is sent in packets, between which there may be messages.
func (f *Fetch) HasSideband() bool { return f.packetSize > 0 }

// PackWriter returns a writer that sends a pack to w, and the size of write that suits it best. The caller
// must write End after the pack.
func (f *Fetch) PackWriter(w io.Writer) (_ io.Writer, writeSize int) {
	if !f.HasSideband() {
		return w, largePacket
	}
	size := f.packetSize - bandOverhead
	return pktline.Data.WriterOfSize(w, size), largePacket / f.packetSize * size
}

// End returns what follows the pack.
func (f *Fetch) End() []byte {
	if !f.HasSideband() {
		return nil
	}
	return []byte(pktline.Flush)
}
