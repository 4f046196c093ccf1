// Package httpio has the parts that the HTTP front ends share. An Exchange holds a request and its
// response, Classify maps an error to a status, a Download sends users' content safely, and a Router
// finds routes.
package httpio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/trace"
)

// lingerTimeout is how long the rest of a refused request's body is read and discarded. Closing the
// connection while the client is still sending could reset it before the response arrives.
const lingerTimeout = 2 * time.Second

// silenceFactor multiplies the read timeout while the client builds its pack.
const silenceFactor = 60

// Exchange is one request and its response. Each read or write has its own deadline, so a transfer may
// take any time as long as it makes progress.
type Exchange struct {
	http.ResponseWriter
	// Request is the client's request. Read its body from the Exchange, and use Ctx as its context.
	Request *http.Request
	// Ctx ends when the client hangs up, and carries Trace.
	Ctx   context.Context
	Trace *trace.Request
	// Caller is anonymous until SetCaller is called.
	Caller access.Caller

	control *http.ResponseController
	body    io.Reader
	stall   time.Duration
	// readTimeout is the current timeout for one read.
	readTimeout time.Duration

	isDownload bool

	// readErr is io.EOF once the whole body is read.
	readErr error
	// Started reports that the response has begun, so its Status can no longer change.
	Started bool
	Status  int
}

// NewExchange takes over w and the body of r, and gives the request its id. The caller must call Finish.
func NewExchange(w http.ResponseWriter, r *http.Request, stall time.Duration) *Exchange {
	e := &Exchange{
		ResponseWriter: w, Request: r, Status: http.StatusOK,
		control: http.NewResponseController(w), body: r.Body, stall: stall, readTimeout: stall,
	}
	e.Ctx, e.Trace = trace.Begin(r.Context())
	if r.ContentLength == 0 {
		e.readErr = io.EOF
	}
	_ = e.control.EnableFullDuplex() // A connection that does not support this does not need it.
	return e
}

// ExpectSilence implements receive.IdleTimeoutExtender. A client that has died is still noticed, by TCP's keep-alives.
func (e *Exchange) ExpectSilence(expected bool) {
	e.readTimeout = e.stall
	if expected {
		e.readTimeout *= silenceFactor
	}
}

// Read reads the request's body. Like the other methods, it ignores errors from setting a deadline:
// they mean that the connection is closed, which the next read or write reports.
func (e *Exchange) Read(p []byte) (int, error) {
	if e.readErr != nil {
		return 0, e.readErr
	}
	_ = e.control.SetReadDeadline(time.Now().Add(e.readTimeout))
	n, err := e.body.Read(p)
	switch {
	case errors.Is(err, io.EOF):
		// net/http goes on reading to notice a hang-up, and that read must not time out.
		_ = e.control.SetReadDeadline(time.Time{})
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fault.New(fault.Stalled, "the client stalled (see the server's --stall-timeout)")
	case err != nil:
		err = fmt.Errorf("%w: the body was cut off: %w", ErrBadRequest, err)
	}
	e.readErr = err
	return n, err
}

// WriteHeader implements http.ResponseWriter.
func (e *Exchange) WriteHeader(status int) {
	if !e.Started {
		e.Status = status
	}
	e.prepareWrite()
	e.ResponseWriter.WriteHeader(status)
}

// prepareWrite sets the deadline for a write. If the request's body is partly unread, it also marks
// the connection to be closed, so that the rest is not mistaken for the next request.
func (e *Exchange) prepareWrite() {
	if !e.Started && !errors.Is(e.readErr, io.EOF) {
		e.Header().Set("Connection", "close")
	}
	if !e.Started && e.isDownload && e.sendsContent() {
		e.Trace.SetContent(trace.Download)
	}
	e.Started = true
	_ = e.control.SetWriteDeadline(time.Now().Add(e.stall))
}

func (e *Exchange) sendsContent() bool {
	return e.Request.Method != http.MethodHead && (e.Status == http.StatusOK || e.Status == http.StatusPartialContent)
}

func (e *Exchange) Write(p []byte) (int, error) {
	e.prepareWrite()
	n, err := e.ResponseWriter.Write(p)
	e.Trace.AddSent(n)
	return n, err
}

// MarkDownload says that the response will be a repository's content, unless it is an error or has no body.
func (e *Exchange) MarkDownload() { e.isDownload = true }

// Flush sends what has been written.
func (e *Exchange) Flush() error {
	e.prepareWrite()
	return e.control.Flush()
}

// Finish ends the response. If the request's body is partly unread, it gives the client a moment to
// receive the response before the connection closes.
func (e *Exchange) Finish() {
	e.prepareWrite()
	if e.readErr == nil && e.Flush() == nil {
		_ = e.control.SetReadDeadline(time.Now().Add(lingerTimeout))
		_, _ = io.Copy(io.Discard, e.body) // The connection closes either way.
	}
}
