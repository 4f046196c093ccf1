package team

import (
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/server/api"
	"github.com/refkeeper/refkeeper/internal/server/lfshttp"
	"github.com/refkeeper/refkeeper/internal/server/ops"
	"github.com/refkeeper/refkeeper/internal/server/smarthttp"
	"github.com/refkeeper/refkeeper/internal/server/sshd"
	"github.com/refkeeper/refkeeper/internal/server/web"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// level is what a request needs, or a caller has. Each includes those before it.
type level int

const (
	anyone level = iota
	user
	read
	write
	admin
	serverAdmin
)

// String is the level's name in x-access.
func (l level) String() string {
	return []string{"anyone", "user", "read", "write", "admin", "server-admin"}[l]
}

// routeCase is a request that succeeds for whoever may make it. Its texts may have
// variables, which a fixture fills in.
type routeCase struct {
	// route is a front end and its own name for the route. R stands for a repository.
	route string
	needs level
	// arg stands for the part of the route that is in braces.
	arg, query, body string
	// stream asks for progress.
	stream bool

	// onMain changes a ref that the limited writer may not.
	onMain bool
	// creates needs write access to all refs of $new.
	creates bool
	// foreign is about another user's credential, which only the server's admin sees.
	foreign bool
	// deleted needs the repository to be so.
	deleted bool
	// unconfigured is not found, since the server lacks the flags that turn it on.
	unconfigured bool
	// echoes repeats the name in the address, whether or not there is such a repository.
	echoes bool
}

const (
	grant    = `"grants": [{"repo": "$new", "access": "read"}]`
	change   = `"message": "Change", "changes": [{"path": "new", "content": "text"}]`
	large    = `{"oid": "$oid", "size": 5}`
	passed   = `{"name": "test", "state": "success", "url": "https://ci.invalid/1", "description": "All passed"}`
	approval = `{"target": "main", "state": "approve", "note": "Good"}`
	trust    = `{"issuer": "http://127.0.0.1:1", "audience": "git", "claims": {"sub": "$unique"}, "user": "ci", ` + grant + `}`
	// loginKey is any valid public key of X25519.
	loginKey = "key=CQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	// noRepository begins keys that no repository needs.
	noRepository = "repos/11111111111111111111111111111111/"
)

var table = []routeCase{
	{route: "health GET /healthz"},
	{route: "health GET /readyz"},
	{route: "metrics GET /metrics", needs: serverAdmin},
	{route: "api GET /openapi.yaml"},

	{route: "api GET /repos", needs: user},
	{route: "api GET /repos", needs: user, query: "deleted=true"},
	{route: "api POST /repos", needs: user, body: `{"name": "$new"}`, creates: true},
	{route: "api GET R", needs: read},
	{route: "api DELETE R", needs: admin},
	{route: "api POST R/undelete", needs: admin, deleted: true},
	{route: "api POST R/rename", needs: admin, body: `{"name": "$new"}`},
	{route: "api POST R/fork", needs: read, body: `{"name": "$new"}`, creates: true},
	{route: "api GET R/forks", needs: read, query: "limit=10"},
	{route: "api PUT R/default-branch", needs: admin, body: `{"branch": "agent/old"}`},
	{route: "api PUT R/visibility", needs: admin, body: `{"visibility": "public"}`},
	{route: "api PUT R/visibility", needs: admin, body: `{"visibility": "private"}`, stream: true},
	{route: "api GET R/rules", needs: read},
	{route: "api POST R/rules", needs: admin, body: `{"ref": "main", "allow": ["ana"]}`},
	{route: "api DELETE R/rules", needs: admin, query: "ref=$rule"},
	{route: "api GET R/log", needs: read, query: "limit=10&before=10"},
	{route: "api POST R/restore", needs: admin, body: `{"seq": 1}`},
	{route: "api POST R/compact", needs: admin, stream: true},
	{route: "api POST R/gc", needs: admin, body: `{"retain": "0s"}`},
	{route: "api POST R/check", needs: admin},
	{route: "api POST R/repair", needs: admin, body: `{"dry_run": true}`},
	{route: "api POST /check", needs: user},
	{route: "api POST /repair", needs: serverAdmin, body: `{"dry_run": true}`},
	{route: "api POST R/lfs/purge", needs: admin, body: `{"oid": "$oid"}`, stream: true},

	{route: "api GET R/events", needs: read, query: "after=0&wait=0"},
	{route: "api GET R/webhooks", needs: admin},
	{route: "api POST R/webhooks", needs: admin, body: `{"url": "$receiver"}`},
	{route: "api DELETE R/webhooks/{id}", needs: admin, arg: "$webhook"},

	{route: "api GET R/refs", needs: read, query: "prefix=heads&limit=1"},
	{route: "api GET R/refs/{ref...}", needs: read, arg: "heads/main"},
	{route: "api PUT R/refs/{ref...}", needs: write, arg: "heads/agent/new", body: `{"new": "main"}`},
	{route: "api PUT R/refs/{ref...}", needs: write, arg: "heads/main", body: `{"old": "$tip", "new": "main~1"}`, onMain: true},
	{route: "api DELETE R/refs/{ref...}", needs: write, arg: "heads/agent/old", query: "old=$tip"},
	{route: "api DELETE R/refs/{ref...}", needs: write, arg: "heads/main", query: "old=$tip", onMain: true},
	{route: "api GET R/commits", needs: read, query: "rev=main&limit=1"},
	{route: "api GET R/commits/{rev...}", needs: read, arg: "$tip"},
	{route: "api POST R/commits", needs: write, body: `{"branch": "agent/new", "from": "main", ` + change + `}`},
	{route: "api POST R/commits", needs: write, body: `{"parent": "$tip", ` + change + `}`, onMain: true},
	{route: "api GET R/commits", needs: read, query: "path=file&follow=true"},
	{route: "api GET R/branches", needs: read, query: "base=main~1"},
	{route: "api GET R/tree", needs: read},
	{route: "api GET R/tree", needs: read, query: "recursive=true"},
	{route: "api GET R/files", needs: read, query: "path=file&path=file"},
	{route: "api GET R/grep", needs: read, query: "q=e&context=1"},
	{route: "api GET R/blame/{path...}", needs: read, arg: "file"},
	{route: "api GET R/raw/{path...}", needs: read, arg: "file"},
	{route: "api GET R/diff", needs: read, query: "from=main~1"},
	{route: "api GET R/changes", needs: read, query: "path=file"},
	{route: "api GET R/archive", needs: read, query: "format=zip"},
	{route: "api POST R/prune", needs: write, body: `{"ref": "agent/*", "merged": true}`},

	{route: "api POST R/merges", needs: write, body: `{"source": "$topic", "target": "agent/old"}`},
	{route: "api POST R/merges", needs: write, body: `{"source": "$topic", "strategy": "squash"}`, onMain: true},
	{route: "api POST R/reverts", needs: write, body: `{"commits": ["$tip"], "target": "agent/old"}`},
	{route: "api POST R/reverts", needs: write, body: `{"commits": ["$tip"]}`, onMain: true},
	{route: "api POST R/cherry-picks", needs: write, body: `{"commits": ["$topic"], "target": "agent/old"}`},
	{route: "api POST R/cherry-picks", needs: write, body: `{"commits": ["$topic"]}`, onMain: true},
	{route: "api GET R/commits/{rev}/checks", needs: read, arg: "$reported"},
	{route: "api POST R/commits/{rev}/checks", needs: write, arg: "main", body: passed},
	{route: "api GET R/commits/{rev}/reviews", needs: read, arg: "$reported"},
	{route: "api POST R/commits/{rev}/reviews", needs: write, arg: "agent/old", body: approval},

	{route: "api GET /tokens", needs: user},
	{route: "api POST /tokens", needs: user, body: `{"expires": "14d", ` + grant + `}`},
	{route: "api DELETE /tokens/{id}", needs: user, arg: "$ownToken"},
	{route: "api DELETE /tokens/{id}", needs: user, arg: "$token", foreign: true},
	{route: "api POST /tokens/{id}/rotate", needs: user, arg: "$ownToken"},
	{route: "api POST /tokens/{id}/rotate", needs: user, arg: "$otherToken", foreign: true},
	{route: "api GET /keys", needs: user},
	{route: "api POST /keys", needs: user, body: `{"public_key": "$publicKey", ` + grant + `}`},
	{route: "api DELETE /keys/{id}", needs: user, arg: "$ownKey"},
	{route: "api DELETE /keys/{id}", needs: user, arg: "$key", foreign: true},

	{route: "api GET /user", needs: user},
	{route: "api POST /users", needs: serverAdmin, body: `{"name": "$unique"}`},
	{route: "api GET /users", needs: serverAdmin},
	{route: "api GET /users/{user}", needs: serverAdmin, arg: "$user"},
	{route: "api POST /users/{user}/disable", needs: serverAdmin, arg: "$user"},
	{route: "api POST /users/{user}/enable", needs: serverAdmin, arg: "$user"},
	{route: "api POST /teams", needs: serverAdmin, body: `{"name": "$team", "users": ["$user"]}`},
	{route: "api GET /teams", needs: serverAdmin},
	{route: "api GET /teams/{team}/members", needs: serverAdmin, arg: "$team"},
	{route: "api POST /grants", needs: serverAdmin, body: `{"holder": "team:$team", "grants": [{"repo": "team/*", "access": "read"}]}`},
	{route: "api GET /grants", needs: serverAdmin, query: "holder=team:$team"},
	{route: "api DELETE /grants", needs: serverAdmin, query: "holder=team:$team&repo=team/*"},
	{route: "api DELETE /teams/{team}/members/{user}", needs: serverAdmin, arg: "$team/members/$user"},
	{route: "api DELETE /teams/{team}", needs: serverAdmin, arg: "$team"},
	{route: "api POST /trusts", needs: serverAdmin, body: trust},
	{route: "api GET /trusts", needs: serverAdmin},
	{route: "api DELETE /trusts/{id}", needs: serverAdmin, arg: "$trust"},

	{route: "api GET /usage", needs: user},
	{route: "api GET /usage", needs: user, query: "by=owner"},
	{route: "api PUT /quotas", needs: serverAdmin, body: `{"name": "limited", "size": "1GiB"}`},
	{route: "api GET /quotas", needs: serverAdmin},
	{route: "api DELETE /quotas", needs: serverAdmin, query: "name=limited"},
	{route: "api GET /audit", needs: serverAdmin},

	{route: "api GET /store/values", needs: serverAdmin, query: "prefix=access/"},
	{route: "api GET /store/value", needs: serverAdmin, query: "key=access/tokens/$token"},
	{route: "api GET /store/records", needs: serverAdmin, query: "prefix=access/"},
	{route: "api GET /store/record", needs: serverAdmin, query: "key=format"},
	{route: "api POST /store/upgrade", needs: serverAdmin, body: "{}"},
	{route: "api PUT /repair/value", needs: serverAdmin, query: "key=" + noRepository + "lfs/" + oidOf("other") + "/0", body: "other"},
	{route: "api PUT /repair/record", needs: serverAdmin, query: "key=" + noRepository + "lfs-locks/0", body: `{"version":1,"value":[]}`},

	{route: "git GET /info/refs", needs: read, query: "service=git-upload-pack"},
	{route: "git GET /info/refs", needs: write, query: "service=git-receive-pack"},
	{route: "git POST /git-upload-pack", needs: read, body: "$fetch"},
	{route: "git POST /git-upload-archive", needs: read, body: "0012argument main\n0000"},
	{route: "git POST /git-receive-pack", needs: write, body: "$push"},
	{route: "git POST /git-receive-pack", needs: write, body: "$pushMain", onMain: true},

	{route: "lfs POST /objects/batch", needs: read, body: `{"operation": "download", "objects": [` + large + `]}`},
	{route: "lfs POST /objects/batch", needs: write, body: `{"operation": "upload", "objects": [` + large + `]}`},
	{route: "lfs POST /objects/verify", needs: write, body: large},
	{route: "lfs PUT /objects/{oid}", needs: write, arg: oidOf("other"), body: "other"},
	{route: "lfs GET /objects/{oid}", needs: read, arg: "$oid"},
	{route: "lfs GET /locks", needs: read},
	{route: "lfs POST /locks", needs: write, body: `{"path": "other"}`},
	{route: "lfs POST /locks/verify", needs: write},
	{route: "lfs POST /locks/{id}/unlock", needs: write, arg: "$lock", body: `{"force": true}`},

	{route: "web GET /"},
	{route: "web GET /{owner}", needs: user, arg: "team", query: "q=none"},
	{route: "web GET /-/sign-in"},
	{route: "web POST /-/sign-in", body: "token=" + harness.AdminToken},
	{route: "web POST /-/sign-out"},
	{route: "web GET /-/oidc/start", unconfigured: true},
	{route: "web GET /-/oidc/callback", unconfigured: true},
	{route: "web GET /-/assets/{rest...}", arg: "site.css"},
	{route: "web GET /-/status", needs: serverAdmin},
	{route: "web GET R/{rest...}", arg: "sub", query: "go-get=1", echoes: true},
	{route: "web GET R", needs: read},
	{route: "web GET R/tree/{rest...}", needs: read, arg: "agent/old/file"},
	{route: "web GET R/blame/{rest...}", needs: read, arg: "main/file"},
	{route: "web GET R/commits/{rest...}", needs: read, arg: "main"},
	{route: "web GET R/commit/{rest...}", needs: read, arg: "$tip"},
	{route: "web GET R/branches", needs: read},
	{route: "web GET R/tags", needs: read},
	{route: "web GET R/search", needs: read, query: "q=agent"},
	{route: "web GET R/switch", needs: read, query: "page=tree&path=file&q=agent"},
	{route: "web GET R/compare/{rest...}", needs: read, arg: "main~1...main"},
	{route: "web GET R/compare/{rest...}", needs: read, query: "from=main~1&to=main"},
	{route: "web GET R/compare/{rest...}", needs: read, query: "to=$topic"},
	{route: "web POST R/review", needs: write, query: "commit=$topic&target=refs/heads/main", body: "state=approve"},
	{route: "web POST R/merge", needs: write, query: "commit=$topic&target=refs/heads/agent/old", body: "strategy=merge"},
	{route: "web POST R/merge", needs: write, query: "commit=$topic&target=refs/heads/main", body: "strategy=merge", onMain: true},
	{route: "web GET R/activity", needs: read},
	{route: "web GET R/restore", needs: admin, query: "change=1"},
	{route: "web POST R/restore", needs: admin, query: "change=1", body: "plan=$plan"},
	{route: "web GET /-/login", needs: user, query: loginKey},
	{route: "web POST /-/login", needs: user, query: loginKey, body: "expires=1h"},
	{route: "web GET /-/tokens", needs: user},
	{route: "web POST /-/tokens", needs: user, body: "expires=1h"},
	{route: "web POST /-/tokens/rotate", needs: user, query: "id=$ownToken"},
	{route: "web POST /-/tokens/rotate", needs: user, query: "id=$otherToken", foreign: true},
	{route: "web POST /-/tokens/revoke", needs: user, query: "id=$ownToken"},
	{route: "web POST /-/tokens/revoke", needs: user, query: "id=$otherToken", foreign: true},
	{route: "web GET /-/keys", needs: user},
	{route: "web POST /-/keys", needs: user, body: "expires=never&public_key=$formKey"},
	{route: "web POST /-/keys/remove", needs: user, query: "id=$ownKey"},
	{route: "web POST /-/keys/remove", needs: user, query: "id=$otherKey", foreign: true},
	{route: "web GET /-/new", needs: user},
	{route: "web POST /-/new", needs: user, body: "name=$new", creates: true},
	{route: "web GET R/settings", needs: admin},
	{route: "web POST R/settings/visibility", needs: admin, body: "visibility=public&confirmed=on"},
	{route: "web POST R/settings/rename", needs: admin, body: "name=$new"},
	{route: "web GET R/settings/rules", needs: admin},
	{route: "web POST R/settings/rules", needs: admin, body: "ref=main"},
	{route: "web POST R/settings/rules/remove", needs: admin, query: "ref=refs/heads/$rule"},
	{route: "web GET R/settings/webhooks", needs: admin},
	{route: "web POST R/settings/webhooks", needs: admin, body: "url=$receiver"},
	{route: "web POST R/settings/webhooks/remove", needs: admin, query: "id=$webhook"},
	{route: "web GET R/raw/{rest...}", needs: read, arg: "main/file"},
	{route: "web GET R/media/{rest...}", needs: read, arg: "main/file"},
	{route: "web GET R/archive/{rest...}", needs: read, arg: "main.zip"},
	{route: "web GET R/diff", needs: read, query: "from=main~1"},

	{route: "ssh git-upload-pack", needs: read, body: "$fetch"},
	{route: "ssh git-upload-archive", needs: read, body: "0012argument main\n0000"},
	{route: "ssh git-receive-pack", needs: write, body: "$push"},
	{route: "ssh git-receive-pack", needs: write, body: "$pushMain", onMain: true},
	{route: "ssh git-lfs-authenticate download", needs: read},
	{route: "ssh git-lfs-authenticate upload", needs: write},
}

const inRepository = "/repos/{owner}/{name}"

// parts splits the route. For SSH, method is the program and path its operation.
func (r routeCase) parts() (front, method, path string) {
	front, rest, _ := strings.Cut(r.route, " ")
	method, path, _ = strings.Cut(rest, " ")
	return front, method, path
}

func apiRoute(method, path string) string {
	return "api " + method + " " + strings.Replace(path, inRepository, "R", 1)
}

// served lists the routes of every front end, from the lists that they serve by.
func served() (routes []string) {
	for _, path := range []string{ops.AlivePath, ops.ReadyPath} {
		routes = append(routes, "health GET "+path)
	}
	routes = append(routes, "metrics GET "+ops.MetricsPath)
	for _, r := range api.Routes() {
		routes = append(routes, apiRoute(r.Method, r.Path))
	}
	for _, endpoint := range smarthttp.Endpoints() {
		if strings.HasPrefix(endpoint, "git-") {
			routes = append(routes, "git POST /"+endpoint)
		} else {
			routes = append(routes, "git GET /"+endpoint)
		}
	}
	for _, r := range lfshttp.Routes() {
		routes = append(routes, "lfs "+r.Method+" "+r.Path)
	}
	for _, r := range web.Routes() {
		routes = append(routes, "web "+r.Method+" "+strings.Replace(r.Path, "/{owner}/{name}", "R", 1))
	}
	for _, c := range sshd.Commands() {
		routes = append(routes, strings.TrimSpace("ssh "+c.Program+" "+c.Operation))
	}
	return routes
}

func TestTheTableHasEveryRoute(t *testing.T) {
	t.Parallel()
	var tried []string
	for _, r := range table {
		tried = append(tried, r.route)
	}
	sameSet(t, "the table", tried, "the server", served())
}

func sameSet(t *testing.T, oneName string, one []string, otherName string, other []string) {
	t.Helper()
	for _, item := range slices.Concat(one, other) {
		switch {
		case !slices.Contains(one, item):
			t.Errorf("%s has %q, and %s does not", otherName, item, oneName)
		case !slices.Contains(other, item):
			t.Errorf("%s has %q, and %s does not", oneName, item, otherName)
		}
	}
}
