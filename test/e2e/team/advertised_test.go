package team

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// onBothTransports runs a test with the URL of a writer who is limited to some refs. The project's git can use it.
func onBothTransports(t *testing.T, refs []string, test func(t *testing.T, p project, url string)) {
	server := harness.Start(t, harness.Options{}.WithSSH())
	t.Run("http", func(t *testing.T) {
		p := newProject(t, server)
		var flags []string
		for _, ref := range refs {
			flags = append(flags, "--ref", ref)
		}
		test(t, p, p.as("agent", "write", flags...).GitURL())
	})
	t.Run("ssh", func(t *testing.T) {
		p := newProject(t, server)
		credential := api.NewCredential{User: "agent"}
		for _, ref := range refs {
			credential.Grants = append(credential.Grants, api.Grant{Repo: p.Name, Access: "write", Ref: ref})
		}
		key := harness.NewKey(t)
		server.AddKey(key, credential)
		p.git = p.git.With(harness.NewSSH(t, server, key).Env())
		test(t, p, server.SSHURL(p.Name))
	})
}

// shownToPush returns the refs that git is shown when it pushes to url.
func (p project) shownToPush(url string) (refs []string) {
	traced := p.git.With("GIT_TRACE_PACKET=1").Try("push", "--dry-run", url, "main")
	for _, match := range regexp.MustCompile(`< [0-9a-f]{40} (refs/[^\s\\]+)`).FindAllStringSubmatch(traced.Stderr, -1) {
		if !slices.Contains(refs, match[1]) { // Over HTTP, two of git's processes may trace a line.
			refs = append(refs, match[1])
		}
	}
	return refs
}

func TestALimitedWriterIsShownItsRefsAndTheDefaultBranch(t *testing.T) {
	onBothTransports(t, []string{"agent/*-a", "agent/1*", "fix", "fix/*", "absent", "refs/land/*"}, func(t *testing.T, p project, url string) {
		for _, branch := range []string{"agent/1-a", "agent/1-b", "agent/2-a", "agent/2-b", "fix", "fixed", "main2"} {
			p.push("main:refs/heads/" + branch)
		}
		p.git.Run("tag", "-m", "one", "v1")
		p.push("v1")
		want := []string{"refs/heads/agent/1-a", "refs/heads/agent/1-b", "refs/heads/agent/2-a", "refs/heads/fix", "refs/heads/main"}
		if got := p.shownToPush(url); !slices.Equal(got, want) {
			t.Errorf("shown %v, want %v", got, want)
		}
		if got := p.shownToPush(p.GitURL()); len(got) != 9 {
			t.Errorf("the admin is shown %v", got)
		}
		p.requireContains(p.git.Run("ls-remote", url), "refs/heads/agent/2-b", "refs/tags/v1")

		p.git.Commit("file", "second")
		p.git.Run("push", "--follow-tags", url, "main:refs/heads/agent/1-c")
		before := p.git.Run("ls-remote", url)
		p.requireContains(before, "refs/heads/agent/1-c")
		p.git.Run("tag", "--force", "-m", "moved", "v1")
		for _, refspec := range []string{"main:fixed", "+main:fixed", ":refs/heads/fixed", "+v1", "main:refs/heads/new"} {
			p.requireContains(p.git.Fails("push", url, refspec), "this credential has no write access to")
		}
		if after := p.git.Run("ls-remote", url); after != before {
			t.Errorf("refused pushes changed the refs from\n%s\nto\n%s", before, after)
		}
	})
}

