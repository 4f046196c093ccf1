package repo

import (
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/naming"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// errLostClaim means that another request has taken the new name, or has begun another rename of the repository.
var errLostClaim = fault.New(fault.Conflict, "refused: other requests keep taking the new name, or renaming the repository: try again")

// Rename gives a repository another name, and leaves the old one as a redirect. It changes nothing
// if the repository has exactly that name already.
//
// It publishes its intent, binds the new name to the repository, and then publishes the new name if the
// intent still stands. Only that last swap changes what any name means, so a rename that stops earlier
// needs no cleanup. Whoever takes the name in between first cancels the intent: see package naming.
func (l *Lifecycle) Rename(ctx context.Context, name, newName Name, actor manifest.Actor) (*snapshot.Snapshot, error) {
	if err := l.Repos.RequireVersion2(ctx, "a rename"); err != nil {
		return nil, err
	}
	repo, state, err := l.Repos.open(ctx, name)
	if err != nil {
		return nil, err
	}
	room, err := l.Usage.ClaimMove(ctx, state, newName.text)
	if err != nil {
		return nil, err
	}
	defer room.Release(state.Repo)
	job := &renaming{dir: l.Repos, repo: repo, from: name, to: newName, actor: actor}
	for range backoff.Tries(ctx, maxTries) {
		renamed, err := job.attempt(ctx)
		if !errors.Is(err, errLostClaim) {
			return renamed, err
		}
	}
	return nil, errLostClaim
}

// renaming is a rename in progress.
type renaming struct {
	dir      *Directory
	repo     *publish.Repo
	from, to Name
	actor    manifest.Actor
	// intent is the one under which the new name was claimed.
	intent manifest.RenameIntent
}

func (r *renaming) attempt(ctx context.Context) (*snapshot.Snapshot, error) {
	if r.from.key() != r.to.key() {
		if err := r.claim(ctx); err != nil {
			return nil, err
		}
	}
	return r.repo.Publish(ctx, r.unlessDone(r.applyName))
}

// claim publishes the intent, and binds the new name to the repository.
func (r *renaming) claim(ctx context.Context) error {
	found, err := r.dir.find(ctx, r.to, (*publish.Repo).Latest)
	if err != nil {
		return err
	}
	if found.answersTo(r.to) && found.repo.ID != r.repo.ID {
		return fmt.Errorf("%w: %s", ErrExists, found.state.Name)
	}
	announced, err := r.repo.Publish(ctx, r.unlessDone(r.applyIntent))
	if errors.Is(err, publish.ErrOutcomeUnknown) { // Whether or not the intent was published, the name is unchanged.
		return fmt.Errorf("%w: could not begin the rename: %s", store.ErrUnavailable, err.Error())
	}
	if err != nil || announced.Name == r.to.text {
		return err
	}
	r.intent = announced.Renaming
	passed, err := naming.Pass(ctx, r.dir.registry, r.to.text, found.state, r.repo.ID)
	switch {
	case err != nil:
		return err
	case !passed:
		return errLostClaim
	}
	if err := record.Witness(ctx, r.dir.registry.Store, r.to.key()); err != nil {
		return err
	}
	// The ledger tier drains pointers before names. The bucket must never have the new manifest without its name.
	return r.dir.registry.Store.Flush(ctx)
}

// unlessDone is ifLive for the old name, but does nothing if an equal request has renamed the repository.
func (r *renaming) unlessDone(apply func(context.Context, *publish.Draft) error) publish.Change {
	change := ifLive(r.from, apply)
	return publish.Change{Alone: true, Apply: func(ctx context.Context, draft *publish.Draft) error {
		if draft.Live() && draft.Name == r.to.text {
			return nil
		}
		return change.Apply(ctx, draft)
	}}
}

func (r *renaming) applyIntent(_ context.Context, draft *publish.Draft) error {
	if !draft.WantsName(r.to.text) {
		draft.Renaming = manifest.RenameIntent{To: r.to.text, Seq: draft.Seq}
		draft.Commit(manifest.Transaction{Action: manifest.BeginRename})
	}
	return nil
}

func (r *renaming) applyName(_ context.Context, draft *publish.Draft) error {
	claimed := draft.WantsName(r.to.text) && draft.Renaming == r.intent
	if !claimed && !draft.HasName(r.to.text) {
		return errLostClaim
	}
	change := manifest.NameChange{From: draft.Name, To: r.to.text}
	draft.SetName(r.to.text)
	draft.Commit(manifest.Transaction{Action: manifest.Rename, Actor: r.actor, Renamed: change})
	return nil
}
