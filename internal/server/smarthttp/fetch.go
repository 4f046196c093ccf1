package smarthttp

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/refkeeper/refkeeper/internal/access"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/share"
	"github.com/refkeeper/refkeeper/internal/upload"
)

// part is how much of a request is read at a time.
const part = 1 << 20

// fetch holds a request in memory, where a little gzip can take a lot. So it reads
// past the first part only for one who may read the repository, and only
// while there is room.
func (h Handler) fetch(ctx context.Context, open upload.Opener, version protocol.Version, body io.Reader, e *httpio.Exchange) error {
	var request bytes.Buffer
	room, held := h.forKnown, int64(0)
	if access.From(ctx).Anonymous() {
		room = h.forAnonymous
	}
	defer func() { room.Release(held) }()
	for limit := h.node.Receive.MaxRequestSize; ; {
		switch n, err := request.ReadFrom(io.LimitReader(body, part)); {
		case err != nil:
			return fmt.Errorf("%w: %w", httpio.ErrBadRequest, err)
		case int64(request.Len()) > limit:
			return fmt.Errorf("%w: it has more than %d bytes (see the server's --max-request-size)", protocol.ErrTooLarge, limit)
		case n < part:
			return h.node.Upload.Answer(ctx, open, version, request.Bytes(), e)
		case request.Len() == part:
			if _, err := open(); err != nil {
				return err
			}
		}
		if !room.TryAcquire(part) {
			return share.ErrBusy
		}
		held += part
	}
}
