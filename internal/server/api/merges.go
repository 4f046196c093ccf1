package api

import (
	"net/http"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
	"github.com/refkeeper/refkeeper/internal/service/contents"
)

func (h *Handler) merge(c *call, body api.NewMerge) (result api.Landed, err error) {
	strategy, err := landing.ParseStrategy(body.Strategy, landing.Merge)
	if err != nil {
		return result, err
	}
	writer, err := h.Contents.OpenWriter(c.Ctx, c.name, c.Caller)
	if err != nil {
		return result, err
	}
	defer writer.Close()
	merged, err := writer.Merge(c.Ctx, contents.MergeRequest{
		Source: body.Source, SourceRepository: body.SourceRepository, Target: body.Target, Strategy: strategy,
		Message: body.Message, Author: object.Person(body.Author), Key: body.Key, DeleteSource: body.DeleteSource, DryRun: body.DryRun,
	})
	if err != nil {
		return result, err
	}
	if merged.Moves() && !body.DryRun {
		c.status = http.StatusCreated
	}
	result = api.Landed{
		Commit: describeCommit(merged.Commit), Update: describeCommand(merged.Update),
		Repeated: merged.Repeated, SourceDeleted: merged.SourceDeleted, DryRun: body.DryRun,
	}
	if merged.SourceKept != nil {
		result.SourceKept = merged.SourceKept.Error()
	}
	return result, nil
}
