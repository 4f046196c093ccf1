package api

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
)

// reportsPath matches the path of a commit's checks or reviews. Its groups are what precedes the revision, the
// revision, and what follows it.
var reportsPath = regexp.MustCompile(`^((?:` + api.Prefix + `)?/repos/[^/]+/[^/]+/commits/)(.+)(/checks|/reviews)$`)

// escapeRevision escapes the slashes of the revision in such a path, because a pattern of http.ServeMux can
// match several segments only at its end.
func escapeRevision(u *url.URL) {
	if parts := reportsPath.FindStringSubmatch(u.EscapedPath()); parts != nil {
		u.RawPath = parts[1] + strings.ReplaceAll(parts[2], "/", "%2F") + parts[3]
	}
}

// preferRef makes a route that lists checks or reviews give a commit instead, if the revision and the path's last
// word together name a ref, such as the branch agent/checks. It returns any other route as it is.
func (h *Handler) preferRef(r Route) Route {
	parts := reportsPath.FindStringSubmatch(r.Path)
	if parts == nil || r.Method != http.MethodGet {
		return r
	}
	serveList := r.serve
	serveCommit := h.onContents(r.Path, toJSON(getCommit)).serve
	r.serve = func(c *call) error {
		revision := c.Request.PathValue("rev")
		// No ref can hide the reports of a commit that is named by its full id.
		if _, err := c.view.Format.ParseID(revision); err == nil || c.Query("source_repository") != "" {
			return serveList(c)
		}
		refs, err := c.view.Refs(c.Ctx)
		if err != nil {
			return err
		}
		name := revision + parts[3]
		for _, full := range refname.Candidates(name) {
			if refs.Get(full).ID != object.None {
				c.Request.SetPathValue("rev", name)
				return serveCommit(c)
			}
		}
		return serveList(c)
	}
	return r
}
