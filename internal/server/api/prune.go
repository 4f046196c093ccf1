package api

import (
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/service/contents"
)

func (h *Handler) pruneRefs(c *call, request api.Prune) (result api.Pruned, err error) {
	if strings.TrimSpace(request.Ref) == "" {
		return result, fmt.Errorf(`%w: give a pattern of refs, such as "agent/*"`, httpio.ErrBadRequest)
	}
	age, err := parseOptionalDuration("older_than", request.OlderThan)
	if err != nil {
		return result, err
	}
	w, err := h.Contents.OpenWriter(c.Ctx, c.name, c.Caller)
	if err != nil {
		return result, err
	}
	defer w.Close()
	pruned, err := w.Prune(c.Ctx, contents.Prune{Pattern: request.Ref, Merged: request.Merged, OlderThan: age, DryRun: request.DryRun})
	result = api.Pruned{Seq: pruned.Seq, Updates: describeUpdates(pruned.Deleted), DryRun: request.DryRun}
	for _, kept := range pruned.Kept {
		result.Kept = append(result.Kept, api.KeptRef{Ref: kept.Ref, Reason: kept.Reason})
	}
	return result, err
}
