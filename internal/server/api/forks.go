package api

import (
	"fmt"
	"net/http"
	"time"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

func (h *Handler) forkRepository(c *call, request api.NewFork) (result api.Repository, err error) {
	name, err := c.authorizeCreate(request.Name)
	if err != nil {
		return result, err
	}
	// An earlier change may reach objects that were force-pushed away, or that were never public.
	if request.At != 0 && c.view.Stranger() {
		return result, fmt.Errorf("%w: forking an earlier change needs a grant to read %s", access.ErrForbidden, c.name)
	}
	lifetime, err := parseOptionalDuration("expires", request.Expires)
	if err != nil {
		return result, err
	}
	c.status = http.StatusCreated
	fork := repo.ForkRequest{Name: name, At: request.At, Lifetime: lifetime, LFS: repo.ReachableLFS, Actor: c.Caller.Actor, Maker: c.Caller.Identity()}
	return describeRepositoryOrFail(h.Lifecycle.Fork(c.Ctx, c.view.Snapshot, fork))
}

// parseOptionalDuration reads a field that is a duration above zero, and returns zero if the field is empty.
func parseOptionalDuration(field, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	var duration units.Duration
	if err := duration.Set(text); err != nil {
		return 0, fmt.Errorf("%w: %s: %w", httpio.ErrBadRequest, field, err)
	}
	if duration == 0 {
		return 0, fmt.Errorf("%w: %s must be above zero, or be left out", httpio.ErrBadRequest, field)
	}
	return time.Duration(duration), nil
}

func (h *Handler) listForks(c *call) (result api.Forks, err error) {
	var after manifest.RepoID
	if text := c.Query("after"); text != "" && after.UnmarshalText([]byte(text)) != nil {
		return result, fmt.Errorf(`%w: after must be the "next" of an earlier page, not %.80q`, httpio.ErrBadRequest, text)
	}
	listed, more, err := h.Repos.Forks(c.Ctx, c.view.Repo, after, c.limit, c.Caller.Reader())
	if err != nil {
		return result, err
	}
	result.Forks = describeEach(listed, func(l repo.Listed) api.Repository { return c.describeToReader(l.Name, l.Snapshot) })
	if more {
		result.Next = listed[len(listed)-1].Snapshot.Repo.String()
	}
	return result, nil
}
