package stock

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/refkeeper/refkeeper/internal/git/pktline"
)

// RemoteArchive is one run of git archive --remote.
type RemoteArchive struct {
	// Request comes from protocol.ReadArchive.
	Request []byte
	// Head is the branch that HEAD is to name.
	Head    string
	MaxSize int64
}

// UploadArchive writes what git upload-archive would. That command only starts a
// writer and frames its output, and could do so before its memory was limited. So
// the writer is started here.
func (g *Git) UploadArchive(ctx context.Context, v *View, a RemoteArchive, w io.Writer) error {
	if err := v.SetHead(a.Head); err != nil {
		return err
	}
	// The empty packet shows that an error from now on belongs on a band.
	if _, err := w.Write(pktline.Data.Append(append(pktline.AppendLine(nil, "ACK"), pktline.Flush...), nil)); err != nil {
		return err
	}
	bands := &lockedWriter{w: w}
	err := g.runConfined(ctx, command{
		view: v, args: []string{"upload-archive--writer", "."}, kind: reading,
		stdin: bytes.NewReader(a.Request), progress: pktline.Progress.Writer(bands),
	}, &Bounded{W: pktline.Data.Writer(bands), Limit: a.MaxSize})
	if err == nil {
		_, err = io.WriteString(w, pktline.Flush)
	}
	return err
}

type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}
