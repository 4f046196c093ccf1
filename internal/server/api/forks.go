package api

import (
	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

func (h *Handler) listForks(*call) (result api.Forks, err error) {
	return result, httpio.ErrNoRoute
}
