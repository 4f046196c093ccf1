package contents

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
)

// Landed is what a request did to a branch or, in a dry run, would do.
type Landed struct {
	// Commit is the one that Update moves the branch to. If the branch had the change already, Update does not move it.
	Commit Commit
	Update protocol.Command
	// Repeated says that Update is that of an earlier, equal request.
	Repeated bool
}

// Moves reports whether this request moves the branch.
func (l Landed) Moves() bool { return !l.Repeated && l.Update.Old != l.Update.New }

// land submits a landing that brings the given objects along. Its committer defaults to the caller.
func (w *Writer) land(ctx context.Context, request *landing.Request, objects []object.Object, dryRun bool) (Landed, error) {
	var data bytes.Buffer
	if err := pack.Write(&data, w.Format, objects); err != nil {
		return Landed{}, err
	}
	return w.landWithPack(ctx, request, &data, dryRun)
}

func (w *Writer) landWithPack(ctx context.Context, request *landing.Request, data io.Reader, dryRun bool) (Landed, error) {
	if request.Committer.Name == "" {
		request.Committer.Name = w.caller.User
	}
	result, err := w.service.Receive.Land(ctx, w.name, w.caller, w.Format, request, data, dryRun)
	if fault.Is(err, fault.OutcomeUnknown) {
		return Landed{}, fmt.Errorf("%w: repeat the request, which cannot land the same commits twice", err)
	}
	if err != nil {
		return Landed{}, rejectBadPack(err)
	}
	commit, err := parseCommit(w.Format, result.New, result.Commit.Data)
	return Landed{commit, protocol.Command{Ref: request.Target, Old: result.Old, New: result.New}, result.Repeated}, err
}

// findRecorded returns the result that is recorded for a digest and a key, if the branch still has it. Otherwise the
// answer is not Repeated. It is a dry run of a landing that brings nothing.
func (w *Writer) findRecorded(ctx context.Context, branch, digest, key string) (Landed, error) {
	return w.land(ctx, &landing.Request{Target: branch, Digest: digest, Key: key}, nil, true)
}

// digestOf returns a landing.Request's Digest for a request that consists of the given texts.
func digestOf(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return string(sum[:])
}

// requestedAuthor returns the author that a request gives, with the defaults filled in, or zero if it gives none.
func (w *Writer) requestedAuthor(author object.Person) (object.Person, error) {
	if author.Name == "" && author.Email == "" && author.Time.IsZero() {
		return object.Person{}, nil
	}
	return withDefaults(author, object.Person{Name: w.caller.User, Time: time.Now().UTC()})
}
