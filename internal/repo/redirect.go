package repo

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// ErrRenamedMeanwhile refuses a change that was allowed under a name which its repository no longer has.
var ErrRenamedMeanwhile = fault.New(fault.Conflict, "refused: the repository was renamed meanwhile: try again")

// Redirect is the error for the former name of a live repository. It is an ErrNotFound with the usual
// text, so it reveals nothing unless package access decides that a caller may follow it.
type Redirect struct {
	From, To Name
	Repo     *publish.Repo
	// State holds every change acknowledged before the lookup.
	State *snapshot.Snapshot
}

func (r *Redirect) Error() string { return r.Unwrap().Error() }

func (r *Redirect) Unwrap() error { return NotFound(r.From) }

// AsRedirect returns the redirect that err is, or nil.
func AsRedirect(err error) *Redirect {
	redirect, _ := errors.AsType[*Redirect](err)
	return redirect
}

// NameOf returns the name of a repository in one of its states.
func NameOf(s *snapshot.Snapshot) Name { return Name{s.Name} }

// RequireName fails unless a repository is live under name. A queued change must check this on its draft,
// since access to it was decided by that name.
func RequireName(m *manifest.Manifest, name Name) error {
	switch {
	case !m.Live():
		return NotFound(name)
	case !m.HasName(name.text):
		return ErrRenamedMeanwhile
	}
	return nil
}

// lastHolder returns the last repository that had a name, or nil. It skips those that the name was bound to for a
// creation or a rename that never finished.
func (dir *Directory) lastHolder(ctx context.Context, name Name, found lookup) (*snapshot.Snapshot, error) {
	if found.state == nil || found.state.EverHadName(name.text) {
		return found.state, nil
	}
	for _, id := range found.previous {
		latest, err := dir.latest(ctx, id)
		if err != nil || latest.EverHadName(name.text) {
			return latest, err
		}
	}
	return nil, nil
}

// notFound returns the error for a name that no repository answers to. last is its lastHolder.
func (dir *Directory) notFound(name Name, last *snapshot.Snapshot) error {
	if last == nil || !last.Live() || last.HasName(name.text) {
		return NotFound(name)
	}
	return &Redirect{From: name, To: NameOf(last), Repo: dir.registry.Repo(last.Repo), State: last}
}
