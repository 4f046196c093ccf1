package api

import (
	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

func (h *Handler) listChecks(*call) (result api.Checks, err error) {
	return result, httpio.ErrNoRoute
}

func (h *Handler) reportCheck(*call, api.NewCheck) (result api.Check, err error) {
	return result, httpio.ErrNoRoute
}

func (h *Handler) listReviews(*call) (result api.Reviews, err error) {
	return result, httpio.ErrNoRoute
}

func (h *Handler) review(*call, api.NewReview) (result api.Review, err error) {
	return result, httpio.ErrNoRoute
}
