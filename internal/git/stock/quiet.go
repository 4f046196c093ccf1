package stock

import (
	"io"
	"regexp"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/pktline"
)

// complaint finds the lines of pack-objects that it also writes when it is quiet.
var complaint = regexp.MustCompile(`(?:warning|error|fatal): [^\r\n]*\n?`)

// quietWriter takes the progress out of upload-pack's answer.
type quietWriter struct {
	w io.Writer
	// keepAlive is how often a keep-alive takes the place of progress, beside which git sends none.
	keepAlive time.Duration

	lastWrite time.Time
	// partial is the start of a packet.
	partial []byte
	// bare says that packets have given way to a pack, as in version 0 without a sideband.
	bare bool
}

func (q *quietWriter) Write(p []byte) (int, error) {
	if q.bare {
		return q.w.Write(p)
	}
	q.partial = append(q.partial, p...)
	rest := q.partial
	for {
		size, payload, err := pktline.Measure(rest)
		switch {
		case err != nil:
			q.bare = true
			return len(p), q.send(rest)
		case size == 0:
			q.partial = append(q.partial[:0], rest...)
			return len(p), nil
		case len(payload) > 0 && payload[0] == byte(pktline.Progress):
			err = q.send(q.insteadOfProgress(payload[1:]))
		default:
			err = q.send(rest[:size])
		}
		if err != nil {
			return 0, err
		}
		rest = rest[size:]
	}
}

func (q *quietWriter) insteadOfProgress(text []byte) (packets []byte) {
	for _, line := range complaint.FindAll(text, -1) {
		packets = pktline.Progress.Append(packets, line)
	}
	if packets == nil && time.Since(q.lastWrite) >= q.keepAlive {
		return []byte(keepAlive)
	}
	return packets
}

func (q *quietWriter) send(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	q.lastWrite = time.Now()
	_, err := q.w.Write(data)
	return err
}
