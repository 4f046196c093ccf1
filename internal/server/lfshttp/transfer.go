package lfshttp

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/keepalive"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/usage"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

func (c *call) upload() error {
	err := c.storeUpload()
	if errors.Is(err, syscall.ENOSPC) {
		c.handler.EmptyCaches() // The client's next try may then fit.
	}
	return err
}

func (c *call) storeUpload() error {
	oid, err := lfs.ParseOID(c.match.Value("oid"))
	if err != nil {
		return err
	}
	size, err := c.announcedSize()
	if err != nil {
		return err
	}
	upload, err := c.handler.LFS.Receive(oid, size, c)
	if err != nil {
		return err
	}
	defer upload.Close()
	s, err := c.openOrCreate()
	if err != nil {
		return err
	}
	// git-lfs hangs up after 30 s of silence, and storing a large object in a bucket can take longer. The
	// first keep-alive byte sends the status 200. A failure after that aborts the response, and the client
	// learns of it from its verify action.
	defer keepalive.Start(c, c.handler.KeepAlive, []byte("\n")).Stop()
	return usage.ShowOwnerTotal(c.handler.LFSUploads.Put(c.Ctx, s, upload), c.Caller.ReadsAllOf)
}

// announcedSize returns the size that the batch put in the upload's link, or else the length of the body.
func (c *call) announcedSize() (size int64, err error) {
	size = c.Request.ContentLength
	if text := c.Query("size"); text != "" {
		size, err = strconv.ParseInt(text, 10, 64)
	}
	if err != nil || size < 0 {
		return 0, fmt.Errorf("%w: an upload needs a Content-Length, or its size in bytes as ?size=", httpio.ErrBadRequest)
	}
	return size, c.checkSize(size)
}

func (c *call) checkSize(size int64) error {
	limit := c.handler.MaxSize
	switch {
	case size < 0:
		return fmt.Errorf("%w: the size %d is negative", lfs.ErrInvalid, size)
	case size > limit:
		return fmt.Errorf("%w: an LFS object may have at most %d bytes (see the server's --max-lfs-size)", protocol.ErrTooLarge, limit)
	}
	return nil
}

// findObject returns a stored object. If the object is hidden from the caller, it fails as if there were none.
func (c *call) findObject(text string) (lfs.Object, error) {
	view, err := c.open()
	if err != nil {
		return lfs.Object{}, err
	}
	oid, err := lfs.ParseOID(text)
	if err != nil {
		return lfs.Object{}, err
	}
	stored, err := c.handler.LFS.Find(c.Ctx, view.Snapshot, oid)
	if err != nil {
		return lfs.Object{}, err
	}
	filter := objectFilter{call: c, view: view}
	defer filter.close()
	hidden, err := filter.hides(stored)
	if err == nil && hidden {
		return lfs.Object{}, lfs.NotFound(oid)
	}
	return stored, err
}

func (c *call) verify() error {
	c.Trace.SetIsWrite(false)
	p, err := readJSON[pointer](c)
	if err != nil {
		return err
	}
	stored, err := c.findObject(p.OID)
	switch {
	case err != nil:
		return err
	case stored.Size != p.Size:
		return wrongSize(stored, p.Size)
	}
	return c.reply(http.StatusOK, p)
}

func (c *call) download() error {
	stored, err := c.findObject(c.match.Value("oid"))
	if err != nil {
		return err
	}
	if strings.Contains(c.Request.Header.Get("Range"), ",") {
		c.Request.Header.Del("Range") // Each range would cost a round trip to the store.
	}
	c.Header().Set("Content-Type", "application/octet-stream")
	c.Header().Set("Cache-Control", "private, no-cache")
	c.Header().Set("ETag", `"`+stored.OID.String()+`"`)
	content := c.handler.LFS.Open(c.Ctx, stored)
	defer content.Close()
	c.MarkDownload()
	http.ServeContent(c, c.Request, "", time.Time{}, content)
	return content.Err()
}
