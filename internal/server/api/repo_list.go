package api

import (
	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/service/disclose"
)

func (h *Handler) listRepositories(c *call) (result api.Repositories, err error) {
	listed, more, err := h.Repos.List(c.Ctx, c.Query("after"), c.limit, c.Caller.MayRead)
	if err != nil {
		return result, err
	}
	result.Repositories = make([]api.Repository, len(listed))
	for i, l := range listed {
		if l.Err != nil {
			result.Repositories[i] = api.Repository{Name: l.Name.String(), Error: disclose.ErrorIn(c.Trace, l.Name.String(), l.Err).Error()}
		} else {
			result.Repositories[i] = c.describeToReader(l.Name, l.Snapshot)
		}
	}
	if more {
		result.Next = listed[len(listed)-1].Name.String()
	}
	return result, nil
}
