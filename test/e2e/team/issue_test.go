package team

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store/local/localtest"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func (p project) tryIssue(user string, flags ...string) harness.Result {
	return p.command(append([]string{"token", "create", "--user", user, "--repo", p.Name, "--access", "write"}, flags...)...)
}

// issue returns the project as the holder of a token that p's token made.
func (p project) issue(user string, flags ...string) project {
	p.t.Helper()
	return p.with(strings.TrimSpace(harness.Succeeds(p.t, p.tryIssue(user, flags...))))
}

func (p project) cannotIssue(because, user string, flags ...string) (message string) {
	p.t.Helper()
	result := p.tryIssue(user, flags...)
	if result.Code == 0 {
		p.t.Fatalf("a token was issued for %q with %q", user, flags)
	}
	p.requireContains(result.Stderr, because)
	return result.Stderr
}

// platformFor returns the project as an issuer for every name, who may write to a pattern of repositories.
func (p project) platformFor(repos string) project {
	return p.with(strings.TrimSpace(p.admin("token", "create", "--user", "platform", "--repo", repos, "--access", "write", "--may-issue", "*")))
}

func TestAPlatformIssuesWithinItsPatternsGrantsAndLifetime(t *testing.T) {
	p := newProject(t, harness.Start(t, harness.Options{}.WithSSH()))
	platform := p.as("platform", "write", "--may-issue", " agent-* ", "--may-issue", "*min", "--expires", "1h")
	agent := platform.issue("agent-1", "--expires", "2d")
	agent.push("main:refs/heads/one")
	key := harness.NewKey(t)
	platform.AddKey(key, api.NewCredential{User: "agent-2", Grants: []api.Grant{{Repo: p.Name, Access: "write"}}})
	overSSH := p.git.With(harness.NewSSH(t, p.server, key).Env())
	overSSH.Run("push", p.server.SSHURL(p.Name), "main:refs/heads/two")
	p.requireContains(p.admin("repo", "log", p.Name), "agent-1", "agent-2")

	platform.cannotIssue("may not issue credentials for", "ana")
	platform.cannotIssue("for the user admin", "admin")
	platform.cannotIssue("for the user Admin", " Admin ")
	platform.cannotIssue("is a pattern", "agent-*")
	platform.cannotIssue("no comma", "agent-1,agent-2")
	platform.cannotIssue("more than your own", "agent-3", "--repo", "other/app")
	platform.cannotIssue("more than your own", "agent-3", "--may-issue", "a*")
	agent.cannotIssue("only the server's admin", "agent-3")
	agent.cannotIssue("more than your own", "agent-1", "--may-issue", "agent-1-*")
	platform.issue("platform").cannotIssue("only the server's admin", "agent-3")
	p.cannotIssue("no token may issue", "platform", "--may-issue", "admin")
	p.cannotIssue("each may-issue pattern by itself", "platform", "--may-issue", "a*,b*")

	pool := platform.issue("agent-pool", "--may-issue", "agent-pool-*")
	pooled := pool.issue("agent-pool-1")
	pool.cannotIssue("may not issue credentials for", "agent-3")

	namesake := p.as("agent-1", "write")
	p.requireContains(harness.Succeeds(t, platform.command("token", "list")), "may-issue agent-*, may-issue *min", "may-issue agent-pool-*")
	listed := harness.Decode[api.Tokens](t, platform.API(http.MethodGet, "/tokens", "").Body).Tokens
	own := listed[slices.IndexFunc(listed, func(c api.Credential) bool { return c.ID == platform.tokenID() })]
	if len(listed) != 5 || !slices.Equal(own.MayIssue, []string{"agent-*", "*min"}) {
		t.Errorf("the platform lists %+v", listed)
	}
	for _, token := range listed {
		if token.ID == namesake.tokenID() || !token.ExpiresAt.Equal(own.ExpiresAt) {
			t.Errorf("the platform lists %+v", token)
		}
	}
	for _, revoker := range []project{platform, agent} {
		p.requireContains(revoker.command("token", "revoke", namesake.tokenID()).Stderr, "no such credential")
	}

	harness.Succeeds(t, platform.command("token", "revoke", agent.tokenID()))
	p.git.Fails("ls-remote", agent.GitURL())
	p.git.Run("ls-remote", pooled.GitURL())
	p.admin("token", "revoke", platform.tokenID())
	p.git.Fails("ls-remote", pooled.GitURL())
	overSSH.Fails("ls-remote", p.server.SSHURL(p.Name))
	p.git.Run("ls-remote", namesake.GitURL())
}

const namedByARule = "as a checker or approver"

func TestOnlyALiteralPatternIssuesForACheckerOrApprover(t *testing.T) {
	p := newProject(t, harness.Shared(t))
	platform := p.as("platform", "write", "--may-issue", "*")
	early := platform.issue("ci")
	p.admin("repo", "protect", p.Name, "main", "--require-check", "test=ci")
	p.admin("repo", "protect", p.Name, "release", "--require-check", "lint=*", "--require-approvals", "1", "--approver", "lead-*")
	platform.issue("agent-1")
	platform.cannotIssue(namedByARule, "ci")
	platform.cannotIssue(namedByARule, "lead-ana")
	platform.issue("platform", "--may-issue", "ci").cannotIssue(namedByARule, "ci")
	key := fmt.Sprintf(`{"user":"ci","public_key":%q,"grants":[{"repo":%q,"access":"write"}]}`, ssh.MarshalAuthorizedKey(harness.NewKey(t).PublicKey()), p.Name)
	p.requireContains(string(platform.API(http.MethodPost, "/keys", key).Body), namedByARule)

	literal := p.as("platform", "write", "--may-issue", "*", "--may-issue", "ci")
	literal.cannotIssue(namedByARule, "lead-ana")
	literal.issue("agent-1", "--may-issue", "ci").cannotIssue(namedByARule, "ci")
	literal.issue("ci")
	literal.issue("platform", "--may-issue", "ci").issue("ci")
	early.issue("ci") // A token may always be narrowed for its own user.
}

func TestAnIssuerIsHeldToTheRulesOfEveryRepositoryThatItMayWriteTo(t *testing.T) {
	server := harness.Start(t, harness.Options{})
	p := project{Remote: server.Remote("team/app", object.SHA1).Create(), t: t, server: server}
	protect := func(name, checker string) {
		p.admin("repo", "protect", name, "main", "--require-check", "test="+checker)
	}
	for _, name := range []string{"team/api", "team/web"} {
		server.Remote(name, object.SHA1).Create()
	}
	platform := p.platformFor("team/a*")
	platform.issue("api-ci")
	protect("team/api", "api-ci")
	protect("team/web", "web-ci")
	platform.cannotIssue(namedByARule, "api-ci")
	platform.issue("web-ci")

	// With this many repositories, the node reuses its scan.
	for i := range 100 {
		server.Remote(fmt.Sprintf("team/fork-%d", i), object.SHA1).Create()
	}
	large := p.platformFor("team/*")
	large.cannotIssue(namedByARule, "web-ci")
	protect(p.Name, "app-ci")
	large.cannotIssue(namedByARule, "app-ci")

	server.Stop()
	localtest.Corrupt(t, server.Options.Store, keys.NamePrefix+"team/web", true)
	p.server = harness.Start(t, server.Options)
	p.Remote = p.On(p.server)
	if message := p.with(large.Token).cannotIssue("cannot be read", "agent-1"); strings.Contains(message, "team/web") {
		t.Errorf("the refusal names the repository: %s", message)
	}
	p.server.AwaitLog(t, "team/web is damaged")
	p.with(platform.Token).issue("agent-1")
}
