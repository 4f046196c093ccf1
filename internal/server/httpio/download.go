package httpio

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"
)

// PlainText is the media type of the server's messages, and of all text that users wrote, even if it is HTML
// or SVG. A Download keeps the charset only if its content is known to be UTF-8.
const PlainText = "text/plain; charset=utf-8"

// SVG is the media type for a Download that an img element must show. A browser that opens such a
// download directly saves it.
const SVG = "image/svg+xml"

var errAllSent = errors.New("all that was asked for has been sent")

// Download is content that users wrote. A browser may show or save it, but never
// runs it in this server's origin.
type Download struct {
	Name string
	// Type is the media type. If it is empty, a harmless type is chosen from the first bytes.
	Type string
	// Size and ETag are optional.
	Size int64
	ETag string

	// part is the range to send, or nil for the whole content.
	part *byteRange
}

// Send responds with the bytes that produce writes. It sets no header before the first byte, so an
// error until then can still be sent as the response. It calls produce twice for a long text, first to
// check its encoding, and both calls must write the same bytes.
func (d Download) Send(e *Exchange, produce func(io.Writer) error) error {
	if d.ETag != "" && strings.Contains(e.Request.Header.Get("If-None-Match"), d.ETag) {
		e.Header().Set("ETag", d.ETag)
		e.WriteHeader(http.StatusNotModified)
		return nil
	}
	e.MarkDownload()
	body := &downloadBody{Download: d, w: e, headersOnly: e.Request.Method == http.MethodHead}
	var err error
	if d.Type == "" || d.Type == PlainText {
		err = sendWithType(body, e.Request, produce)
	} else {
		err = produce(body)
	}
	if err == nil && !body.started {
		_, err = body.Write(nil)
	}
	if errors.Is(err, errAllSent) {
		return nil
	}
	return err
}

// downloadBody sends the headers at the first write. It fails with errAllSent once no more bytes are needed.
type downloadBody struct {
	Download
	w                    http.ResponseWriter
	headersOnly, started bool
	sent                 int64
}

func (b *downloadBody) Write(p []byte) (int, error) {
	if !b.started {
		b.started = true
		b.writeHeader(b.w)
	}
	if b.headersOnly {
		return 0, errAllSent
	}
	var end error
	if b.part != nil && int64(len(p)) > b.part.length()-b.sent {
		p = p[:b.part.length()-b.sent]
		end = errAllSent
	}
	n, err := b.w.Write(p)
	b.sent += int64(n)
	return n, cmp.Or(err, end)
}

func (d Download) writeHeader(w http.ResponseWriter) {
	disposition := "inline"
	policy := "default-src 'none'; sandbox"
	if strings.HasPrefix(d.Type, "application/") {
		disposition = "attachment"
	}
	if d.Type == SVG {
		disposition = "attachment"
		policy += "; style-src 'unsafe-inline'; img-src data:"
	}
	h := w.Header()
	h.Set("Content-Type", d.Type)
	h.Set("Content-Disposition", mime.FormatMediaType(disposition, map[string]string{"filename": d.Name}))
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Content-Security-Policy", policy)
	if h.Get("Cache-Control") == "" { // The caller may have set a stricter value.
		h.Set("Cache-Control", "private, no-cache")
	}
	status := http.StatusOK
	if d.part != nil {
		status = http.StatusPartialContent
		h.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", d.part.start, d.part.end-1, d.Size))
		h.Set("Content-Length", strconv.FormatInt(d.part.length(), 10))
	} else if d.Size > 0 {
		h.Set("Content-Length", strconv.FormatInt(d.Size, 10))
	}
	if d.ETag != "" {
		h.Set("ETag", d.ETag)
	}
	w.WriteHeader(status)
}
