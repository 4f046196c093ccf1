// Package api serves the JSON API, whose types are in the module's public package api.
//
// routes.go lists every route, with the access that it needs. Most handlers take a call and return a
// result, which toJSON or withBody sends. Functions named describe… convert internal types to the
// API's.
package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/trust"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/keepalive"
	"github.com/refkeeper/refkeeper/internal/base/share"
	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/git/merge"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/repair"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/repo/usage"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/service/accounting"
	"github.com/refkeeper/refkeeper/internal/service/contents"
	"github.com/refkeeper/refkeeper/internal/service/events"
	"github.com/refkeeper/refkeeper/internal/service/review"
	"github.com/refkeeper/refkeeper/internal/service/webhook"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	maxBody         = 1 << 20
	defaultPageSize = 100
	maxPageSize     = 1000
	// commitMemory limits the total size of the commit requests in progress of a single caller. Each request takes
	// several times its size in memory until it is published.
	commitMemory = 4 * api.MaxCommitBody
)

// Config holds the services that the API calls.
type Config struct {
	Repos       *repo.Directory
	Lifecycle   *repo.Lifecycle
	Settings    *repo.Settings
	Restorer    *repo.Restorer
	Maintenance *repo.Maintenance
	Upkeep      *upkeep.Upkeep
	Repair      *repair.Service
	Contents    *contents.Service
	Reviews     *review.Service
	Events      *events.Feed
	Webhooks    *webhook.Service
	Credentials *access.Credentials
	Trusts      *trust.Service
	Audit       *auditlog.Log
	Usage       *usage.Meter
	Accounting  *accounting.Service
	// Store is only read, for backups.
	Store store.Store
	// KeepAlive is the interval between the keep-alive lines that are sent during long work.
	KeepAlive time.Duration
	// Authenticate is called again during a long poll, to notice that the request's token was revoked.
	Authenticate func(*http.Request) (access.Caller, error)
}

// Handler serves requests that have been authenticated.
type Handler struct {
	Config
	mux     *http.ServeMux
	commits share.Memory
}

// call is one request. It passes through the mux in place of a ResponseWriter.
type call struct {
	*httpio.Exchange
	// name is the repository in the path.
	name repo.Name
	// view is that repository as the caller may see it. It is set for the routes that need only access.Read.
	view *access.View
	// reader reads the view's contents, and path is the query's "path" or the root. onContents sets both.
	reader *contents.Reader
	path   contents.Path
	// limit is the size of the page that the query asks for.
	limit int

	// status is the HTTP status of a successful JSON response.
	status int
	// progress is nil unless the response is a stream of progress.
	progress *keepalive.Sender
	// err carries the handler's error out of the mux.
	err error
}

// New returns a handler for all routes.
func New(config Config) *Handler {
	h := &Handler{Config: config, mux: http.NewServeMux(), commits: share.NewMemory(commitMemory)}
	allowed := map[string][]string{}
	for _, r := range h.routes() {
		r = h.preferRef(r)
		h.handle(r.Method+" "+api.Prefix+r.Path, func(c *call) error { return h.serveRoute(c, r) })
		allowed[r.Path] = append(allowed[r.Path], r.Method)
	}
	for path, methods := range allowed {
		h.refuseOtherMethods(path, methods)
	}
	h.handle("/", func(*call) error { return httpio.ErrNoRoute })
	return h
}

// refuseOtherMethods answers the requests for a path whose method is not among those allowed.
func (h *Handler) refuseOtherMethods(path string, allowed []string) {
	refuse := func(c *call) error {
		c.Header().Set("Allow", strings.Join(slices.Sorted(slices.Values(allowed)), ", "))
		return httpio.ErrMethod
	}
	if !reportsPath.MatchString(path) {
		h.handle(api.Prefix+path, refuse)
		return
	}
	// The mux would panic at a pattern for all methods here, since neither it nor "GET …/commits/{rev...}" is
	// the more specific.
	for _, method := range []string{http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions} {
		h.handle(method+" "+api.Prefix+path, refuse)
	}
}

func (h *Handler) handle(pattern string, serve func(*call) error) {
	h.mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
		c := w.(*call)
		c.err = serve(c)
	})
}

// Serve serves one request. Its caller sends any error with WriteError.
func (h *Handler) Serve(e *httpio.Exchange) error {
	// Refuse forms from other sites, since a browser would add a remembered Basic password to them.
	if err := new(http.CrossOriginProtection).Check(e.Request); err != nil {
		return fmt.Errorf("%w: %w", access.ErrForbidden, err)
	}
	c := &call{Exchange: e, status: http.StatusOK}
	escapeRevision(e.Request.URL)
	h.mux.ServeHTTP(c, e.Request)
	return c.err
}

// WriteError sends err in the JSON format that all of the API's errors have.
func WriteError(e *httpio.Exchange, err error) {
	httpio.Classify(err).WriteHeader(e, "application/json")
	_ = json.NewEncoder(e).Encode(api.Failure{Error: *describeError(err, e.Trace.ID)}) // This fails only if the client has gone.
}

func describeError(err error, requestID string) *api.Error {
	described := &api.Error{Code: httpio.Classify(err).Code, Message: err.Error(), RequestID: requestID}
	if conflict, ok := errors.AsType[*merge.Conflict](err); ok {
		described.Paths = conflict.Paths
	}
	return described
}

// toJSON adapts a handler whose result is sent as JSON.
func toJSON[Result any](serve func(*call) (Result, error)) func(*call) error {
	return func(c *call) error {
		result, err := serve(c)
		if c.progress != nil {
			return c.endProgress(result, err)
		}
		if err != nil {
			return err
		}
		return c.WriteJSON(c.status, "application/json", result)
	}
}

// withBody is toJSON for a handler that also takes a JSON body. The body is read after the check of access.
func withBody[Body, Result any](serve func(*call, Body) (Result, error)) func(*call) error {
	return toJSON(func(c *call) (result Result, err error) {
		body, err := readJSON[Body](c, maxBody)
		if err != nil {
			return result, err
		}
		return serve(c, body)
	})
}

// readJSON decodes a body of up to limit bytes, and treats an empty body as an empty object. An
// unknown field is an error, because a request with a misspelt "dry_run" must not be carried out.
func readJSON[T any](r io.Reader, limit int64) (value T, err error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, io.NopCloser(r), limit))
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return value, fmt.Errorf("%w: this route takes a body of up to %s", protocol.ErrTooLarge, units.Size(limit))
	case fault.Is(err, fault.TooManyRequests, fault.Busy):
		return value, err
	case err == nil && !utf8.Valid(body):
		err = errors.New("it is not UTF-8") // The decoder would replace the bytes.
	case err == nil:
		decoder := json.NewDecoder(strings.NewReader(strings.TrimPrefix(string(body), "\ufeff")))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&value)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return value, fmt.Errorf("%w: the body is not the JSON that this route takes: %w", httpio.ErrBadRequest, err)
	}
	return value, nil
}
