package api

import (
	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/service/rename"
)

func (h *Handler) renameRepository(c *call, request api.Rename) (api.Repository, error) {
	return describeRepositoryOrFail(rename.Repository(c.Ctx, h.Lifecycle, c.Caller, c.name, request.Name))
}
