package api

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/service/create"
)

func describeRepository(s *snapshot.Snapshot) api.Repository {
	visibility := api.Private
	if s.Public {
		visibility = api.Public
	}
	described := api.Repository{
		Visibility: visibility, Name: s.Name, ID: s.Repo.String(), ObjectFormat: string(s.Format),
		DefaultBranch: strings.TrimPrefix(s.Head, refname.Branches),
		Seq:           s.Seq, Size: s.Size(), Packs: len(s.Packs), ForkedBy: access.UserOf(s.ForkedBy),
	}
	if s.Expires != 0 {
		described.ExpiresAt = s.Expires.UTC()
	}
	return described
}

// describeToReader describes a repository that the caller may have no grant for. A fork starts out private, and a
// stranger is not told who did what before it became public.
func (c *call) describeToReader(name repo.Name, s *snapshot.Snapshot) api.Repository {
	described := describeRepository(s)
	if !c.Caller.Has(access.Read, name) {
		described.ForkedBy = ""
	}
	return described
}

// describeRepositoryOrFail describes the repository that a call returned, or passes on its error.
func describeRepositoryOrFail(s *snapshot.Snapshot, err error) (api.Repository, error) {
	if err != nil {
		return api.Repository{}, err
	}
	return describeRepository(s), nil
}

func (h *Handler) createRepository(c *call, request api.Create) (api.Repository, error) {
	c.status = http.StatusCreated
	wanted := create.Request{Name: request.Name, ObjectFormat: request.ObjectFormat, Public: request.Public}
	return describeRepositoryOrFail(create.Repository(c.Ctx, h.Lifecycle, h.Settings, c.Caller, wanted))
}

func getRepository(c *call) (api.Repository, error) {
	return c.describeToReader(c.name, c.view.Snapshot), nil
}

func (h *Handler) setDefaultBranch(c *call, request api.DefaultBranch) (api.Repository, error) {
	return describeRepositoryOrFail(h.Settings.SetDefaultBranch(c.Ctx, c.name, refname.Trim(request.Branch), c.Caller.Actor))
}

// deleteRepository makes its own check of access, because the maker of a fork needs less than the route's level.
func (h *Handler) deleteRepository(c *call) (api.Repository, error) {
	refusal := c.Caller.Authorize(c.Ctx, h.Repos, c.name, access.Administer)
	if refusal == nil {
		deleted, err := h.Lifecycle.Delete(c.Ctx, c.name, c.Caller.Actor)
		return describeRepositoryOrFail(deleted, c.Caller.ExplainRedirect(err))
	}
	if c.Caller.MayChange(c.name, access.AllRefs) != nil {
		return api.Repository{}, refusal
	}
	deleted, err := h.Lifecycle.DeleteOwnFork(c.Ctx, c.name, c.Caller.Identity(), c.Caller.Actor, h.Webhooks.HasAny)
	if errors.Is(err, repo.ErrNotMaker) || repo.Unreadable(err) {
		return api.Repository{}, refusal
	}
	return describeRepositoryOrFail(deleted, c.Caller.ExplainRedirect(err))
}

func (h *Handler) undeleteRepository(c *call, request api.Undelete) (result api.Repository, err error) {
	newName, err := c.authorizeCreate(cmp.Or(request.Name, c.name.String()))
	if err != nil {
		return result, err
	}
	restored, err := h.Lifecycle.Undelete(c.Ctx, c.name, newName, request.Skip, c.Caller.Actor)
	return describeRepositoryOrFail(restored, c.Caller.ExplainRedirect(err))
}

// authorizeCreate parses the name of a new repository, and checks that the caller may create it.
func (c *call) authorizeCreate(text string) (repo.Name, error) {
	return create.Authorize(c.Ctx, c.Caller, text)
}