func TestALimitedWriterSendsLittleAfterTheDefaultBranchHasMoved(t *testing.T) {
	onBothTransports(t, []string{"agent/*"}, func(t *testing.T, p project, url string) {
		grow := func(git harness.Git, commits int) {
			script := "reset refs/heads/main\nfrom refs/heads/main^0\n" + strings.Repeat("commit refs/heads/main\ncommitter A <a@example.test> 1 +0000\ndata 0\n", commits)
			git.Pipe([]byte(script), "fast-import", "--quiet")
			git.Run("push", p.GitURL(), "main")
		}
		grow(p.git, 300)
		others := p.git.Clone(p.Remote)
		p.git.Commit("file", "the agent's")
		behind := 0
		for _, more := range []int{0, 1, 4, 30} {
			if more > 0 {
				grow(others, more)
			}
			behind += more
			pushed := p.git.Try("push", "--progress", url, fmt.Sprintf("main:refs/heads/agent/%d", behind))
			total := regexp.MustCompile(`Total (\d+)`).FindStringSubmatch(pushed.Stderr)
			if total == nil {
				t.Fatal(pushed)
			}
			if sent, _ := strconv.Atoi(total[1]); sent > 3+behind {
				t.Errorf("%d commits behind, git sent %d objects for one commit", behind, sent)
			}
			p.push(fmt.Sprintf(":refs/heads/agent/%d", behind))
		}
	})
}

var compareLink = regexp.MustCompile(`remote: +(http\S+)`)

func (p project) linksOfPush(args ...string) (links []string) {
	pushed := p.git.Try(append([]string{"push", "--progress"}, args...)...)
	for _, match := range compareLink.FindAllStringSubmatch(pushed.Stderr, -1) {
		links = append(links, match[1])
	}
	return links
}

func TestANewBranchGetsALinkToItsComparePage(t *testing.T) {
	onBothTransports(t, []string{"agent/*", "tags/*", "refs/heads/tags/*"}, func(t *testing.T, p project, url string) {
		p.git.Commit("file", "second")
		for _, branch := range []string{"agent/plain", "agent/a&b#c+%41\u202e", "tags/v1"} {
			links := p.linksOfPush(url, "main:refs/heads/"+branch)
			if len(links) != 1 || strings.Contains(links[0], "\u202e") {
				t.Fatalf("%q got %q", branch, links)
			}
			path, found := strings.CutPrefix(links[0], p.URL)
			page := p.Get(path)
			if !found || page.Status != http.StatusOK || !strings.Contains(html.UnescapeString(string(page.Body)), "second") {
				t.Errorf("%s gives %d", links[0], page.Status)
			}
		}
		p.git.Commit("file", "third")
		for why, args := range map[string][]string{
			"an update":        {url, "main:agent/plain"},
			"a tag":            {url, "main:refs/tags/v2"},
			"a refused push":   {url, "main:refs/heads/agent/new", "main:refs/heads/other"},
			"a refused branch": {url, "main:refs/heads/agent/plain/below"},
			"a default branch": {p.NewRemote(p.Format).GitURL(), "main"},
		} {
			if links := p.linksOfPush(args...); links != nil {
				t.Errorf("%s got %q", why, links)
			}
		}
		many := []string{url}
		for i := range 5 {
			many = append(many, fmt.Sprintf("main:refs/heads/agent/%d", i))
		}
		if links := p.linksOfPush(many...); len(links) != 3 {
			t.Errorf("five branches got %q", links)
		}
	})
}

func TestTheLinkOfAPushThroughAProxy(t *testing.T) {
	linkWith := func(p project, header string) string {
		p.git.Run("config", "http.extraHeader", header)
		return strings.Join(p.linksOfPush(p.GitURL(), "main:refs/heads/"+harness.UniqueName()), " ")
	}
	p := newProject(t, harness.Shared(t))
	if link := linkWith(p, "X-Forwarded-For: 192.0.2.1"); link != "" {
		t.Errorf("the server cannot know its address, but printed %s", link)
	}
	p.requireContains(linkWith(p, "X-Forwarded-Proto: https"), strings.Replace(p.URL, "http:", "https:", 1))
	p = newProject(t, harness.Start(t, harness.Options{Args: []string{"--public-url", "https://git.example.test/git/"}}))
	p.requireContains(linkWith(p, "X-Forwarded-For: 192.0.2.1"), "https://git.example.test/git/"+p.Name+"/compare?to=")
}
