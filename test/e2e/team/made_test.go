package team

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// No node sends to these webhooks.
var quiet = []string{"--no-webhooks", "--webhook-allow", "loopback"}

func (p project) addWebhook() string {
	p.t.Helper()
	return harness.Decode[api.Webhook](p.t, harness.Succeeds(p.t, p.command("webhook", "add", p.Name, p.URL+"/hook", "--json"))).ID
}

// child returns the project as seen with an admin token that p's token made.
func (p project) child() project {
	p.t.Helper()
	return p.with(strings.TrimSpace(harness.Succeeds(p.t, p.command("token", "create", "--repo", p.Name, "--access", "admin"))))
}

func (p project) tokenID() string { return strings.Split(p.Token, "_")[1] }

func TestRevokingNamesTheWebhooksThatACredentialAdded(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Start(t, harness.Options{Args: quiet}))
	ana, anasOther := p.as("ana", "admin"), p.as("ana", "admin")
	own, ofChild, ofOther, ofAdmin := ana.addWebhook(), ana.child().addWebhook(), anasOther.addWebhook(), p.addWebhook()

	told := p.admin("token", "revoke", ana.tokenID())
	p.requireContains(told, own, ofChild, p.Name, p.URL+"/hook", "webhook remove")
	if strings.Contains(told, ofOther) || strings.Contains(told, ofAdmin) {
		t.Errorf("the webhooks of others are named:\n%s", told)
	}
	p.requireContains(p.admin("webhook", "list", p.Name), own, ofChild)

	answer := anasOther.API(http.MethodDelete, "/tokens/"+anasOther.tokenID(), "")
	left := harness.Decode[api.RevokedToken](t, answer.Body).Webhooks
	if len(left) != 1 || left[0].ID != ofOther || left[0].Repository != p.Name || left[0].Credential != anasOther.tokenID() {
		t.Errorf("want only %s: %v", ofOther, answer)
	}
}

// oldAdminWork is what was made with the admin token of a server that has since stopped.
type oldAdminWork struct {
	project
	grandchild project
	ids        []string
}

func newOldAdminWork(t *testing.T) oldAdminWork {
	p := newProject(t, harness.Start(t, harness.Options{OwnToken: true, Args: quiet}))
	child := p.as("eve", "admin")
	grandchild := child.child()
	key := child.AddKey(harness.NewKey(t), api.NewCredential{Grants: []api.Grant{{Repo: p.Name, Access: "write"}}})
	ids := []string{child.tokenID(), grandchild.tokenID(), key.ID, key.Fingerprint, p.addWebhook(), grandchild.addWebhook()}
	p.server.Stop()
	return oldAdminWork{p, grandchild, ids}
}

// works checks whether all of it still works, on a server that was started with a reset.
func (s oldAdminWork) works(c harness.Client, want bool) {
	s.t.Helper()
	accepted := c.WithToken(s.grandchild.Token).API(http.MethodGet, "/repos", "").Status == http.StatusOK
	keys := harness.Decode[api.Keys](s.t, c.API(http.MethodGet, "/keys", "").Body).Keys
	webhooks := harness.Decode[api.Webhooks](s.t, c.API(http.MethodGet, "/repos/"+s.Name+"/webhooks", "").Body).Webhooks
	if accepted != want || len(keys) > 0 != want || len(webhooks) > 0 != want {
		s.t.Errorf("the token works: %t, with %d keys and %d webhooks; want %t", accepted, len(keys), len(webhooks), want)
	}
}

func TestAResetListsWhatTheOldAdminTokenMadeAndRevokesItIfTold(t *testing.T) {
	t.Parallel()
	s := newOldAdminWork(t)
	reset := func(flags ...string) *harness.Server {
		return harness.Start(t, harness.Options{OwnToken: true, Store: s.server.Options.Store, Args: append(flags, "--reset-admin-token", "--no-webhooks")})
	}
	listing := reset()
	s.requireContains(listing.Stdout(), append(s.ids, "--revoke-all")...)
	s.works(listing.Client, true)
	added := harness.Succeeds(t, listing.Command("trust", "add", "--json", "--issuer", listing.URL, "--audience", "a", "--claim", "sub=a", "--user", "ci", "--repo", "*", "--access", "read"))
	listing.Stop()

	revoking := reset("--revoke-all")
	s.requireContains(revoking.Stdout(), append(s.ids, harness.Decode[api.Trust](t, added).ID, "Revoked 2 tokens, 1 key, 1 trust and 2 webhooks")...)
	s.works(revoking.Client, false)
	s.requireContains(harness.Succeeds(t, revoking.Command("trust", "list", "--json")), "[]")
	s.requireContains(harness.Refkeeper(t, nil, "serve", "--revoke-all").Stderr, "goes with --reset-admin-token")
}

func TestAResetAsksOnATerminalWhileItServes(t *testing.T) {
	t.Parallel()
	s := newOldAdminWork(t)
	for _, c := range []struct {
		typed, told string
		works       bool
	}{{"\n", "All of these still work", true}, {"y\n", "Revoked 2 tokens", false}} {
		server := harness.LaunchOnTerminal(t, "serve", "--store", s.server.Options.Store, "--listen", "127.0.0.1:0", "--reset-admin-token", "--no-webhooks")
		server.AwaitLog(t, "Revoke the 2 tokens, 1 key and 2 webhooks listed above? [y/N]")
		admin := harness.Client{URL: server.Await(regexp.MustCompile(`is serving (\S+)`)), Token: server.PrintedToken()}.For(t)
		s.works(admin, true)
		_, err := io.WriteString(server.Stdin, c.typed)
		check(t, err)
		server.Await(regexp.MustCompile("(" + c.told + ")"))
		s.works(admin, c.works)
		server.Signal(syscall.SIGTERM)
		harness.Succeeds(t, server.Wait())
	}
}
