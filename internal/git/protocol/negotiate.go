package protocol

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
)

// enoughCommon is how many common commits end a negotiation on a connection. Clients offer their
// newest first, so more would hardly shrink the pack.
const enoughCommon = 1024

// ackStyle is how a version 0 client wants its haves acknowledged.
type ackStyle uint8

const (
	ackFirst    ackStyle = iota
	ackEach              // The capability multi_ack.
	ackDetailed          // The capability multi_ack_detailed.
)

// Negotiation reads a version 0 fetch. On a connection such as SSH, the client sends each want and have
// only once, so the Negotiation collects them into one Fetch.
type Negotiation struct {
	// Fetch asks for the shallow boundary until the client is done, and then for the pack.
	Fetch   *Fetch
	packets *pktline.Reader
}

// ReadWants begins a Negotiation, by reading the client's first list.
func ReadWants(r io.Reader, f object.Format) (*Negotiation, error) {
	n := &Negotiation{Fetch: &Fetch{Version: V0, format: f}, packets: pktline.NewReader(r)}
	return n, readToFlush(n.packets, n.Fetch.addFirstListLine)
}

// addFirstListLine adds a line from before the first flush. There, capabilities may follow a want.
func (f *Fetch) addFirstListLine(line string) error {
	words := strings.Fields(line)
	switch {
	case len(words) > 0 && words[0] == "have":
		return malformed("expected a want, got", line)
	case len(words) <= 2 || words[0] != "want":
		return f.addLine(strings.TrimSuffix(line, " "))
	}
	for _, word := range words[2:] {
		if format, ok := strings.CutPrefix(word, "object-format="); ok && format != string(f.format) {
			return malformed("the repository's object format is "+string(f.format)+", not", format)
		}
		f.addCapability(word)
	}
	return f.addID(&f.Wants, words[1], line)
}

func (f *Fetch) addCapability(word string) {
	switch word {
	case "multi_ack":
		f.acks = max(f.acks, ackEach)
	case "multi_ack_detailed":
		f.acks = ackDetailed
	case "no-done":
		f.sendsWhenReady = true
	case "side-band":
		f.packetSize = max(f.packetSize, smallPacket)
	case "side-band-64k":
		f.packetSize = largePacket
	default:
		f.addOption(word)
	}
}

// ReadHaves reads the client's next round, and reports whether that is its last.
func (n *Negotiation) ReadHaves() (haves []object.ID, isLast bool, _ error) {
	for {
		kind, line, err := n.packets.Line()
		if errors.Is(err, io.EOF) && len(haves) > 0 {
			return nil, false, fmt.Errorf("%w: it ends inside a list", ErrMalformed)
		}
		if err != nil || line == "done" || kind == pktline.KindFlush {
			return haves, line == "done", err
		}
		text, isHave := strings.CutPrefix(line, "have ")
		if !isHave || n.Fetch.addID(&haves, text, line) != nil {
			return nil, false, malformed("expected a have or done, got", line)
		}
	}
}

// Acknowledge returns the answer to a round on a connection. common are the round's haves that the server
// has too.
func (n *Negotiation) Acknowledge(common []object.ID, isLast bool) []byte {
	f := n.Fetch
	f.Haves = append(f.Haves, common...)
	if isLast {
		f.stage = acknowledged
	}
	ready := len(f.Haves) >= enoughCommon && !f.sendsWhenReady
	return f.appendAcksV0(nil, len(f.Haves)-len(common), ready)
}

// appendAcksV0 answers a round, whose common haves are those of the fetch from the place first on.
func (f *Fetch) appendAcksV0(answer []byte, first int, ready bool) []byte {
	for i, id := range f.Haves[first:] {
		switch {
		case f.acks == ackDetailed:
			answer = pktline.AppendLine(answer, "ACK ", id.String(), " common")
		case f.acks == ackEach:
			answer = pktline.AppendLine(answer, "ACK ", id.String(), " continue")
		case first+i == 0:
			answer = pktline.AppendLine(answer, "ACK ", id.String())
		}
	}
	if len(f.Haves) == 0 {
		return pktline.AppendLine(answer, "NAK")
	}
	last := f.Haves[len(f.Haves)-1].String()
	switch {
	case f.acks == ackFirst:
		return answer
	case f.stage >= done:
		return pktline.AppendLine(answer, "ACK ", last)
	case !ready || f.acks != ackDetailed:
		return pktline.AppendLine(answer, "NAK")
	}
	answer = pktline.AppendLine(answer, "ACK ", last, " ready")
	answer = pktline.AppendLine(answer, "NAK")
	if f.sendsWhenReady {
		answer = pktline.AppendLine(answer, "ACK ", last)
	}
	return answer
}
