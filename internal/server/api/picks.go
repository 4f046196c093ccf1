package api

import (
	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

func (h *Handler) revert(*call, api.NewRevert) (result api.Picked, err error) {
	return result, httpio.ErrNoRoute
}

func (h *Handler) cherryPick(*call, api.NewCherryPick) (result api.Picked, err error) {
	return result, httpio.ErrNoRoute
}
