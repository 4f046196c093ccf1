package web

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/refkeeper/refkeeper/internal/auth/handoff"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// laptop is a user's home, with its own logins and git configuration.
type laptop struct {
	t    *testing.T
	home string
	env  []string
	// program is a link to the program, whose path needs quoting.
	program string
}

func newLaptop(t *testing.T) laptop {
	home := t.TempDir()
	l := laptop{t: t, home: home, program: filepath.Join(home, `it's "the" $program`)}
	l.env = []string{"HOME=" + home, "XDG_CONFIG_HOME=" + home, "GIT_CONFIG_GLOBAL=" + filepath.Join(home, "gitconfig"), harness.RaceOptions}
	check(t, os.Symlink(harness.Binary(t), l.program))
	return l
}

func (l laptop) with(env ...string) laptop {
	l.env = append(env, l.env...)
	return l
}

func (l laptop) run(args ...string) harness.Result { return harness.Refkeeper(l.t, l.env, args...) }

func (l laptop) file(name string) string {
	data, _ := os.ReadFile(filepath.Join(l.home, name)) // A missing file counts as empty.
	return string(data)
}

// login runs the command, and pastes what answer returns for the address that it printed.
func (l laptop) login(answer func(address string) string, args ...string) harness.Result {
	command := harness.Launch(l.t, l.env, l.program, append([]string{"login"}, args...)...)
	_, err := io.WriteString(command.Stdin, answer(awaitMessage(l.t, command, loginAddress))+"\n")
	check(l.t, err)
	return command.Wait()
}

var (
	loginAddress = regexp.MustCompile(`(http://\S+/-/login\?key=\S+)\n`)
	loginCode    = regexp.MustCompile(`the code (\S+)\.`)
	tokenInFile  = regexp.MustCompile(`rk_\w+`)
)

// awaitMessage waits for a match on standard error, and returns its first group.
func awaitMessage(t *testing.T, command *harness.Program, text *regexp.Regexp) string {
	t.Helper()
	harness.Eventually(t, func() error {
		if !text.MatchString(command.Log()) {
			return fmt.Errorf("nothing matches %s in: %s", text, command.Log())
		}
		return nil
	})
	return text.FindStringSubmatch(command.Log())[1]
}

func says(t *testing.T, r harness.Result, code int, text string) {
	t.Helper()
	if r.Code != code || !strings.Contains(r.Stdout+r.Stderr, text) {
		t.Errorf("want status %d and %q: %v", code, text, r)
	}
}

// startUnderPath returns a server that is behind a proxy, and its public address, which has a path.
func startUnderPath(t *testing.T) (_ *harness.Server, public string) {
	proxy := httptest.NewUnstartedServer(nil)
	t.Cleanup(proxy.Close)
	public = "http://" + proxy.Listener.Addr().String() + "/code"
	server := harness.Start(t, harness.Options{Args: []string{"--public-url", public}})
	target, err := url.Parse(server.URL)
	check(t, err)
	proxy.Config.Handler = http.StripPrefix("/code", httputil.NewSingleHostReverseProxy(target))
	proxy.Start()
	return server, public
}

func TestLoginWithoutABrowserOnTheMachine(t *testing.T) {
	t.Parallel()
	server, public := startUnderPath(t)
	l, ana := newLaptop(t), newUser(t, server.Client, "team/*", "write")
	ana.URL = strings.TrimSuffix(public, "/code")
	git := harness.NewGitWithLFS(t).With(l.env...).Init(object.SHA1)
	git.Run("config", "--global", "filter.lfs.process", "git-lfs filter-process")
	git.Run("config", "--global", "credential."+public+".username", "ana")
	git.Run("config", "--global", "credential.helper", "store")
	configBefore := l.file("gitconfig")

	confirm := func(address string) string {
		return openAs(t, ana, strings.TrimPrefix(address, ana.URL)).press("Log in", http.StatusOK).omits("rk_").first("secret").text()
	}
	says(t, l.login(confirm, public+"/"), 0, "Logged in to "+public+" as t")
	earlier := tokenInFile.FindString(l.file("refkeeper/logins.json"))
	says(t, l.login(confirm), 0, idOf(earlier)+", was not revoked")
	token := tokenInFile.FindString(l.file("refkeeper/logins.json"))
	says(t, l.run("whoami"), 0, "write team/*")

	git.Commit(".gitattributes", "large filter=lfs")
	git.Commit("large", "content")
	git.Run("lfs", "push", public+"/team/app.git", "main")
	git.Run("push", public+"/team/app.git", "main")
	git.Run("clone", public+"/team/app.git", "clone")
	git.Holds("clone/large", "content")
	equal(t, "what the user's own helper stored", l.file(".git-credentials"), "")
	equal(t, "helpers", strings.Count(l.file("gitconfig"), "git-credential"), 1)

	says(t, l.with("REFKEEPER_URL="+public, "REFKEEPER_TOKEN="+server.Token).run("whoami"), 0, "server's admin")
	says(t, l.with("REFKEEPER_URL="+server.URL).run("whoami"), 1, "no token")

	shared := harness.Shared(t)
	says(t, l.login(func(string) string { return token }, shared.URL), 1, "does not accept that token")
	pasted := newUser(t, shared.Client, "other/*", "read").Token
	says(t, l.login(func(string) string { return pasted }, shared.URL, "--no-git"), 0, "Logged in")
	says(t, l.run("whoami", "--json"), 0, `"server": "`+shared.URL+`"`)
	says(t, l.with("REFKEEPER_URL="+public).run("whoami"), 0, idOf(token))
	says(t, l.run("logout"), 0, "not revoked")
	equal(t, "the pasted token", grantsOf(t, shared.Client, pasted), "read other/*")

	says(t, l.run("logout"), 0, "Revoked the token "+idOf(token))
	equal(t, "the created token", grantsOf(t, server.Client, token), "401")
	equal(t, "git's configuration", l.file("gitconfig"), configBefore)
	equal(t, "remembered tokens", tokenInFile.FindString(l.file("refkeeper/logins.json")), "")
	says(t, l.run("logout"), 1, "not logged in")
}

