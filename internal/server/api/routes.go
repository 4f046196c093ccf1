package api

import (
	"net/http"

	"github.com/refkeeper/refkeeper/internal/auth/access"
)

// These are the values of Route.Access for routes that are not about one repository.
const (
	anyone      = "anyone"
	anyUser     = "user"
	serverAdmin = "server-admin"
)

// Route is one method and path of the API.
type Route struct {
	// Path follows api.Prefix, and is a pattern of http.ServeMux.
	Method, Path string
	// Access is a level of access to the repository in the path, or else anyone, anyUser or serverAdmin.
	Access string
	// Query lists the query parameters that the route takes. Any other parameter is refused.
	Query []string
	// Repeatable names the parameter that may be given several times, if there is one.
	Repeatable string

	serve func(*call) error
	// handlerAuthorizes says that serve checks the caller's access to the repository, since it makes an exception.
	handlerAuthorizes bool
}

func (r Route) authorizedByHandler() Route {
	r.handlerAuthorizes = true
	return r
}

func (r Route) repeating(parameter string) Route {
	r.Repeatable = parameter
	return r
}

// Routes lists the routes that are served.
func Routes() []Route { return new(Handler).routes() }

func (h *Handler) routes() []Route {
	return []Route{
		onServer(anyUser, http.MethodGet, "/repos", toJSON(h.listRepositories), "deleted", "after", "limit"),
		onServer(anyUser, http.MethodPost, "/repos", withBody(h.createRepository)),
		onRepo(access.Read, http.MethodGet, "", toJSON(getRepository)),
		onRepo(access.Administer, http.MethodDelete, "", toJSON(h.deleteRepository)).authorizedByHandler(),
		onRepo(access.Administer, http.MethodPut, "/default-branch", withBody(h.setDefaultBranch)),
		onRepo(access.Administer, http.MethodPost, "/undelete", withBody(h.undeleteRepository)),
		onRepo(access.Administer, http.MethodPost, "/rename", withBody(h.renameRepository)),
		onRepo(access.Read, http.MethodPost, "/fork", withBody(h.forkRepository)),
		onRepo(access.Read, http.MethodGet, "/forks", toJSON(h.listForks), "after", "limit"),
		onRepo(access.Read, http.MethodGet, "/log", toJSON(getLog), "ref", "before", "limit"),
		onRepo(access.Administer, http.MethodPost, "/restore", withBody(h.restore)),
		onRepo(access.Administer, http.MethodPost, "/compact", withBody(h.compact)),
		onRepo(access.Administer, http.MethodPost, "/gc", withBody(h.gc)),

		onRepo(access.Administer, http.MethodPut, "/visibility", withBody(h.setVisibility)),
		onRepo(access.Read, http.MethodGet, "/rules", toJSON(listRules)),
		onRepo(access.Administer, http.MethodPost, "/rules", withBody(h.protect)),
		onRepo(access.Administer, http.MethodDelete, "/rules", toJSON(h.unprotect), "ref"),

		onRepo(access.Administer, http.MethodPost, "/check", withBody(h.check)),
		onRepo(access.Administer, http.MethodPost, "/repair", withBody(h.repair)),
		onServer(anyUser, http.MethodPost, "/check", withBody(h.checkAll)),
		onServer(serverAdmin, http.MethodPost, "/repair", withBody(h.repairAll)),
		onServer(serverAdmin, http.MethodPut, "/repair/value", toJSON(h.replaceValue), "key"),
		onServer(serverAdmin, http.MethodPut, "/repair/record", toJSON(h.replaceRecord), "key"),

		onRepo(access.Administer, http.MethodPost, "/lfs/purge", withBody(h.purgeLFS)),

		h.onContents("/refs", toJSON(listRefs), "prefix", "after", "limit"),
		h.onContents("/refs/{ref...}", toJSON(getRef)),
		h.onContents("/branches", toJSON(listBranches), "prefix", "base", "after", "limit"),
		h.onContents("/commits", toJSON(listCommits), "rev", "path", "follow", "after", "limit"),
		h.onContents("/commits/{rev...}", toJSON(getCommit)),
		h.onContents("/tree", toJSON(listTree), "rev", "path", "recursive", "after", "limit"),
		h.onContents("/raw/{path...}", getRaw, "rev"),
		h.onContents("/files", toJSON(getFiles), "rev", "path", "after").repeating("path"),
		h.onContents("/grep", toJSON(grep), "q", "rev", "path", "regex", "ignore_case", "context", "after", "limit"),
		h.onContents("/blame/{path...}", toJSON(getBlame), "rev", "lines", "after", "limit"),
		h.onContents("/diff", getPatch, "rev", "from", "merge_base", "path", "binary"),
		h.onContents("/changes", toJSON(listChanges), "rev", "from", "merge_base", "path", "after", "limit"),
		h.onContents("/archive", getArchive, "rev", "path", "format", "prefix", "lfs"),
		onRepo(access.Write, http.MethodPut, "/refs/{ref...}", withBody(h.setRef)),
		onRepo(access.Write, http.MethodDelete, "/refs/{ref...}", toJSON(h.deleteRef), "old"),
		onRepo(access.Write, http.MethodPost, "/commits", toJSON(h.createCommit)),
		onRepo(access.Write, http.MethodPost, "/prune", withBody(h.pruneRefs)),

		onRepo(access.Write, http.MethodPost, "/merges", withBody(h.merge)),
		onRepo(access.Write, http.MethodPost, "/reverts", withBody(h.revert)),
		onRepo(access.Write, http.MethodPost, "/cherry-picks", withBody(h.cherryPick)),
		onRepo(access.Read, http.MethodGet, "/commits/{rev}/checks", toJSON(h.listChecks), "source_repository"),
		onRepo(access.Write, http.MethodPost, "/commits/{rev}/checks", withBody(h.reportCheck)),
		onRepo(access.Read, http.MethodGet, "/commits/{rev}/reviews", toJSON(h.listReviews), "source_repository"),
		onRepo(access.Write, http.MethodPost, "/commits/{rev}/reviews", withBody(h.review)),

		onRepo(access.Read, http.MethodGet, "/events", toJSON(h.listEvents), "after", "wait", "limit"),
		onRepo(access.Administer, http.MethodGet, "/webhooks", toJSON(h.listWebhooks)),
		onRepo(access.Administer, http.MethodPost, "/webhooks", withBody(h.addWebhook)),
		onRepo(access.Administer, http.MethodDelete, "/webhooks/{id}", toJSON(h.removeWebhook)),

		onServer(serverAdmin, http.MethodPost, "/trusts", withBody(h.addTrust)),
		onServer(serverAdmin, http.MethodGet, "/trusts", toJSON(h.listTrusts), "after", "limit"),
		onServer(serverAdmin, http.MethodDelete, "/trusts/{id}", toJSON(h.removeTrust)),

		onServer(anyUser, http.MethodPost, "/tokens", withBody(h.createToken)),
		onServer(anyUser, http.MethodGet, "/tokens", toJSON(h.listTokens), "user", "after", "limit"),
		onServer(anyUser, http.MethodDelete, "/tokens/{id}", toJSON(h.revokeToken)),
		onServer(anyUser, http.MethodPost, "/tokens/{id}/rotate", withBody(h.rotateToken)),

		onServer(anyUser, http.MethodPost, "/keys", withBody(h.addKey)),
		onServer(anyUser, http.MethodGet, "/keys", toJSON(h.listKeys), "user", "after", "limit"),
		onServer(anyUser, http.MethodDelete, "/keys/{id}", toJSON(h.removeKey)),

		onServer(anyUser, http.MethodGet, "/usage", toJSON(h.listUsage), "by", "name", "recount", "after", "limit"),
		onServer(serverAdmin, http.MethodPut, "/quotas", withBody(h.setQuota)),
		onServer(serverAdmin, http.MethodGet, "/quotas", toJSON(h.listQuotas), "after", "limit"),
		onServer(serverAdmin, http.MethodDelete, "/quotas", toJSON(h.removeQuota), "name"),

		onServer(anyUser, http.MethodGet, "/user", toJSON(getCaller)),

		onServer(serverAdmin, http.MethodPost, "/users", withBody(h.addUser)),
		onServer(serverAdmin, http.MethodGet, "/users", toJSON(h.listUsers), "after", "limit"),
		onServer(serverAdmin, http.MethodGet, "/users/{user}", toJSON(h.getUser)),
		onServer(serverAdmin, http.MethodPost, "/users/{user}/disable", toJSON(h.disableUser)),
		onServer(serverAdmin, http.MethodPost, "/users/{user}/enable", toJSON(h.enableUser)),

		onServer(serverAdmin, http.MethodPost, "/teams", withBody(h.addToTeam)),
		onServer(serverAdmin, http.MethodGet, "/teams", toJSON(h.listTeams), "after", "limit"),
		onServer(serverAdmin, http.MethodDelete, "/teams/{team}", toJSON(h.removeTeam)),
		onServer(serverAdmin, http.MethodGet, "/teams/{team}/members", toJSON(h.listMembers), "after", "limit"),
		onServer(serverAdmin, http.MethodDelete, "/teams/{team}/members/{user}", toJSON(h.removeMember)),

		onServer(serverAdmin, http.MethodPost, "/grants", withBody(h.addGrants)),
		onServer(serverAdmin, http.MethodGet, "/grants", toJSON(h.listGrants), "holder", "after", "limit"),
		onServer(serverAdmin, http.MethodDelete, "/grants", toJSON(h.removeGrants), "holder", "repo", "access", "ref"),

		onServer(serverAdmin, http.MethodGet, "/audit", toJSON(h.listAudit), "user", "repo", "since", "after", "limit"),

		onServer(serverAdmin, http.MethodGet, "/store/values", h.listStoreValues, "prefix"),
		onServer(serverAdmin, http.MethodGet, "/store/value", h.getStoreValue, "key", "offset", "length"),
		onServer(serverAdmin, http.MethodGet, "/store/records", h.listStoreRecords, "prefix"),
		onServer(serverAdmin, http.MethodGet, "/store/record", toJSON(h.getStoreRecord), "key"),
		onServer(serverAdmin, http.MethodPost, "/store/upgrade", withBody(h.upgradeStore)),

		onServer(anyone, http.MethodGet, "/openapi.yaml", getOpenAPI),
	}
}

func onServer(who, method, path string, serve func(*call) error, query ...string) Route {
	return Route{Method: method, Path: path, Access: who, Query: query, serve: serve}
}

func onRepo(level access.Level, method, path string, serve func(*call) error, query ...string) Route {
	return Route{Method: method, Path: "/repos/{owner}/{name}" + path, Access: string(level), Query: query, serve: serve}
}

// serveRoute makes the checks that all routes share, and then calls the route's handler.
func (h *Handler) serveRoute(c *call, r Route) error {
	if err := r.checkQuery(c.Request.URL.RawQuery); err != nil {
		return err
	}
	if err := h.authorize(c, r); err != nil {
		return err
	}
	limit, err := c.number("limit", defaultPageSize)
	if err != nil {
		return err
	}
	c.limit = int(min(limit, maxPageSize))
	return r.serve(c)
}
