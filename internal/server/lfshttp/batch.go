package lfshttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/usage"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/store"
)

// maxBatch is ten times what git-lfs sends by default.
const maxBatch = 1000

type batchRequest struct {
	Operation string    `json:"operation"`
	Transfers []string  `json:"transfers"`
	Objects   []pointer `json:"objects"`
	HashAlgo  string    `json:"hash_algo"`
}

type pointer struct {
	OID  string `json:"oid"`
	Size int64  `json:"size"`
}

type batchResponse struct {
	Transfer string      `json:"transfer"`
	Objects  []*transfer `json:"objects"`
	HashAlgo string      `json:"hash_algo"`
}

// transfer tells a client what to do about one object. If it has neither actions nor an error, the
// server already has the object.
type transfer struct {
	pointer
	Authenticated bool              `json:"authenticated,omitempty"`
	Actions       map[string]Action `json:"actions,omitempty"`
	Error         *objectError      `json:"error,omitempty"`

	oid manifest.Digest
	// found is the stored object, if there is one.
	found *lfs.Object
}

// Action is a link that git-lfs follows, with the headers that it must send there.
type Action struct {
	Href      string            `json:"href"`
	Header    map[string]string `json:"header,omitempty"`
	ExpiresIn int               `json:"expires_in,omitempty"`
}

// objectError says why one object of a batch cannot be transferred.
type objectError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (c *call) refuse(code int, err error) *objectError {
	c.Trace.Refuse(err)
	return &objectError{code, c.Trace.AppendID(c.WithAdvice(err).Error())}
}

func (r batchRequest) isUpload() bool { return r.Operation == "upload" }

func (r batchRequest) validate() error {
	switch {
	case !r.isUpload() && r.Operation != "download":
		return fmt.Errorf(`%w: the operation must be "upload" or "download", not %.40q`, httpio.ErrBadRequest, r.Operation)
	case len(r.Transfers) > 0 && !slices.Contains(r.Transfers, "basic"):
		return fmt.Errorf(`%w: only the "basic" transfer is served`, httpio.ErrBadRequest)
	case len(r.Objects) > maxBatch:
		return fmt.Errorf("%w: a batch may have at most %d objects (see lfs.transfer.batchSize)", protocol.ErrTooLarge, maxBatch)
	}
	return nil
}

func (c *call) batch() error {
	request, err := readJSON[batchRequest](c)
	c.Trace.SetIsWrite(request.isUpload())
	if err == nil && request.isUpload() {
		err = c.authorize(access.Write)
	}
	if err == nil {
		err = request.validate()
	}
	if err != nil {
		return err
	}
	all := []*transfer{}
	var valid []*transfer
	for _, p := range request.Objects {
		t := c.newTransfer(request, p)
		all = append(all, t)
		if t.Error == nil {
			valid = append(valid, t)
		}
	}
	plan := c.planDownloads
	if request.isUpload() {
		plan = c.planUploads
	}
	if err := plan(valid); err != nil {
		return err
	}
	return c.reply(http.StatusOK, batchResponse{"basic", all, "sha256"})
}

// newTransfer makes the checks of an object that do not depend on the repository, and sets Error if one fails.
func (c *call) newTransfer(request batchRequest, p pointer) *transfer {
	oid, err := lfs.ParseOID(p.OID)
	if err == nil && (request.isUpload() || p.Size < 0) {
		err = c.checkSize(p.Size)
	}
	t := &transfer{pointer: p, oid: oid}
	if request.HashAlgo != "" && request.HashAlgo != "sha256" {
		t.Error = c.refuse(http.StatusConflict, errors.New(`objects are named by "sha256" only`))
	} else if err != nil {
		t.Error = c.refuse(http.StatusUnprocessableEntity, err)
	}
	return t
}

