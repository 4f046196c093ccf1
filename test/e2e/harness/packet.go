package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/pktline"
)

// These strings stand for the control packets in a list of lines.
const (
	Flush     = pktline.Flush
	Delimiter = pktline.Delimiter
)

// Packets frames each line, and passes Flush and Delimiter through.
func Packets(lines ...string) []byte {
	var out []byte
	for _, line := range lines {
		if line == Flush || line == Delimiter {
			out = append(out, line...)
		} else {
			out = fmt.Appendf(out, "%04x%s\n", len(line)+5, line)
		}
	}
	return out
}

// Answer is a stream of packets, sorted by band.
type Answer struct {
	// Lines are the packets outside any band, without their line feeds.
	Lines []string
	// Data, Progress and Fatal are bands 1, 2 and 3.
	Data            []byte
	Progress, Fatal string
	// Err is the text of an ERR packet.
	Err string
	// Longest is the length of the longest packet, with its header.
	Longest int
}

// String describes the answer for a failure message.
func (a Answer) String() string {
	return fmt.Sprintf("lines %.200q, %d bytes of data, ERR %q, band 3 %q", a.Lines, len(a.Data), a.Err, a.Fatal)
}

// ParseAnswer parses a response body. Like a real client, it fails on a packet that is cut short or too long,
// and on the response-end packet, which HTTP does not carry.
func ParseAnswer(body []byte) (Answer, error) {
	var a Answer
	for packets := pktline.NewReader(bytes.NewReader(body)); ; {
		switch kind, payload, err := packets.Next(); {
		case errors.Is(err, io.EOF):
			return a, nil
		case err != nil:
			return a, fmt.Errorf("%w in %.300q", err, body)
		case kind == pktline.KindFlush:
			a.Lines = append(a.Lines, Flush)
		case kind == pktline.KindDelimiter:
			a.Lines = append(a.Lines, Delimiter)
		default:
			a.add(string(payload))
		}
	}
}

func (a *Answer) add(payload string) {
	a.Longest = max(a.Longest, 4+len(payload))
	line := strings.TrimSuffix(payload, "\n")
	switch {
	case strings.HasPrefix(payload, "\x01"):
		a.Data = append(a.Data, payload[1:]...)
	case strings.HasPrefix(payload, "\x02"):
		a.Progress += payload[1:]
	case strings.HasPrefix(payload, "\x03"):
		a.Fatal += payload[1:]
	case strings.HasPrefix(payload, "ERR "):
		a.Err = line[len("ERR "):]
	default:
		a.Lines = append(a.Lines, line)
	}
}

// ComparableLines returns the lines with each run of "shallow" or "unshallow" lines sorted, since their order is free.
func (a Answer) ComparableLines() []string {
	lines := slices.Clone(a.Lines)
	for _, prefix := range []string{"shallow ", "unshallow "} {
		start := 0
		for i, line := range lines {
			if strings.HasPrefix(line, prefix) {
				slices.Sort(lines[start : i+1])
			} else {
				start = i + 1
			}
		}
	}
	return lines
}
