package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/handoff"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

// Access is who may use a route. It is checked before the route is served.
type Access string

// These are the kinds of access. Reader, Writer and RepoAdmin apply to the repository that the path begins with.
const (
	Anyone      Access = "anyone"
	AnyUser     Access = "user"
	Reader             = Access(access.Read)
	Writer             = Access(access.Write)
	RepoAdmin          = Access(access.Administer)
	ServerAdmin Access = "server-admin"
)

const (
	repoPrefix   = "/{owner}/{name}"
	restWildcard = "/{rest...}"

	signInPath        = "/-/sign-in"
	signOutPath       = "/-/sign-out"
	statusPath        = "/-/status"
	assetsPath        = "/-/assets"
	tokensPath        = "/-/tokens"
	keysPath          = "/-/keys"
	newRepositoryPath = "/-/new"

	// These follow the address of a repository.
	settingsPath = "/settings"
	rulesPath    = settingsPath + "/rules"
	webhooksPath = settingsPath + "/webhooks"
)

// Route is a page, a form's target or a download.
type Route struct {
	Method string
	// Path is a pattern of http.ServeMux. For a repository's route, it begins with "/{owner}/{name}".
	Path   string
	Access Access

	serve func(*visit) error
	// isDownload marks a route that has no time limit.
	isDownload bool
	// ignoresCaller marks a route that identifies nobody, and so works even while tokens cannot be checked.
	ignoresCaller bool
	// servesInOutage marks a route that works while the store is down. It accepts an admin's session that only this
	// node knows, and treats a session that cannot be read as signed out.
	servesInOutage bool
}

// Routes lists the routes that are served.
func Routes() []Route {
	h := new(Handler)
	return slices.Concat(h.siteRoutes(), []Route{goGetRoute()}, h.repositoryRoutes())
}

func (h *Handler) siteRoutes() []Route {
	const get, post = http.MethodGet, http.MethodPost
	return []Route{
		{Method: get, Path: "/", Access: Anyone, serve: h.showRepositories},
		{Method: get, Path: "/{owner}", Access: Anyone, serve: h.showOwner},
		{Method: get, Path: signInPath, Access: Anyone, serve: showSignInForm, servesInOutage: true},
		{Method: post, Path: signInPath, Access: Anyone, serve: h.signIn, ignoresCaller: true},
		{Method: get, Path: oidcStartPath, Access: Anyone, serve: h.startOIDC, ignoresCaller: true},
		{Method: get, Path: oidcCallbackPath, Access: Anyone, serve: h.finishOIDC, ignoresCaller: true},
		{Method: post, Path: signOutPath, Access: Anyone, serve: h.signOut, ignoresCaller: true},
		{Method: get, Path: assetsPath + restWildcard, Access: Anyone, serve: h.serveAsset, ignoresCaller: true},
		{Method: get, Path: statusPath, Access: ServerAdmin, serve: h.showStatus, servesInOutage: true},

		{Method: get, Path: handoff.Path, Access: AnyUser, serve: blankForm(showLogin)},
		{Method: post, Path: handoff.Path, Access: AnyUser, serve: submitForm(h.confirmLogin, showLogin)},
		{Method: get, Path: tokensPath, Access: AnyUser, serve: blankForm(h.showTokens)},
		{Method: post, Path: tokensPath, Access: AnyUser, serve: submitForm(h.createToken, h.showTokens)},
		{Method: post, Path: tokensPath + "/rotate", Access: AnyUser, serve: submitForm(h.rotateToken, h.showTokens)},
		{Method: post, Path: tokensPath + "/revoke", Access: AnyUser, serve: submitForm(h.revokeToken, h.showTokens)},
		{Method: get, Path: keysPath, Access: AnyUser, serve: blankForm(h.showKeys)},
		{Method: post, Path: keysPath, Access: AnyUser, serve: submitForm(h.addKey, h.showKeys)},
		{Method: post, Path: keysPath + "/remove", Access: AnyUser, serve: submitForm(h.removeKey, h.showKeys)},
		{Method: get, Path: newRepositoryPath, Access: AnyUser, serve: blankForm(showNewRepository)},
		{Method: post, Path: newRepositoryPath, Access: AnyUser, serve: submitForm(h.createRepository, showNewRepository)},
	}
}

// goGetRoute takes the place of all repositoryRoutes for a read with "?go-get=1".
func goGetRoute() Route {
	return Route{Method: http.MethodGet, Path: repoPrefix + restWildcard, Access: Anyone, serve: goImport, ignoresCaller: true}
}