func TestTheLoginPageAnswersOnlyToLoopback(t *testing.T) {
	t.Parallel()
	ana := newUser(t, harness.Shared(t).Client, "team/*", "read")
	key, err := handoff.NewKey()
	check(t, err)
	address := "/-/login?key=" + key.Public().String()
	confirmation := url.Values{"expires": {"1d"}}
	for _, bad := range []string{
		address + "&port=1@other.invalid", address + "&port=1.other.invalid", address + "&port=0", address + "&port=65536",
		"/-/login", address[:len(address)-4], "/-/login?key=" + strings.Repeat("A", 43),
	} {
		load(t, ana, http.StatusBadRequest, form(bad, confirmation))
	}
	openAs(t, ana, address+"&port=4321").contains(key.Public().Code())
	equal(t, "tokens before a confirmation", len(openAs(t, ana, "/-/tokens").all("li")), 1)

	location := load(t, ana, http.StatusSeeOther, form(address+"&port=4321&host=other.invalid", confirmation)).Header.Get("Location")
	answer, isLoopback := strings.CutPrefix(location, "http://127.0.0.1:4321/?answer=")
	contents, err := key.Open(answer)
	check(t, err)
	equal(t, location, fmt.Sprint(isLoopback, strings.Contains(location, contents.Token), contents.Server == ana.URL), "true false true")
	equal(t, "the token", grantsOf(t, ana, contents.Token), "read team/*")
}

// logsIn starts signed out, and has the command's page sign in first.
func (b *browser) logsIn(p project) {
	l := newLaptop(b.t)
	opener := filepath.Join(l.home, "opener")
	check(b.t, os.WriteFile(opener, []byte("#!/bin/sh\necho \"$1\" >\"$HOME/opened\""), 0o755))
	command := harness.Launch(b.t, l.with("BROWSER="+opener).env, "sh", "-c", `exec "$0" login "$1" </dev/null`, l.program, p.URL)
	harness.Eventually(b.t, func() error {
		if !strings.HasSuffix(l.file("opened"), "\n") {
			return fmt.Errorf("no page was opened: %s", command.Log())
		}
		return nil
	})
	b.signsIn(strings.TrimSpace(l.file("opened")), newUser(b.t, p.Client, p.Name, "admin").Token)
	b.expect(`document.querySelector(".login-code").innerText`, awaitMessage(b.t, command, loginCode))
	b.loads(http.StatusOK, click("button.primary"))
	b.expect(`document.querySelector("p").innerText.includes("close this tab")`, "true")
	says(b.t, command.Wait(), 0, "Logged in")
	p.git.With(l.env...).Run("ls-remote", p.URL+"/"+p.Name)
}

// fillsInForms runs on a phone's screen.
func (b *browser) fillsInForms(p project) {
	home := p.URL + "/" + p.Name
	b.loads(http.StatusOK, chromedp.Navigate(home+"/settings/rules"))
	b.loads(http.StatusOK, click(".adder summary"), chromedp.SetValue(chromedp.CSS("#Ref"), strings.Repeat("long", 40)), click("button.primary"))
	b.fitsAPhone(p.URL, "/-/tokens", "/-/new", "/"+p.Name+"/settings/rules")
	b.loads(http.StatusOK, click(".managed li:first-child summary"), click(".managed li:first-child .danger"))
	b.expect(`document.querySelector(".managed").innerText.includes("longlong")`, "false")
}
