package api

import (
	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

func (h *Handler) pruneRefs(*call, api.Prune) (result api.Pruned, err error) {
	return result, httpio.ErrNoRoute
}
