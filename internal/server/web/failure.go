package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/refkeeper/refkeeper/internal/access"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/trace"
)

const (
	pageTime = 30 * time.Second
	// renderTime is how long Markdown or highlighting may take before plain text is shown.
	renderTime = 3 * time.Second
)

// Failure is why a page could not be served.
type Failure struct {
	error
	visit *visit
}

func (f *Failure) Unwrap() error { return f.error }

type failurePage struct {
	Status                    int
	Title, Message, RequestID string
}

// Show answers with a page that explains the failure, or that asks for a token.
func (f *Failure) Show() {
	v, status := f.visit, httpio.Classify(f).Status
	var err error
	if errors.Is(f, access.ErrUnauthenticated) || v.caller.Anonymous() && errors.Is(f, repo.ErrNotFound) {
		err = v.askForToken(http.StatusUnauthorized, v.request.URL.RequestURI(), "")
	} else {
		title := http.StatusText(status)
		err = showWith(v, status, "failure", title, failurePage{status, title, trace.From(v.ctx).Advise(f).Error(), v.id})
	}
	if err != nil {
		http.Error(v, errors.Join(f, err).Error(), status)
	}
}

func (v *visit) serveInTime() error {
	var cancel context.CancelFunc
	v.ctx, cancel = context.WithTimeout(v.ctx, pageTime)
	defer cancel()
	err := v.route.serve(v)
	if err != nil && errors.Is(v.ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("%w: the page took more than %s: %w", stock.ErrBusy, pageTime, err)
	}
	return err
}
