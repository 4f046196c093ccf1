package upload

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/keepalive"
	"github.com/refkeeper/refkeeper/internal/base/share"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Connection carries all the requests of one client.
type Connection struct {
	// Open is called for each request, since the client decides how long the connection lasts.
	Open           Opener
	Version        protocol.Version
	MaxRequestSize int64

	In  *bufio.Reader
	Out keepalive.Flusher
}

// ServeConnection serves a fetch from its advertisement on, until the client has all that it wants.
func (s *Service) ServeConnection(ctx context.Context, c Connection) error {
	view, err := c.Open()
	if err == nil {
		err = advertise(ctx, view, c.Version, c.Out)
	}
	if err == nil && c.Version != protocol.V2 {
		err = s.negotiate(ctx, view, c)
	}
	for err == nil && c.Version == protocol.V2 {
		err = s.answerNext(ctx, c)
	}
	if errors.Is(err, io.EOF) && !errors.Is(err, store.ErrUnavailable) {
		return nil // A client may leave between any two packets.
	}
	return writeRequestError(ctx, c.Out, err)
}

// awaitRequest flushes the output, and waits for the client's next byte.
func (c Connection) awaitRequest() error {
	if err := c.Out.Flush(); err != nil {
		return err
	}
	_, err := c.In.Peek(1)
	return err
}

// answerNext serves one request in protocol version 2. It returns io.EOF if the client has no more.
func (s *Service) answerNext(ctx context.Context, c Connection) error {
	if err := c.awaitRequest(); err != nil {
		return err
	}
	input := s.Memory.Reader(share.CallerOf(ctx), c.requestReader())
	defer input.Close()
	request, err := readRequest(input)
	if err != nil {
		return err
	}
	if string(request) == pktline.Flush {
		return io.EOF
	}
	return s.Answer(ctx, c.Open, protocol.V2, request, c.Out)
}

// readRequest returns the packets up to and including a flush.
func readRequest(r io.Reader) ([]byte, error) {
	var request bytes.Buffer
	packets := pktline.NewReader(io.TeeReader(r, &request))
	for {
		if kind, _, err := packets.Next(); err != nil || kind == pktline.KindFlush {
			return request.Bytes(), err
		}
	}
}

// negotiate serves a fetch in protocol version 0. The client's haves are acknowledged round by round. The
// pack is then requested as one stateless fetch, so that it is cached and shared like one.
func (s *Service) negotiate(ctx context.Context, advertised *access.View, c Connection) error {
	if err := c.awaitRequest(); err != nil {
		return err
	}
	input := s.Memory.Reader(share.CallerOf(ctx), c.requestReader())
	defer input.Close()
	negotiation, err := protocol.ReadWants(input, advertised.Format)
	if err != nil || negotiation.Fetch.IsEmpty() {
		return err
	}
	view, err := c.viewToUse(advertised)
	if err != nil {
		return err
	}
	// This checks the wants, and sends the shallow boundary if the client waits for one.
	if err := s.fetch(ctx, c.Open, view, view, negotiation.Fetch, c.Out); err != nil {
		return err
	}
	for !negotiation.Fetch.AwaitsPack() {
		if err := negotiateRound(ctx, view, negotiation, c); err != nil {
			return err
		}
	}
	latest, err := c.viewToUse(view)
	if err != nil {
		return err
	}
	return s.fetch(ctx, c.Open, latest, view, negotiation.Fetch, c.Out) // The pack must fit that boundary.
}

// viewToUse returns an earlier view, unless the client has no grant, and so may be allowed to see less by now.
func (c Connection) viewToUse(earlier *access.View) (*access.View, error) {
	current, err := c.Open()
	if err != nil || current.Stranger() {
		return current, err
	}
	return earlier, nil
}

// negotiateRound reads one list of haves, and answers it.
func negotiateRound(ctx context.Context, view *access.View, negotiation *protocol.Negotiation, c Connection) error {
	if err := c.Out.Flush(); err != nil {
		return err
	}
	haves, isLast, err := negotiation.ReadHaves()
	if err != nil {
		return err
	}
	objects := view.ObjectsToFetch()
	defer objects.Close()
	common, err := keepVisible(ctx, objects, haves)
	if err != nil {
		return err
	}
	_, err = c.Out.Write(negotiation.Acknowledge(common, isLast))
	return err
}

// requestReader returns a reader for one request.
func (c Connection) requestReader() io.Reader {
	return &limitedReader{r: c.In, limit: c.MaxRequestSize}
}

type limitedReader struct {
	r           io.Reader
	limit, read int64
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	l.read += int64(n)
	if l.read > l.limit {
		return 0, fmt.Errorf("%w: it has more than %d bytes (see the server's --max-request-size)", protocol.ErrTooLarge, l.limit)
	}
	return n, err
}
