package web

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/issuer/issuertest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// TestAProviderForPeopleAndForCI uses one server, since that is slow to start.
func TestAProviderForPeopleAndForCI(t *testing.T) {
	t.Parallel()
	provider := issuertest.Start(t)
	provider.SetDown(true)
	server := harness.Start(t, harness.Options{
		Args: []string{
			"--oidc-issuer", provider.Issuer() + "/", "--oidc-client-id", provider.ClientID,
			"--pre-receive", harness.Script(t, "hook", "env"), "--log-level", "debug",
		},
		Env: []string{"REFKEEPER_OIDC_CLIENT_SECRET=" + provider.ClientSecret + "\n"},
	})
	provider.SetDown(false)
	p := project{Remote: server.NewRemote(object.SHA1), t: t, server: server, git: harness.NewGitWithLFS(t).Init(object.SHA1)}

	jwt := p.pushesWithAJWT(provider)
	p.signsInInChromium(provider)

	p.Get("/api/v1/" + jwt + "/" + provider.ClientSecret)
	server.AwaitLog(t, "/api/v1/eyJ.REDACTED/REDACTED", "user=jane.doe", "credential=trust:")
	for _, secret := range []string{provider.ClientSecret, jwt[strings.LastIndex(jwt, "."):]} {
		equal(t, "the log has "+secret, strings.Contains(server.Log(), secret), false)
	}
}

// pushesWithAJWT returns the JWT, whose trust it has removed again.
func (p project) pushesWithAJWT(provider *issuertest.Provider) string {
	t := p.t
	add := []string{"trust", "add", "--json", "--audience", issuertest.Audience, "--claim", "sub=repo:team/*", "--user", "ci", "--repo", p.Name, "--access", "write"}
	private := filepath.Join(t.TempDir(), "private.json")
	check(t, os.WriteFile(private, []byte(`{"keys":[{"kty":"oct","k":"c2VjcmV0"}]}`), 0o600))
	refused := p.server.Command(append(add, "--jwks", private)...)
	equal(t, refused.String(), strings.Contains(refused.Stderr, "private or symmetric") && !strings.Contains(p.server.Log(), "/trusts"), true)
	added := harness.Decode[api.Trust](t, p.admin(append(add, "--issuer", provider.Issuer())...))

	narrowed := issuertest.With(provider.Claims("repo:team/app"), "refkeeper_grants", []api.Grant{{Repo: p.Name, Access: "write", Ref: "main"}})
	ci := p.Remote
	ci.Token = provider.Sign(narrowed)
	p.git.Run("lfs", "track", "*.bin")
	p.commit("Add", "large.bin", "large")
	p.git.Run("lfs", "push", ci.GitURL(), "main")
	pushed := p.git.Try("push", ci.GitURL(), "main")
	equal(t, pushed.String(), pushed.Code == 0 && strings.Contains(pushed.Stderr, "REFKEEPER_USER=ci") && !strings.Contains(pushed.Stderr, provider.ClientSecret), true)
	p.git.Clone(ci).Holds("large.bin", "large")
	failure := p.git.Fails("push", ci.GitURL(), "main:other")
	equal(t, failure, strings.Contains(failure, "no write access"), true)
	equal(t, "a JWT in the API", ci.API(http.MethodGet, "/repos/"+p.Name, "").Status, http.StatusOK)

	equal(t, "the list has the trust", strings.Contains(p.admin("trust", "list"), added.ID), true)
	p.admin("trust", "remove", added.ID)
	failure = p.git.Fails("ls-remote", ci.GitURL())
	equal(t, failure, strings.Contains(failure, "the JWT was refused, because no trust"), true)
	return ci.Token
}

func (p project) signsInInChromium(provider *issuertest.Provider) {
	p.admin("team", "add", "engineering")
	p.admin("grant", "add", "team:engineering", "--repo", p.Name, "--access", "read")
	file := p.URL + "/" + p.Name + "/tree/main/.gitattributes"
	provider.AskFirst()
	b := startBrowser(p.t)
	b.loads(http.StatusUnauthorized, chromedp.Navigate(file))
	b.loads(http.StatusOK, click("main a.primary"))
	b.loads(http.StatusOK, click("button")) // This is the provider's own page.
	b.expect(`[location, document.cookie, document.querySelector(".site").innerText.includes("jane.doe")]`, file+",,true")
	b.loads(http.StatusOK, click(".site button"))
	b.loads(http.StatusUnauthorized, chromedp.Navigate(file))
}
