package api

import (
	"net/http"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/service/contents"
)

func (h *Handler) revert(c *call, body api.NewRevert) (api.Picked, error) {
	request := contents.RevertRequest{
		PickRequest: contents.PickRequest{Commits: body.Commits, Target: body.Target, NewBranch: body.NewBranch, Key: body.Key, DryRun: body.DryRun},
		User:        body.User, Since: body.Since, Author: object.Person(body.Author),
	}
	return h.pick(c, body.DryRun, func(w *contents.Writer) (contents.Picked, error) { return w.Revert(c.Ctx, request) })
}

func (h *Handler) cherryPick(c *call, body api.NewCherryPick) (api.Picked, error) {
	return h.pick(c, body.DryRun, func(w *contents.Writer) (contents.Picked, error) {
		return w.CherryPick(c.Ctx, contents.PickRequest(body))
	})
}

// pick runs a revert or a cherry-pick, and describes its result.
func (h *Handler) pick(c *call, dryRun bool, run func(*contents.Writer) (contents.Picked, error)) (result api.Picked, err error) {
	writer, err := h.Contents.OpenWriter(c.Ctx, c.name, c.Caller)
	if err != nil {
		return result, err
	}
	defer writer.Close()
	picked, err := run(writer)
	if err != nil {
		return result, err
	}
	if picked.Moves() && !dryRun {
		c.status = http.StatusCreated
	}
	return api.Picked{
		Commit: describeCommit(picked.Commit), Update: describeCommand(picked.Update),
		Commits: describeEach(picked.Commits, object.ID.String), Repeated: picked.Repeated, DryRun: dryRun,
	}, nil
}
