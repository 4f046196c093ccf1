package api

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/service/accounting"
	"github.com/refkeeper/refkeeper/internal/service/disclose"
)

func (h *Handler) listRepositories(c *call) (result api.Repositories, err error) {
	deleted, err := c.boolean("deleted")
	if err != nil {
		return result, err
	}
	if deleted {
		return h.listDeleted(c)
	}
	listed, more, err := h.Repos.List(c.Ctx, repo.ListQuery{Reader: c.Caller.Reader(), After: c.Query("after"), Limit: c.limit})
	if err != nil {
		return result, err
	}
	lfsSizes := h.Usage.LFSSizes(c.Ctx, accounting.Granted(c.Caller, listed))
	result.Repositories = describeEach(listed, func(l repo.Listed) api.Repository {
		described := c.describeListed(l)
		if l.Err == nil {
			described.LFSSize = lfsSizes.Of(l.Snapshot.Repo)
		}
		return described
	})
	if more {
		result.Next = listed[len(listed)-1].Name.String()
	}
	return result, nil
}

func (c *call) describeListed(l repo.Listed) api.Repository {
	if l.Err != nil {
		return api.Repository{Name: l.Name.String(), Error: disclose.ErrorIn(c.Trace, l.Name.String(), l.Err).Error()}
	}
	return c.describeToReader(l.Name, l.Snapshot)
}

func (h *Handler) listDeleted(c *call) (result api.Repositories, err error) {
	after, err := parseDeletedCursor(c.Query("after"))
	if err != nil {
		return result, err
	}
	listed, more, err := h.Repos.ListDeleted(c.Ctx, c.Caller.DeletedReader(), after, c.limit)
	if err != nil {
		return result, err
	}
	result.Repositories = describeEach(listed, func(l repo.ListedDeleted) api.Repository {
		described := c.describeListed(l.Listed)
		if l.Err == nil {
			described.DeletedAt = l.Snapshot.Tombstone.Time.UTC()
			described.DeletedBy = l.By
			described.Skip = l.Skip
			described.ExpiresAt = time.Time{} // An undeleted fork no longer expires.
		}
		return described
	})
	if more {
		last := listed[len(listed)-1]
		result.Next = fmt.Sprintf("%s:%d", last.Name, last.Skip)
	}
	return result, nil
}

// parseDeletedCursor reads NAME:SKIP. A name alone stands for the last repository of that name.
func parseDeletedCursor(text string) (repo.DeletedCursor, error) {
	name, digits, hasSkip := strings.Cut(text, ":")
	if !hasSkip {
		return repo.DeletedCursor{Name: name, Skip: math.MaxInt}, nil
	}
	skip, err := strconv.Atoi(digits)
	if err != nil || skip < 0 {
		return repo.DeletedCursor{}, fmt.Errorf(`%w: after must be a name, or the "next" of an earlier page, not %.80q`, httpio.ErrBadRequest, text)
	}
	return repo.DeletedCursor{Name: name, Skip: skip}, nil
}
