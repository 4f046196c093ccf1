// Package smarthttp serves Git's smart HTTP protocol. It checks access and handles HTTP's framing, and
// leaves the work of a push to package receive and that of a fetch to package upload.
package smarthttp

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/share"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/service/receive"
	"github.com/refkeeper/refkeeper/internal/service/upload"
)

// These are the suffixes of the paths that are served.
const (
	infoRefs      = "info/refs"
	uploadPack    = "git-upload-pack"
	uploadArchive = "git-upload-archive"
	receivePack   = "git-receive-pack"
)

// Endpoints lists all that is served under /OWNER/NAME.
func Endpoints() []string { return []string{infoRefs, uploadPack, uploadArchive, receivePack} }

// Handler serves requests that have been authenticated.
type Handler struct {
	Repos   *repo.Directory
	Receive *receive.Service
	Upload  *upload.Service
}

// Serve serves one request. It leaves sending an error to its caller. publicURL is where clients reach
// the pages, or empty if the operator did not say.
func (h Handler) Serve(e *httpio.Exchange, publicURL string) error {
	for _, endpoint := range Endpoints() {
		path, ok := strings.CutSuffix(e.Request.URL.EscapedPath(), "/"+endpoint)
		if !ok {
			continue
		}
		name, err := repo.ParseName(path)
		switch {
		case err != nil:
			return err
		case endpoint == infoRefs && httpio.IsGetOrHead(e.Request):
			return h.advertise(e, name)
		case endpoint != infoRefs && e.Request.Method == http.MethodPost:
			return h.serveRPC(e, name, endpoint, publicURL)
		}
		return httpio.ErrMethod
	}
	return httpio.ErrNoRoute
}

func (h Handler) opener(e *httpio.Exchange, name repo.Name) upload.Opener {
	return func() (*access.View, error) { return e.Caller.Open(e.Ctx, h.Repos, name) }
}

func (h Handler) advertise(e *httpio.Exchange, name repo.Name) error {
	service := e.Query("service")
	version := protocolVersion(e)
	if service != uploadPack && service != receivePack {
		return fmt.Errorf("%w: only the smart protocol is served: ask for service=%s or %s", access.ErrForbidden, uploadPack, receivePack)
	}
	setHeaders(e, "application/x-"+service+"-advertisement")
	w := &prefixWriter{w: e}
	if version == protocol.V0 || service == receivePack {
		w.prefix = append(pktline.AppendLine(nil, "# service=", service), pktline.Flush...)
	}
	if service == receivePack {
		admitted, err := e.Caller.Admit(e.Ctx, h.Repos, name, access.Write)
		if err != nil {
			return err
		}
		return h.Receive.Advertise(e.Ctx, admitted, e.Caller, e.Request.UserAgent(), w)
	}
	view, err := e.Caller.Open(e.Ctx, h.Repos, name)
	if err != nil {
		return err
	}
	return h.Upload.Advertise(e.Ctx, view, version, w)
}

func (h Handler) serveRPC(e *httpio.Exchange, name repo.Name, service, publicURL string) (err error) {
	e.Trace.SetRepository(name.String())
	address := receive.Address{Site: httpio.Site(e.Request, publicURL), Name: name}
	if service == receivePack {
		if name, err = e.Caller.Admit(e.Ctx, h.Repos, name, access.Write); err != nil {
			return err
		}
	}
	body, err := decodeBody(e, "application/x-"+service+"-request")
	if err != nil {
		return err
	}
	setHeaders(e, "application/x-"+service+"-result")
	switch service {
	case receivePack:
		return h.Receive.Receive(e.Ctx, name, e.Caller, address, body, e)
	case uploadArchive:
		return h.Upload.Archive(e.Ctx, upload.Connection{
			Open: h.opener(e, name), MaxRequestSize: share.ChunkSize, In: bufio.NewReader(body), Out: e,
		})
	default:
		return h.fetch(e, h.opener(e, name), body)
	}
}

// decodeBody returns the request's body, decompressed. It requires Git's media type, which a form on
// another site cannot send.
func decodeBody(e *httpio.Exchange, mediaType string) (io.Reader, error) {
	if got, _, _ := mime.ParseMediaType(e.Request.Header.Get("Content-Type")); got != mediaType {
		return nil, fmt.Errorf("%w: the Content-Type must be %s", httpio.ErrMediaType, mediaType)
	}
	switch encoding := strings.ToLower(e.Request.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		return e, nil
	case "gzip", "x-gzip":
		inflated, err := gzip.NewReader(e)
		if err != nil {
			return nil, fmt.Errorf("%w: the body is not gzip: %w", httpio.ErrBadRequest, err)
		}
		return inflated, nil
	default:
		return nil, fmt.Errorf("%w: the Content-Encoding %.40q is not gzip", httpio.ErrMediaType, encoding)
	}
}

func protocolVersion(e *httpio.Exchange) protocol.Version {
	return protocol.ParseVersion(e.Request.Header.Get("Git-Protocol"))
}

func setHeaders(w http.ResponseWriter, contentType string) {
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Cache-Control", "no-cache, max-age=0, must-revalidate")
	header.Set("Pragma", "no-cache")
	header.Set("Expires", "Fri, 01 Jan 1980 00:00:00 GMT")
}

// prefixWriter writes a prefix just before the first data. Until then nothing is sent, so an error can
// still choose the HTTP status.
type prefixWriter struct {
	w      io.Writer
	prefix []byte
}

func (p *prefixWriter) Write(data []byte) (int, error) {
	if p.prefix != nil {
		if _, err := p.w.Write(p.prefix); err != nil {
			return 0, err
		}
		p.prefix = nil
	}
	return p.w.Write(data)
}
