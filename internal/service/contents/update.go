package contents

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/quarantine"
)

// Writer changes a repository for one caller, starting from what its Reader sees.
// After fault.OutcomeUnknown the change may have been made. After any other error it
// was not.
type Writer struct {
	*Reader
	name   repo.Name
	caller access.Caller
}

// OpenWriter returns a Writer for a caller. Unlike a push, it does not create a missing repository.
// The caller must have write access, by the repository's current name.
func (s *Service) OpenWriter(ctx context.Context, name repo.Name, caller access.Caller) (*Writer, error) {
	view, err := caller.OpenFor(ctx, s.Repos, name, access.Write)
	if err != nil {
		return nil, err
	}
	r, err := s.Open(ctx, view)
	if err != nil {
		return nil, err
	}
	return &Writer{r, view.CurrentName(), caller}, nil
}

// SetRef points a ref, by its full name, at a revision. old is the id that it must
// have now, which may be abbreviated, or is empty if it must not exist.
func (w *Writer) SetRef(ctx context.Context, ref, old, revision string) (command protocol.Command, err error) {
	if command, err = w.newUpdateCommand(ref, old); err != nil {
		return command, err
	}
	switch {
	case refname.Trim(revision) == "":
		err = invalid("give the revision that %s should point at", ref)
	case refname.IsBranch(ref):
		command.New, err = w.ResolveCommit(ctx, revision)
	default:
		command.New, err = w.Resolve(ctx, revision)
	}
	if err != nil {
		return command, err
	}
	return command, w.push(ctx, command, nil)
}

// DeleteRef deletes a ref, by its full name, if it has the id old.
func (w *Writer) DeleteRef(ctx context.Context, ref, old string) (protocol.Command, error) {
	if err := refname.CheckSyntax(ref); err != nil {
		return protocol.Command{Ref: ref}, err
	}
	command, err := w.newCommand(ref, old)
	switch {
	case (err == nil || errors.Is(err, repo.ErrStale)) && meansNoRef(old):
		return command, invalid("give the id that %s is expected to have", ref)
	case err != nil:
		return command, err
	}
	return command, w.push(ctx, command, nil)
}

// meansNoRef reports whether an expected id says that the ref must not exist: it is empty, or all
// zeros.
func meansNoRef(id string) bool {
	id = strings.TrimSpace(id)
	return id == "" || len(id) >= 2*object.SHA1.Size() && strings.Trim(id, "0") == ""
}

// newUpdateCommand is newCommand for creating or moving a ref. It also checks the ref's name.
func (w *Writer) newUpdateCommand(ref, old string) (protocol.Command, error) {
	if err := refname.Check(ref); err != nil {
		return protocol.Command{Ref: ref}, err
	}
	return w.newCommand(ref, old)
}

// newCommand returns a command whose Old is the full id that old abbreviates. Its checks only
// save work: the push repeats them.
func (w *Writer) newCommand(ref, old string) (protocol.Command, error) {
	command := protocol.Command{Ref: ref, Old: w.refs.Get(ref).ID}
	if err := w.caller.MayChange(w.name, ref); err != nil {
		return command, err
	}
	old = strings.TrimSpace(old)
	switch {
	case meansNoRef(old) && command.Old == object.None:
		return command, nil
	case meansNoRef(old):
		return command, fmt.Errorf("%w: %s exists already, at %s", repo.ErrStale, ref, command.Old)
	case !isAbbreviation(old):
		return command, invalid("the expected value of %s must be an object id, not %.80q", ref, old)
	case command.Old == object.None:
		return command, fmt.Errorf("%w: %s does not exist", repo.ErrStale, ref)
	case !strings.HasPrefix(command.Old.String(), strings.ToLower(old)):
		return command, fmt.Errorf("%w: %s is at %s, not at %.80s", repo.ErrStale, ref, command.Old, old)
	}
	return command, nil
}

func (w *Writer) push(ctx context.Context, command protocol.Command, objects []object.Object) error {
	var data bytes.Buffer
	if command.New != object.None {
		if err := pack.Write(&data, w.Format, objects); err != nil {
			return err
		}
	}
	push := &protocol.Push{Format: w.Format, Commands: []protocol.Command{command}}
	verdicts, err := w.service.Receive.Submit(ctx, w.name, w.caller, push, &data)
	switch {
	case fault.Is(err, fault.OutcomeUnknown):
		advice := fmt.Sprintf("read %s to see whether it is now at %s", command.Ref, w.Format.AppendID(nil, command.New))
		return fault.PublicAs("the outcome is unknown: "+advice, fmt.Errorf("%w: %s", err, advice))
	case err != nil:
		return rejectBadPack(err)
	case verdicts[0] != nil:
		return fault.Errorf(fault.Conflict, "refused: %s: %w", command.Ref, verdicts[0])
	}
	return nil
}

// rejectBadPack gives the refusal of a pack that the server put together a code, by which the API can report it.
func rejectBadPack(err error) error {
	if errors.As(err, new(*quarantine.BadPack)) {
		return fault.Errorf(fault.Rejected, "rejected: %w", err)
	}
	return err
}
