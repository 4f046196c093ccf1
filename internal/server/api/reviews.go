package api

import (
	"net/http"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/gate"
	"github.com/refkeeper/refkeeper/internal/service/review"
)

// subject returns the commit in the path, which is looked up in the repository source unless that is empty.
func (c *call) subject(source string) review.Subject {
	return review.Subject{Repository: c.name, Revision: c.Request.PathValue("rev"), Source: source}
}

func (h *Handler) listChecks(c *call) (api.Checks, error) {
	checks, err := h.Reviews.Checks(c.Ctx, c.Caller, c.subject(c.Query("source_repository")))
	return api.Checks{Checks: describeEach(checks, describeCommitCheck)}, err
}

func (h *Handler) reportCheck(c *call, request api.NewCheck) (api.Check, error) {
	check, err := h.Reviews.ReportCheck(c.Ctx, c.Caller, c.subject(request.SourceRepository), manifest.Check{
		Name: request.Name, State: request.State, URL: request.URL, Description: request.Description,
	})
	c.status = http.StatusCreated
	return describeCommitCheck(check), err
}

func (h *Handler) listReviews(c *call) (api.Reviews, error) {
	reviews, err := h.Reviews.Reviews(c.Ctx, c.Caller, c.subject(c.Query("source_repository")))
	return api.Reviews{Reviews: describeEach(reviews, describeReview)}, err
}

func (h *Handler) review(c *call, request api.NewReview) (api.Review, error) {
	stored, err := h.Reviews.Review(c.Ctx, c.Caller, c.subject(request.SourceRepository), manifest.Review{
		Target: request.Target, State: request.State, Note: request.Note,
	})
	c.status = http.StatusCreated
	return describeReview(stored), err
}

func describeCommitCheck(c gate.Check) api.Check {
	return api.Check{
		Commit: c.Commit.String(), Name: c.Name, State: c.State, URL: c.URL, Description: c.Description,
		User: c.User, NamedByPattern: c.NamedByPattern, Time: c.Time.UTC(),
	}
}

func describeReview(r gate.Review) api.Review {
	return api.Review{
		Commit: r.Commit.String(), Target: r.Target, State: r.State, Note: r.Note,
		User: r.User, NamedByPattern: r.NamedByPattern, Time: r.Time.UTC(), OwnWork: r.OwnWork,
	}
}