func (h *Handler) repositoryRoutes() []Route {
	const get, post = http.MethodGet, http.MethodPost
	return []Route{
		h.page("", "Code", showHome),
		h.page("/tree"+restWildcard, "Code", orMissingPath(showTree)),
		h.page("/blame"+restWildcard, "Code", orMissingPath(showBlame)),
		h.page("/commits"+restWildcard, "Commits", showCommits),
		h.page("/commit"+restWildcard, "Commits", showCommit),
		h.page("/branches", "Branches", showBranches),
		h.page("/tags", "Tags", showTags),
		h.page("/search", "", showSearch),
		h.page("/switch", "", showSwitch),
		h.page("/compare"+restWildcard, "Compare", showCompare),
		{Method: post, Path: repoPrefix + "/review", Access: Writer, serve: h.withRepository("Compare", h.review)},
		{Method: post, Path: repoPrefix + "/merge", Access: Writer, serve: h.withRepository("Compare", h.merge)},
		h.page("/activity", "Activity", showActivity),
		{Method: get, Path: repoPrefix + "/restore", Access: RepoAdmin, serve: h.withRepository("Activity", h.previewRestore)},
		{Method: post, Path: repoPrefix + "/restore", Access: RepoAdmin, serve: h.withRepository("Activity", h.restore)},

		h.setting(get, settingsPath, blankForm(showSettings)),
		h.setting(post, settingsPath+"/visibility", submitForm(h.setVisibility, showSettings)),
		h.setting(post, settingsPath+"/rename", submitForm(h.renameRepository, showSettings)),
		h.setting(get, rulesPath, blankForm(showRules)),
		h.setting(post, rulesPath, submitForm(h.saveRule, showRules)),
		h.setting(post, rulesPath+"/remove", submitForm(h.removeRule, showRules)),
		h.setting(get, webhooksPath, blankForm(h.showWebhooks)),
		h.setting(post, webhooksPath, submitForm(h.addWebhook, h.showWebhooks)),
		h.setting(post, webhooksPath+"/remove", submitForm(h.removeWebhook, h.showWebhooks)),

		h.download("/raw"+restWildcard, downloadRaw),
		h.download("/media"+restWildcard, downloadMedia),
		h.download("/archive"+restWildcard, downloadArchive),
		h.download("/diff", downloadPatch),
	}
}

// page makes the route of one of a repository's pages. tab is the text of the tab that it belongs to.
func (h *Handler) page(path, tab string, serve func(*visit) error) Route {
	return Route{Method: http.MethodGet, Path: repoPrefix + path, Access: Reader, serve: h.withRepository(tab, serve)}
}

// setting makes the route of a page or a form of a repository's settings.
func (h *Handler) setting(method, path string, serve func(*visit) error) Route {
	return Route{Method: method, Path: repoPrefix + path, Access: RepoAdmin, serve: h.withRepository("", serve)}
}

func (h *Handler) download(path string, serve func(*visit) error) Route {
	r := h.page(path, "", serve)
	r.isDownload = true
	return r
}

// target is the route that a request matches, with the values from its path.
type target struct {
	// route has an empty Path if no route matches.
	route Route
	// rawName is OWNER/NAME as the client wrote it, and rest is the value of the wildcard {rest...}.
	rawName, rest string
	// owner is set only for an owner's page.
	owner string
	// name is the parsed rawName, which authorize sets.
	name repo.Name
}

// newRouter returns a router for the site's routes, or for a repository's. One router cannot have
// both, because their patterns overlap.
func newRouter(routes []Route) *httpio.Router[Route] {
	return httpio.NewRouter(routes, func(r Route) string { return r.Method + " " + cmp.Or(strings.TrimPrefix(r.Path, repoPrefix), "/") })
}

// HasRoute reports whether a request is for a page, a form's target or a download.
func (h *Handler) HasRoute(r *http.Request) bool { return h.match(r).route.Path != "" }

func (h *Handler) match(r *http.Request) (t target) {
	router := h.siteRouter
	path := "/" + strings.Trim(r.URL.Path, "/")
	if parts := strings.SplitN(path, "/", 4); len(parts) > 2 && parts[1] != "-" {
		t.rawName = parts[1] + "/" + parts[2]
		path = path[1+len(t.rawName):]
		router = h.repositoryRouter
		if httpio.IsGetOrHead(r) && r.URL.Query().Get("go-get") == "1" {
			t.route = goGetRoute()
			return t
		}
	}
	match, err := router.Find(r.Method, path)
	if err != nil || match.Value("owner") != "" && !repo.IsOwner(match.Value("owner")) {
		return target{route: Route{Access: Anyone, serve: notFound}}
	}
	t.route = match.Route
	t.owner = match.Value("owner")
	t.rest = match.Value("rest")
	return t
}

func (h *Handler) showStatus(v *visit) error { return show(v, "status", "Status", h.Status(v.Ctx)) }

func notFound(*visit) error {
	return fmt.Errorf("%w: there is no page at this address", httpio.ErrNoRoute)
}

// authorize checks the route's Access. For Reader, and under a former name, the check that counts comes later, in withRepository.
func (v *visit) authorize() (err error) {
	switch v.route.Access {
	case Anyone:
		return nil
	case AnyUser:
		if v.Caller.Anonymous() {
			return access.ErrUnauthenticated
		}
		return nil
	case Reader:
		v.name, err = v.parseName()
		return err
	case Writer, RepoAdmin:
		if v.name, err = v.parseName(); err != nil {
			return err
		}
		_, err = v.Caller.Admit(v.Ctx, v.handler.Repos, v.name, access.Level(v.route.Access))
		return err
	}
	return v.Caller.MayManageServer()
}

func (t target) parseName() (repo.Name, error) {
	name, err := repo.ParseName(t.rawName)
	if err != nil {
		return name, fmt.Errorf("%w: %s", httpio.ErrNoRoute, err.Error())
	}
	return name, nil
}
