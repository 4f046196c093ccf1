// Package protocol reads the requests and writes the answers of Git's wire
// protocol, versions 0 and 2. It knows nothing of storage or transport.
//
// A Listing writes the advertisement that begins a session. ReadPush reads a push's commands.
// ParseRequest reads a version 2 request, which becomes an LsRefs or a Fetch. A version 0 fetch
// becomes a Fetch too: through ParseFetchV0 over HTTP, and through a Negotiation over SSH. The
// answer to a Fetch is its Preamble, and perhaps a pack and its End.
package protocol

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
)

const agent = "agent=refkeeper"

var (
	// ErrMalformed means that a request breaks the protocol.
	ErrMalformed = fault.New(fault.BadRequest, "malformed request")
	// ErrTooLarge means that a request exceeds one of the operator's limits.
	ErrTooLarge = fault.New(fault.TooLarge, "the request is too large")
)

// Version is a version of the wire protocol.
type Version int

// The versions that are served. Version 1 is version 0 with a banner, and a
// client that asks for it accepts version 0.
const (
	V0 Version = 0
	V2 Version = 2
)

// ParseVersion reads the value of a Git-Protocol header.
func ParseVersion(parameters string) Version {
	for parameter := range strings.SplitSeq(parameters, ":") {
		if parameter == "version=2" {
			return V2
		}
	}
	return V0
}

// ErrorLine returns the packet that makes a client stop and show message.
func ErrorLine(message string) []byte {
	return pktline.AppendLine(nil, "ERR ", OneLine(message))
}

// OneLine makes a message safe for a packet and for the terminal that shows it.
func OneLine(message string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, message)
}

func malformed(what, line string) error {
	return fmt.Errorf("%w: %s %.100q", ErrMalformed, what, line)
}

// readList calls visit for each line up to the next flush or delimiter, and returns that packet's
// kind.
func readList(r *pktline.Reader, visit func(line string) error) (pktline.Kind, error) {
	for {
		kind, line, err := r.Line()
		switch {
		case errors.Is(err, io.EOF):
			return 0, fmt.Errorf("%w: it ends inside a list", ErrMalformed)
		case errors.Is(err, pktline.ErrMalformed):
			return 0, fmt.Errorf("%w: %w", ErrMalformed, err)
		case err != nil || kind != pktline.KindData:
			return kind, err
		}
		if err := visit(line); err != nil {
			return 0, err
		}
	}
}

// readToFlush is like readList, for a list that must end with a flush.
func readToFlush(r *pktline.Reader, visit func(line string) error) error {
	kind, err := readList(r, visit)
	if err == nil && kind != pktline.KindFlush {
		return fmt.Errorf("%w: a delimiter where a flush belongs", ErrMalformed)
	}
	return err
}

// packetWriter batches packets into large writes, and keeps the first error.
type packetWriter struct {
	w   io.Writer
	buf []byte
	err error
}

func (out *packetWriter) line(parts ...string) {
	out.buf = pktline.AppendLine(out.buf, parts...)
	out.writeIfFull()
}

// refLine writes a line that begins with an id. It allocates nothing, since there may be millions
// of refs. The parts must fit in a packet, as a ref's name does.
func (out *packetWriter) refLine(f object.Format, id object.ID, parts ...string) {
	start := len(out.buf)
	out.buf = f.AppendID(pktline.Begin(out.buf), id)
	for _, part := range parts {
		out.buf = append(out.buf, part...)
	}
	out.buf = pktline.End(append(out.buf, '\n'), start)
	out.writeIfFull()
}

func (out *packetWriter) writeIfFull() {
	if len(out.buf) >= 32<<10 {
		out.write()
	}
}

func (out *packetWriter) write() {
	if out.err == nil {
		_, out.err = out.w.Write(out.buf)
	}
	out.buf = out.buf[:0]
}

// finish ends the list with a flush, and returns the first error of any write.
func (out *packetWriter) finish() error {
	out.buf = append(out.buf, pktline.Flush...)
	out.write()
	return out.err
}
