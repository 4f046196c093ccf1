package api

import (
	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

func (h *Handler) merge(*call, api.NewMerge) (result api.Landed, err error) {
	return result, httpio.ErrNoRoute
}
