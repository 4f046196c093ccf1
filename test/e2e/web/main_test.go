// Package web tests the pages. Most tests use plain HTTP, and Chromium checks what only a browser can show.
package web

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.MainWithoutRaceDetector(m) }

// project is a repository on a server, and the admin's clone of it.
type project struct {
	harness.Remote
	t      *testing.T
	server *harness.Server
	git    harness.Git
}

func newProject(t *testing.T, server *harness.Server) project {
	return project{server.NewRemote(object.SHA1), t, server, harness.NewGit(t, 2).Init(object.SHA1)}
}

// newWideProject has no clone. Its one commit has the files f0000 to f1000, and the tags f0000 to f0500.
func newWideProject(t *testing.T) project {
	p := project{Remote: harness.Shared(t).NewRemote(object.SHA1), t: t}
	names, refs := []string{}, []string{"refs/heads/main"}
	for i := range 1001 {
		names = append(names, fmt.Sprintf("f%04d", i))
	}
	for _, name := range names[:501] {
		refs = append(refs, "refs/tags/"+name)
	}
	pushTree(p.Remote, "text\n", names, refs...)
	return p
}

// commit commits files, which alternates names and contents, and returns the commit's id.
func (p project) commit(message string, files ...string) string {
	p.t.Helper()
	for pair := range slices.Chunk(files, 2) {
		name := filepath.Join(p.git.Dir, pair[0])
		check(p.t, os.MkdirAll(filepath.Dir(name), 0o755))
		check(p.t, os.WriteFile(name, []byte(pair[1]), 0o644))
	}
	p.git.Run("add", "--ignore-removal", ".")
	p.git.Run("commit", "--allow-empty", "--message", message)
	return p.git.Run("rev-parse", "HEAD")
}

func (p project) push(refs ...string) {
	p.t.Helper()
	p.git.Run(append([]string{"push", "--force", p.GitURL()}, refs...)...)
}

func (p project) admin(args ...string) string {
	p.t.Helper()
	return strings.TrimSpace(harness.Succeeds(p.t, p.server.Command(args...)))
}

// page is an HTML response or one of its elements, with the client that fetched it.
type page struct {
	harness.Response
	t      *testing.T
	client harness.Client
	root   *html.Node
}

func load(t *testing.T, c harness.Client, status int, r harness.Request) page {
	t.Helper()
	response := c.Do(r)
	root, err := html.Parse(bytes.NewReader(response.Body))
	check(t, err)
	p := page{response, t, c, root}
	if response.Status != status {
		t.Fatalf("%s: status %d, want %d: %.1000s", r.Path, response.Status, status, p.text())
	}
	return p
}

// open fetches the page at a path within the repository.
func (p project) open(path string) page {
	p.t.Helper()
	return load(p.t, p.Client, http.StatusOK, harness.Request{Path: "/" + p.Name + path})
}

func form(path string, values url.Values) harness.Request {
	return harness.Request{Path: path, Body: []byte(values.Encode()), Method: http.MethodPost, Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}}
}

// all finds the elements whose tag or class is kind.
func (p page) all(kind string) (found []page) {
	for n := range p.root.Descendants() {
		part := p
		part.root = n
		if n.Type == html.ElementNode && (n.Data == kind || slices.Contains(strings.Fields(part.attribute("class")), kind)) {
			found = append(found, part)
		}
	}
	return found
}

func (p page) first(kind string) page {
	p.t.Helper()
	found := p.all(kind)
	if len(found) == 0 {
		p.t.Fatalf("no %s in: %.1000s", kind, p.text())
	}
	return found[0]
}

func (p page) attribute(name string) string {
	for _, a := range p.root.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func (p page) text() string {
	var words []string
	for n := range p.root.Descendants() {
		if n.Type == html.TextNode {
			words = append(words, strings.Fields(n.Data)...)
		}
	}
	return strings.Join(words, " ")
}

// follow opens the first link with the text.
func (p page) follow(text string) page {
	p.t.Helper()
	for _, a := range p.all("a") {
		if a.text() == text {
			return a.visit()
		}
	}
	p.t.Fatalf("no link %q in: %.1000s", text, p.text())
	return p
}

func (p page) visit() page {
	p.t.Helper()
	path, _, _ := strings.Cut(p.attribute("href"), "#")
	return load(p.t, p.client, http.StatusOK, harness.Request{Path: path})
}

func (p page) contains(parts ...string) page {
	p.t.Helper()
	for _, part := range parts {
		if !strings.Contains(p.text(), part) {
			p.t.Errorf("want %q in: %.2000s", part, p.text())
		}
	}
	return p
}

func (p page) omits(part string) page {
	p.t.Helper()
	if bytes.Contains(p.Body, []byte(part)) {
		p.t.Errorf("want no %q in: %.2000s", part, p.text())
	}
	return p
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.500s, want %.500s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
