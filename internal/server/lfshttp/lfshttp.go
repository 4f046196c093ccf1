// Package lfshttp serves the HTTP API of Git LFS: batches, basic transfers and locks.
package lfshttp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

const (
	// MediaType is the media type of every body except an object's content.
	MediaType = "application/vnd.git-lfs+json"

	lfsRoot = "/info/lfs"
	maxBody = 1 << 20
)

// Route is one kind of request.
type Route struct {
	Method string
	// Path follows /OWNER/NAME.git/info/lfs. It is a pattern of http.ServeMux.
	Path string
	// Access is the lowest level that a caller needs. A batch of uploads needs access.Write.
	Access access.Level

	serve func(*call) error
}

// Routes lists the routes that are served.
func Routes() []Route {
	return []Route{
		{http.MethodPost, "/objects/batch", access.Read, (*call).batch},
		{http.MethodPost, "/objects/verify", access.Write, (*call).verify},
		{http.MethodPut, "/objects/{oid}", access.Write, (*call).upload},
		{http.MethodGet, "/objects/{oid}", access.Read, (*call).download},
		{http.MethodGet, "/locks", access.Read, (*call).listLocks},
		{http.MethodPost, "/locks", access.Write, (*call).lock},
		{http.MethodPost, "/locks/verify", access.Write, (*call).verifyLocks},
		{http.MethodPost, "/locks/{id}/unlock", access.Write, (*call).unlock},
	}
}

var router = httpio.NewRouter(Routes(), func(r Route) string { return r.Method + " " + r.Path })

// splitPath splits a path at "/info/lfs" into the repository's name and the rest.
func splitPath(u *url.URL) (name, rest string, ok bool) {
	parts := strings.FieldsFunc(u.EscapedPath(), func(r rune) bool { return r == '/' })
	if len(parts) < 4 || "/"+parts[2]+"/"+parts[3] != lfsRoot {
		return "", "", false
	}
	return parts[0] + "/" + parts[1], "/" + strings.Join(parts[4:], "/"), true
}

// Handles reports whether a request is for Git LFS.
func Handles(r *http.Request) bool {
	_, _, ok := splitPath(r.URL)
	return ok
}

// Handler serves requests that have been authenticated.
type Handler struct {
	Repos      *repo.Directory
	LFSUploads *repo.LFSUploads
	LFS        *lfs.Store
	// PublicURL is the address at which clients reach the HTTP port, without a final slash. It may be empty.
	PublicURL string
	// MaxSize is the size of the largest object that may be uploaded.
	MaxSize int64
	// KeepAlive is the interval between the keep-alive bytes that are sent while an upload is being stored.
	KeepAlive time.Duration
	// EmptyCaches is called when the disk is full.
	EmptyCaches func()
}

// call is one request.
type call struct {
	*httpio.Exchange
	handler Handler
	name    repo.Name
	match   httpio.Match[Route]
	// level is the access that the request needs.
	level access.Level
}

// Serve serves one request. Its caller sends any error with WriteError.
func (h Handler) Serve(e *httpio.Exchange) error {
	text, path, _ := splitPath(e.Request.URL)
	name, err := repo.ParseName(text)
	if err != nil {
		return err
	}
	match, err := router.Find(e.Request.Method, path)
	if err != nil {
		return err
	}
	c := &call{e, h, name, match, access.Read}
	c.Trace.SetRepository(name.String())
	if match.Route.Access != access.Read { // Routes that only read are authorized by open.
		if err := c.authorize(match.Route.Access); err != nil {
			return err
		}
	}
	return match.Route.serve(c)
}

// authorize raises the level that the request needs. The name may still be a former one until the repository is opened.
func (c *call) authorize(level access.Level) (err error) {
	c.level = level
	c.name, err = c.Caller.Admit(c.Ctx, c.handler.Repos, c.name, level)
	return err
}

func (c *call) open() (*access.View, error) {
	view, err := c.Caller.OpenFor(c.Ctx, c.handler.Repos, c.name, c.level)
	if err == nil {
		c.name = view.CurrentName()
	}
	return view, err
}

// openOrCreate opens the repository for an upload. A former name creates none, and is followed if the caller may.
func (c *call) openOrCreate() (*snapshot.Snapshot, error) {
	s, err := c.handler.LFSUploads.OpenOrCreate(c.Ctx, c.name, c.Caller.Actor)
	if !errors.Is(err, repo.ErrNotFound) {
		return s, err
	}
	switch view, openErr := c.open(); {
	case openErr == nil:
		return view.Snapshot, nil
	case !errors.Is(openErr, repo.ErrNotFound):
		return nil, openErr
	}
	return nil, err
}

// errorResponse is the body of a response with a status of 400 or more.
type errorResponse struct {
	// Message includes the request's id, since git-lfs shows no other field.
	Message   string `json:"message"`
	RequestID string `json:"request_id"`
	// Lock is the existing lock, if the request was to lock the same path.
	Lock *lock `json:"lock,omitempty"`
}

// WriteError sends err in the format that git-lfs expects.
func WriteError(e *httpio.Exchange, err error) {
	class := httpio.Classify(err)
	if class.Status == http.StatusUnauthorized {
		e.Header().Set("LFS-Authenticate", `Basic realm="Refkeeper"`)
	}
	class.WriteHeader(e, MediaType)
	message := e.Trace.AppendID(protocol.OneLine(err.Error()))
	_ = json.NewEncoder(e).Encode(errorResponse{Message: message, RequestID: e.Trace.ID}) // This fails only if the client has gone.
}

// readJSON decodes the request's body. It requires a media type that a form on another site cannot
// send. It ignores unknown fields, which newer clients add, and treats an empty body as an empty
// object.
func readJSON[T any](c *call) (value T, err error) {
	if got, _, _ := mime.ParseMediaType(c.Request.Header.Get("Content-Type")); got != MediaType && got != "application/json" {
		return value, fmt.Errorf("%w: the Content-Type must be %s", httpio.ErrMediaType, MediaType)
	}
	body, err := io.ReadAll(io.LimitReader(c, maxBody+1))
	switch {
	case err != nil || len(body) == 0:
		return value, err
	case len(body) > maxBody:
		return value, fmt.Errorf("%w: it has more than %d bytes", protocol.ErrTooLarge, maxBody)
	}
	if err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &value); err != nil {
		return value, fmt.Errorf("%w: the body is not the JSON that this route takes: %w", httpio.ErrBadRequest, err)
	}
	return value, nil
}

func (c *call) reply(status int, body any) error {
	c.Header().Set("Cache-Control", "no-store")
	return c.WriteJSON(status, MediaType, body)
}
