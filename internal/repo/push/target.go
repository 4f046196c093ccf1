package push

import (
	"context"
	"errors"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
)

// Target is the repository that a push's name led to when the push arrived. If another repository
// takes the name while the pack is being received, the push does not go there.
type Target struct {
	pusher *Pusher
	// requested is the name that the push came with. name differs from it once a redirect has been followed.
	requested, name repo.Name
	mayFollow       MayFollow
	arrived         manifest.Time
	repo            *publish.Repo // Nil if the push is to create one.
}

// MayFollow fails unless a push may go where a former name leads. With repo.ErrNotFound, the
// push goes on as if it led nowhere.
type MayFollow func(*repo.Redirect) error

// Target looks up the repository that a push is for, usually without a round trip.
func (p *Pusher) Target(ctx context.Context, name repo.Name, mayFollow MayFollow) (*Target, error) {
	target := &Target{pusher: p, requested: name, mayFollow: mayFollow, arrived: manifest.At(time.Now())}
	if err := target.find(ctx, (*publish.Repo).Known); err != nil {
		return nil, err
	}
	return target, nil
}

// Name returns the name under which the push is published, and by which access to its refs must be decided.
// It changes if the push finds that its repository was renamed. The push is then checked again, and its Hook is asked again.
func (t *Target) Name() repo.Name { return t.name }

func (t *Target) find(ctx context.Context, read repo.ReadFunc) (err error) {
	t.name = t.requested
	t.repo, err = t.pusher.Repos.FindLive(ctx, t.name, read)
	redirect := repo.AsRedirect(err)
	if redirect == nil {
		return err
	}
	err = t.mayFollow(redirect)
	switch {
	case errors.Is(err, repo.ErrNotFound):
		return nil
	case err != nil:
		return err
	}
	t.name = redirect.To
	t.repo = redirect.Repo
	return nil
}

// findSame is find for a push that may go to no other repository than the one that it has found.
func (t *Target) findSame(ctx context.Context) error {
	before := t.repo.ID
	err := t.find(ctx, (*publish.Repo).Latest)
	if err == nil && (t.repo == nil || t.repo.ID != before) {
		return repo.ErrRenamedMeanwhile
	}
	return err
}

// startOverAfterRename returns the error for a repository that no longer has the push's name. As with a deletion, a
// rename from before the push arrived means that the node's cache was outdated.
func (t *Target) startOverAfterRename(m *manifest.Manifest) error {
	restartAt := findRepository
	if m.RenamedAt(t.name.String()) > t.arrived {
		restartAt = followRename
	}
	return &outdated{error: repo.ErrRenamedMeanwhile, restartAt: restartAt}
}
