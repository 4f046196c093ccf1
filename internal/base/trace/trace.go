// Package trace collects facts about one request as it passes through a node, for the line that is logged when
// the request ends. The Request travels in the context. If a context has none, the facts are discarded.
package trace

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"
)

// Request identifies one request, and holds its Notes. It is safe for concurrent use.
type Request struct {
	ID    string
	Began time.Time

	ctx   context.Context
	mu    sync.Mutex
	notes Notes
}

// Notes are the facts that only the code that serves a request can know.
type Notes struct {
	// User and Credential are empty until the caller is known.
	User, Credential string
	// Address is the client's IP address.
	Address string
	// IsAdmin is true if the caller is the server admin.
	IsAdmin bool
	// Repository is the first repository that the request named.
	Repository string
	// IsWrite is true if the request asks for a change.
	IsWrite bool
	// Content is empty unless the response carries a repository's content.
	Content Content
	// Sent counts the bytes of the response, without those of HTTP's headers or of SSH.
	Sent int64
	// Err is the first error that the client was told of.
	Err error
	// Refused is true if the request is to blame for Err, whatever the error's code.
	Refused bool
	// ClientGone is true if the client had disconnected when Err was recorded.
	ClientGone bool
}

// Content is a form in which a repository's content leaves the server.
type Content string

// A Pack answers a clone or a fetch. A Download is an archive, a file, a diff or an LFS object.
const (
	Pack     Content = "pack"
	Download Content = "download"
)

type requestKey struct{}

// Begin returns a request with a new id, and a context that carries it.
func Begin(ctx context.Context) (context.Context, *Request) {
	r := &Request{ID: strings.ToLower(rand.Text()[:16]), Began: time.Now(), ctx: ctx}
	return context.WithValue(ctx, requestKey{}, r), r
}

// From returns the request that ctx carries, or else nil, whose methods do nothing.
func From(ctx context.Context) *Request {
	r, _ := ctx.Value(requestKey{}).(*Request)
	return r
}

func (r *Request) update(change func(*Notes)) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		change(&r.notes)
	}
}

// Notes returns the notes that have been recorded so far.
func (r *Request) Notes() (notes Notes) {
	r.update(func(n *Notes) { notes = *n })
	return notes
}

// SetCaller records the caller, and the id of its credential.
func (r *Request) SetCaller(user, credential string) {
	r.update(func(n *Notes) { n.User, n.Credential = user, credential })
}

// SetAddress records the client's IP address.
func (r *Request) SetAddress(address string) { r.update(func(n *Notes) { n.Address = address }) }

// SetIsAdmin records whether the caller is the server admin.
func (r *Request) SetIsAdmin(isAdmin bool) { r.update(func(n *Notes) { n.IsAdmin = isAdmin }) }

// SetRepository records the repository, unless one is recorded already.
func (r *Request) SetRepository(repository string) {
	r.update(func(n *Notes) {
		if n.Repository == "" {
			n.Repository = repository
		}
	})
}

// FollowRename records a repository's new name, if the recorded repository is its old one.
func (r *Request) FollowRename(oldName, newName string) {
	r.update(func(n *Notes) {
		if strings.EqualFold(n.Repository, oldName) {
			n.Repository = newName
		}
	})
}

// SetContent records that the response carries a repository's content.
func (r *Request) SetContent(content Content) { r.update(func(n *Notes) { n.Content = content }) }

// AddSent counts bytes of the response.
func (r *Request) AddSent(bytes int) { r.update(func(n *Notes) { n.Sent += int64(bytes) }) }

// SetIsWrite records whether the request asks for a change.
func (r *Request) SetIsWrite(isWrite bool) { r.update(func(n *Notes) { n.IsWrite = isWrite }) }

// Fail records the request's first error, and ignores nil. The error's code says who is to blame.
func (r *Request) Fail(err error) { r.recordError(err, false) }

// Refuse is Fail for an error that is known to be the client's fault.
func (r *Request) Refuse(err error) { r.recordError(err, true) }

func (r *Request) recordError(err error, refused bool) {
	r.update(func(n *Notes) {
		if n.Err == nil && err != nil {
			n.Err = err
			n.Refused = refused
			n.ClientGone = r.ctx.Err() != nil
		}
	})
}

// AppendID appends the request's id to a message for the client, so that an operator can find the
// request in the log.
func (r *Request) AppendID(message string) string {
	if r == nil {
		return message
	}
	return message + " (request " + r.ID + ")"
}
