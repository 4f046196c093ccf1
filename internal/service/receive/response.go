package receive

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/keepalive"
	"github.com/refkeeper/refkeeper/internal/base/trace"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/repo/push"
	"github.com/refkeeper/refkeeper/internal/repo/quarantine"
	"github.com/refkeeper/refkeeper/internal/service/disclose"
	"github.com/refkeeper/refkeeper/internal/store"
)

// response writes to a pushing client, using the capabilities that the client chose.
type response struct {
	request   *protocol.Push
	w         keepalive.Flusher
	trace     *trace.Request
	sender    *keepalive.Sender // It is nil until the whole request has been read.
	staysOpen bool              // The client keeps its stream open after the request.
	// target is nil until the push's repository has been looked up.
	target *push.Target
	// inPlace has the commands that findInPlace made into ones that change nothing.
	inPlace map[protocol.Command]bool
	// landing is nil unless the push has one.
	landing *landingCommand
	// notice is shown to the user along with the report, even if the client has asked for quiet. Git does that
	// whenever its standard error is not a terminal.
	notice string
}

// keepAlive sends empty packets, if there is a sideband, until it is stopped.
func (r *response) keepAlive(every time.Duration) *keepalive.Sender {
	r.sender = &keepalive.Sender{}
	if r.request.Sideband {
		r.sender = keepalive.Start(r.w, every, pktline.Data.Append(nil, nil))
	}
	return r.sender
}

// progress returns a writer of progress messages, or nil if the client wants none. Nothing may be
// written to it before keepAlive is called.
func (r *response) progress() io.Writer {
	if !r.request.Sideband || r.request.Quiet {
		return nil
	}
	return progressWriter{r}
}

type progressWriter struct{ *response }

func (p progressWriter) Write(text []byte) (int, error) {
	p.sender.Send(pktline.Progress.Append(nil, text))
	return len(text), nil
}

// logOutcome records in the request's trace what the client is about to be told.
func (r *response) logOutcome(verdicts []error, refusal error) {
	r.trace.SetIsWrite(true)
	first := slices.IndexFunc(verdicts, func(verdict error) bool { return verdict != nil })
	switch {
	case errors.As(refusal, new(*quarantine.BadPack)), errors.Is(refusal, stock.ErrBrokenLink):
		r.trace.Refuse(refusal)
	case refusal != nil:
		r.trace.Fail(refusal)
	case first >= 0:
		r.trace.Refuse(fmt.Errorf("%s: %w", r.request.Commands[first].Ref, verdicts[first]))
	}
}

// abort ends the push without a verdict on any command.
func (r *response) abort(err error) error {
	if !r.request.Sideband {
		return err
	}
	_, err = r.w.Write(pktline.Fatal.Append(nil, []byte(r.errorText(err)+"\n")))
	return err
}

// report gives each command its verdict. If refusal is not nil, it is the verdict of every command.
func (r *response) report(verdicts []error, refusal error) error {
	refusalText := r.errorText(refusal)
	reason := func(i int) string {
		if refusal != nil {
			return refusalText
		}
		return r.errorText(verdicts[i])
	}
	unpackError := ""
	if errors.As(refusal, new(*quarantine.BadPack)) {
		unpackError = refusalText
	}
	if !r.request.Sideband {
		if !r.request.Report {
			return nil
		}
		return r.request.WriteReport(r.w, unpackError, reason, r.landing.rewritten)
	}
	// A client that is still sending its pack shows a message at once, and may never read the report.
	stillSending := r.sender == nil
	if refusal != nil && (stillSending || !r.request.Report) {
		if _, err := r.w.Write(pktline.Progress.Append(nil, []byte("error: "+refusalText+"\n"))); err != nil {
			return err
		}
	}
	if r.notice != "" {
		if _, err := io.WriteString(pktline.Progress.Writer(r.w), r.notice); err != nil {
			return err
		}
	}
	if r.request.Report {
		if err := r.request.WriteReport(pktline.Data.Writer(r.w), unpackError, reason, r.landing.rewritten); err != nil {
			return err
		}
	}
	_, err := io.WriteString(r.w, pktline.Flush)
	return err
}

// errorText returns the line that tells the client of err, or "" for nil.
func (r *response) errorText(err error) string {
	switch {
	case err == nil:
		return ""
	case r.request.Shallow && errors.Is(err, stock.ErrBrokenLink):
		return r.trace.AppendID("shallow update not allowed")
	case errors.Is(err, syscall.ENOSPC):
		return r.trace.AppendID("the server's disk is full")
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, store.ErrUnknown), errors.Is(err, store.ErrCorrupt):
		// Even if the outcome of a write to the store is unknown, the push is known to have failed.
		return r.trace.AppendID("the push could not be stored: " + protocol.OneLine(disclose.Error(r.trace, err).Error()))
	}
	return r.trace.AppendID(protocol.OneLine(disclose.Error(r.trace, err).Error()))
}
