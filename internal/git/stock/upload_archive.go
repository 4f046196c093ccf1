package stock

import (
	"bytes"
	"context"
	"io"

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

// UploadArchive writes the same output as git upload-archive, without the flush at its end. Each write is
// whole packets. That command only starts git upload-archive--writer and puts its output in packets. It
// could start that child before its own memory was limited, so UploadArchive starts the child directly.
func (g *Git) UploadArchive(ctx context.Context, v *View, a RemoteArchive, w io.Writer) error {
	if err := v.SetHead(a.Head); err != nil {
		return err
	}
	ack := append(pktline.AppendLine(nil, "ACK"), pktline.Flush...)
	if _, err := w.Write(ack); err != nil {
		return err
	}
	return g.runOnUserContent(ctx, command{
		view: v, args: []string{"upload-archive--writer", "."}, kind: reading,
		stdin: bytes.NewReader(a.Request), progress: pktline.Progress.Writer(w),
	}, &LimitedWriter{W: pktline.Data.Writer(w), Limit: a.MaxSize})
}