func (c *call) planUploads(transfers []*transfer) error {
	if len(transfers) == 0 {
		return nil
	}
	s, err := c.openOrCreate()
	if err != nil {
		return err
	}
	if err := c.planEach(s, true, transfers); err != nil {
		return err
	}
	// A quota refuses the whole batch. The push needs every object, so those that fit would only take up the room.
	err = c.handler.LFSUploads.Usage.Check(c.Ctx, s.Name, sizeToUpload(transfers))
	return usage.ShowOwnerTotal(err, c.Caller.ReadsAllOf)
}

// sizeToUpload adds up the distinct objects that the client is told to upload.
func sizeToUpload(transfers []*transfer) (size int64) {
	counted := map[manifest.Digest]bool{}
	for _, t := range transfers {
		if t.Actions != nil && !counted[t.oid] {
			counted[t.oid] = true
			size += min(t.Size, math.MaxInt64-size)
		}
	}
	return size
}

func (c *call) planDownloads(transfers []*transfer) error {
	view, err := c.open()
	if err != nil {
		return err
	}
	if err := c.planEach(view.Snapshot, false, transfers); err != nil {
		return err
	}
	filter := objectFilter{call: c, view: view}
	defer filter.close()
	for _, t := range transfers {
		if err := filter.applyTo(t); err != nil {
			return err
		}
	}
	return nil
}

// planEach looks up each object, and sets the actions or the error of its transfer.
func (c *call) planEach(s *snapshot.Snapshot, isUpload bool, transfers []*transfer) error {
	return parallel.Each(c.Ctx, store.Parallel, transfers, func(ctx context.Context, t *transfer) error {
		o, err := c.handler.LFS.Find(ctx, s, t.oid)
		if err == nil {
			t.found = &o
		}
		missing := errors.Is(err, lfs.ErrNotFound)
		switch {
		case missing && isUpload:
			t.Actions = map[string]Action{"upload": c.action(fmt.Sprintf("%s?size=%d", t.oid, t.Size)), "verify": c.action("verify")}
		case missing:
			t.Error = c.refuse(httpio.Classify(err).Status, err)
		case err != nil:
			return err
		case o.Size != t.Size:
			t.Error = c.refuse(http.StatusUnprocessableEntity, wrongSize(o, t.Size))
		case !isUpload:
			t.Actions = map[string]Action{"download": c.action(t.oid.String())}
		}
		t.Authenticated = t.Actions != nil && (c.Caller.Anonymous() || c.linksAreSafe())
		return nil
	})
}

func wrongSize(o lfs.Object, size int64) error {
	return fmt.Errorf("%w: the object %s has %d bytes, not %d", lfs.ErrInvalid, o.OID, o.Size, size)
}

// action returns a link to a path under objects/, with the client's own credential. With an SSH
// remote, git-lfs has no other way to find the credential for a transfer, and it asks for a new one
// only if it knows that the old one has expired.
func (c *call) action(rest string) Action {
	a := Action{Href: fmt.Sprintf("%s/%s.git%s/objects/%s", c.origin(), c.name, lfsRoot, rest)}
	if credential := c.Request.Header.Get("Authorization"); credential != "" && c.linksAreSafe() {
		a.Header = map[string]string{"Authorization": credential}
	}
	if expires := c.Caller.Expires(); !expires.IsZero() {
		a.ExpiresIn = int(min(max(time.Until(expires).Seconds(), 1), math.MaxInt32))
	}
	return a
}

// linksAreSafe reports whether links may carry a credential. They may not if they are http links built
// from a proxy's request, since the proxy may have terminated TLS or replaced the Host. For a link without
// a credential, git-lfs adds its own credential only if the link has the scheme and host that git-lfs called.
func (c *call) linksAreSafe() bool {
	return httpio.Site(c.Request, c.handler.PublicURL) != ""
}

func (c *call) origin() string {
	return cmp.Or(c.handler.PublicURL, httpio.Scheme(c.Request)+"://"+c.Request.Host)
}
