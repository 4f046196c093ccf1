package server_test

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/repo/usage"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/local"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

var (
	listedRepos = flag.Int("list.repos", 200, "the number of repositories in the test of what a list costs")
	listedForks = flag.Int("list.forks", 40, "the number of live, of deleted and of swept forks in that test")
)

// readCounter counts the reads of a store. Each page of a listing is one.
type readCounter struct {
	store.Store
	reads atomic.Int64
}

func (c *readCounter) Open(ctx context.Context, key string, part store.Range) (io.ReadCloser, error) {
	c.reads.Add(1)
	return c.Store.Open(ctx, key, part)
}

func (c *readCounter) Load(ctx context.Context, key string, known store.Version) (store.Value, error) {
	c.reads.Add(1)
	return c.Store.Load(ctx, key, known)
}

func (c *readCounter) ListPage(ctx context.Context, prefix, after string, limit int) ([]store.Entry, error) {
	c.reads.Add(1)
	return c.Store.ListPage(ctx, prefix, after, limit)
}

func (c *readCounter) KeysPage(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	c.reads.Add(1)
	return c.Store.KeysPage(ctx, prefix, after, limit)
}

func (c *readCounter) List(ctx context.Context, prefix string) iter.Seq2[store.Entry, error] {
	return countPages(&c.reads, c.Store.List(ctx, prefix))
}

func (c *readCounter) Keys(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return countPages(&c.reads, c.Store.Keys(ctx, prefix))
}

func countPages[T any](reads *atomic.Int64, items iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		reads.Add(1)
		count := 0
		items(func(item T, err error) bool {
			count++
			if count%store.MaxPage == 0 {
				reads.Add(1)
			}
			return yield(item, err)
		})
	}
}

func (m testNode) sendWithToken(token, method, path string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, path, nil)
	request.SetBasicAuth("user", token)
	response := httptest.NewRecorder()
	m.handler.ServeHTTP(response, request)
	return response
}

// listAll returns the items of all the pages of a list of repositories. query ends in "?" or "&".
func (m testNode) listAll(t *testing.T, token, query string, limit int) (all []api.Repository) {
	t.Helper()
	for after := ""; ; {
		response := m.sendWithToken(token, http.MethodGet, fmt.Sprintf("%s%slimit=%d&after=%s", api.Prefix, query, limit, url.QueryEscape(after)))
		var page struct {
			Repositories, Forks []api.Repository
			Next                string
		}
		disktest.Must(t, json.Unmarshal(response.Body.Bytes(), &page))
		items := slices.Concat(page.Repositories, page.Forks)
		if response.Code != http.StatusOK || page.Next != "" && len(items) != limit || after != "" && len(items) == 0 {
			t.Fatalf("%s after %q: %d %s", query, after, response.Code, response.Body)
		}
		all = append(all, items...)
		if page.Next == "" {
			return all
		}
		after = page.Next
	}
}

func (m testNode) expectListed(t *testing.T, token, query string, want ...string) {
	t.Helper()
	var got []string
	for _, r := range m.listAll(t, token, query, 2) {
		got = append(got, r.Name)
	}
	if strings.Contains(query, "/forks") {
		slices.Sort(got)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s lists %q, want %q", query, got, want)
	}
}

func (m testNode) createRepos(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		m.callAsAdmin(t, http.MethodPost, "/repos", fmt.Sprintf(`{"name":%q}`, name))
	}
}

func (m testNode) tokenFor(t *testing.T, user, level string, patterns ...string) string {
	t.Helper()
	request := api.NewCredential{User: user}
	for _, pattern := range patterns {
		request.Grants = append(request.Grants, api.Grant{Repo: pattern, Access: level})
	}
	body, err := json.Marshal(request)
	disktest.Must(t, err)
	return m.callAsAdmin(t, http.MethodPost, "/tokens", string(body)).Token
}

func nameOf(format string, args ...any) repo.Name {
	name, _ := repo.ParseName(fmt.Sprintf(format, args...))
	return name
}

func (m testNode) setPublic(t *testing.T, name string, public bool) {
	t.Helper()
	_, err := m.Settings.SetPublic(t.Context(), nameOf("%s", name), public, manifest.Actor{User: "admin"})
	disktest.Must(t, err)
}

// fillForLists creates team-N/app-N, and the forks of zoo/source: live/fork-N, deleted/fork-N and ago/fork-N. The
// last are deleted and swept, and their names come first.
func (m testNode) fillForLists(t *testing.T) {
	actor := manifest.Actor{User: "ana"}
	disktest.Must(t, parallel.Range(t.Context(), 8, *listedRepos, func(ctx context.Context, i int) error {
		_, err := m.Lifecycle.Create(ctx, nameOf("team-%d/app-%06d", i%10, i), object.SHA1, actor)
		return err
	}))
	m.createRepos(t, "zoo/docs", "zoo/public")
	m.setPublic(t, "zoo/public", true)
	source, err := m.Lifecycle.Create(t.Context(), nameOf("zoo/source"), object.SHA1, actor)
	disktest.Must(t, err)
	for _, owner := range []string{"ago", "deleted", "live"} {
		disktest.Must(t, parallel.Range(t.Context(), 2, *listedForks, func(ctx context.Context, i int) error {
			name := nameOf("%s/fork-%06d", owner, i)
			fork, err := m.Lifecycle.Fork(ctx, source, repo.ForkRequest{Name: name, Actor: actor})
			if err == nil && owner != "live" {
				_, err = m.Lifecycle.Delete(ctx, name, actor)
			}
			if err == nil && owner == "ago" {
				_, err = m.Upkeep.Sweep(ctx, m.Registry.Repo(fork.Repo), upkeep.SweepRequest{})
			}
			return err
		}))
	}
}

func TestAPageOfRepositoriesCostsAPage(t *testing.T) {
	// The constant covers the credential, the catalogue's listings, the item that shows that there are more, and the
	// LFS sizes of a few repositories that were not measured yet.
	const callsPerItem, constant = 3, 16 + usage.MaxCatchUp
	embedded, err := local.OpenFS(disktest.New())
	disktest.Must(t, err)
	t.Cleanup(func() { _ = embedded.Close() })
	m := startNode(t, embedded)
	m.fillForLists(t)

	var exact []string
	for i := range 30 {
		exact = append(exact, nameOf("team-%d/app-%06d", i%10, i).String(), nameOf("ago/fork-%06d", i).String())
	}
	one := m.tokenFor(t, "bo", "read", "team-9/app-000009")
	for _, c := range []struct {
		title, token, path string
		// items is how often marker is in the answer.
		marker string
		items  int
		// listings is how many further calls the case may take: one for each 1,000 names that a search has to
		// filter, or for each grant, once the grants lie far apart.
		listings int
	}{
		{title: "the admin", token: "token", path: "/api/v1/repos?limit=20", items: 20},
		{title: "a later page", token: "token", path: "/api/v1/repos?limit=20&after=Team-5/app-000005", items: 20},
		{title: "one repository", token: one, path: "/api/v1/repos", items: 2},
		{title: "one owner", token: m.tokenFor(t, "bo", "read", "team-9/*"), path: "/api/v1/repos?limit=10", items: 10},
		{title: "one name of every owner", token: m.tokenFor(t, "bo", "read", "*/docs"), path: "/api/v1/repos", items: 2},
		{title: "many names", token: m.tokenFor(t, "bo", "read", exact...), path: "/api/v1/repos", items: 31, listings: min(30, *listedRepos/store.MaxPage)},
		{title: "forks", token: "token", path: "/api/v1/repos/zoo/source/forks?limit=10", items: 10},
		{title: "one fork", token: m.tokenFor(t, "bo", "read", "zoo/source", "live/fork-000007"), path: "/api/v1/repos/zoo/source/forks", items: 1},
		{title: "deleted", token: "token", path: "/api/v1/repos?deleted=true&limit=20", marker: `"deleted_by":"ana"`, items: 20},
		{title: "one deleted", token: m.tokenFor(t, "bo", "admin", "deleted/fork-000007", "ago/*"), path: "/api/v1/repos?deleted=true", items: 1},
		{title: "the home page", token: "token", path: "/", marker: `class="name"`, items: 50},
		{title: "the home page of one repository", token: one, path: "/", marker: `class="name"`, items: 2},
		{title: "an owner's page", token: one, path: "/team-9", marker: `class="name"`, items: 1},
		{title: "a search of one repository", token: one, path: "/?q=APP", marker: `class="name"`, items: 1},
		{title: "a search of all", token: "token", path: "/?q=docs.git", marker: `class="name"`, items: 1, listings: (*listedRepos + *listedForks) / store.MaxPage},
		{title: "a pasted URL", token: "token", path: "/?q=git@host:zoo/docs.git", marker: `class="name"`},
	} {
		s := &readCounter{Store: embedded}
		cold := startNode(t, s)
		s.reads.Store(0)
		response := cold.sendWithToken(c.token, http.MethodGet, c.path)
		reads := int(s.reads.Load())
		items := strings.Count(response.Body.String(), cmp.Or(c.marker, `"name":`))
		t.Logf("%s: %d items for %d store calls", c.title, items, reads)
		if response.Code >= http.StatusBadRequest || items != c.items || reads > callsPerItem*items+constant+c.listings {
			t.Errorf("%s: status %d, with %d items for %d store calls, want %d items", c.title, response.Code, items, reads, c.items)
		}
	}

	s := &readCounter{Store: embedded}
	cold := startNode(t, s)
	s.reads.Store(0)
	checked := cold.sendWithToken(one, http.MethodPost, "/api/v1/check").Body.String()
	t.Logf("a check of all: %d store calls", s.reads.Load())
	if !strings.Contains(checked, "team-9/app-000009") || s.reads.Load() > 2*callsPerItem+constant {
		t.Errorf("a check of all made %d store calls: %s", s.reads.Load(), checked)
	}
	for entry := range s.List(t.Context(), "catalogue/") {
		if strings.Contains(entry.Key, "/ago._/") {
			t.Fatalf("a swept fork has left %s", entry.Key)
		}
	}
}

// withAndWithoutCatalogue runs check on a node, and again once the node must list the records of names.
func withAndWithoutCatalogue(t *testing.T, m testNode, check func()) {
	t.Helper()
	check()
	disktest.Must(t, catalogue.MarkIncomplete(t.Context(), m.Store))
	check()
}

func TestListsFollowEveryKindOfChange(t *testing.T) {
	m := startNode(t, storetest.NewMemory())
	m.createRepos(t, "a/app", "a-b/App", "a/app-2", "a/app.js", "a/old", "a/back", "b/public", "b/secret", "b/was-public")
	for _, fork := range []string{"a/fork", "b/fork", "b/public-fork", "a/deleted-fork"} {
		m.callAsAdmin(t, http.MethodPost, "/repos/a/app/fork", fmt.Sprintf(`{"name":%q}`, fork))
	}
	for _, name := range []string{"b/public", "b/public-fork", "b/was-public"} {
		m.setPublic(t, name, true)
	}
	m.setPublic(t, "b/was-public", false)
	m.callAsAdmin(t, http.MethodDelete, "/repos/a/deleted-fork", "")
	m.callAsAdmin(t, http.MethodDelete, "/repos/a/back", "")
	m.callAsAdmin(t, http.MethodPost, "/repos/a/back/undelete", "{}")
	_, err := m.Lifecycle.Rename(t.Context(), nameOf("a/old"), nameOf("c/new"), manifest.Actor{User: "admin"})
	disktest.Must(t, err)
	run(t, 0, m.remote("c/pushed").Pusher("main").Push)
	owner := m.tokenFor(t, "bo", "read", "a/*")
	apps := m.tokenFor(t, "bo", "read", "*/app", "c/pu*")

	withAndWithoutCatalogue(t, m, func() {
		m.expectListed(t, "token", "/repos?", "a-b/App", "a/app", "a/app-2", "a/app.js", "a/back", "a/fork",
			"b/fork", "b/public", "b/public-fork", "b/secret", "b/was-public", "c/new", "c/pushed")
		m.expectListed(t, owner, "/repos?", "a/app", "a/app-2", "a/app.js", "a/back", "a/fork", "b/public", "b/public-fork")
		m.expectListed(t, apps, "/repos?", "a-b/App", "a/app", "b/public", "b/public-fork", "c/pushed")
		m.expectListed(t, "token", "/repos/a/app/forks?", "a/fork", "b/fork", "b/public-fork")
		m.expectListed(t, owner, "/repos/a/app/forks?", "a/fork", "b/public-fork")
		m.expectListed(t, "token", "/repos?deleted=true&", "a/deleted-fork")

		candidates, err := m.Repos.Candidates(t.Context(), []string{"*/*fork"}, "a/", "", 2)
		if err != nil || len(candidates) != 2 || candidates[0].Name.String() != "a/deleted-fork" || len(candidates[1].IDs) != 1 {
			t.Errorf("the candidates are %v: %v", candidates, err)
		}
	})
}

func TestTheListOfDeletedRepositoriesSaysHowToUndeleteEach(t *testing.T) {
	m := startNode(t, storetest.NewMemory())
	for _, user := range []string{"ana", "bo", "cy"} {
		m.createRepos(t, "team/app")
		m.callAPI(m.tokenFor(t, user, "admin", "team/*"), http.MethodDelete, "/repos/team/app", "")
	}
	m.createRepos(t, "team/app", "team/app-2", "team/swept", "other/app")
	for _, name := range []string{"team/app-2", "team/swept", "other/app"} {
		m.callAsAdmin(t, http.MethodDelete, "/repos/"+name, "")
	}
	m.callAsAdmin(t, http.MethodPost, "/repos/team/swept/gc", `{"retain":"0s"}`)
	admin := m.tokenFor(t, "dee", "admin", "team/*")
	writer := m.tokenFor(t, "eli", "write", "*")

	var listed []api.Repository
	withAndWithoutCatalogue(t, m, func() {
		m.expectListed(t, writer, "/repos?deleted=true&")
		for limit := 1; limit <= 4; limit++ {
			listed = m.listAll(t, admin, "/repos?deleted=true&", limit)
			var got []string
			for _, r := range listed {
				got = append(got, fmt.Sprint(r.Name, " ", r.DeletedBy, " ", r.Skip, " ", r.DeletedAt.IsZero()))
			}
			if want := []string{"team/app cy 0 false", "team/app bo 1 false", "team/app ana 2 false", "team/app-2 admin 0 false"}; !slices.Equal(got, want) {
				t.Fatalf("pages of %d list %q, want %q", limit, got, want)
			}
		}
	})
	m.callAsAdmin(t, http.MethodPost, "/repos/team/app/undelete", fmt.Sprintf(`{"name":"team/back","skip":%d}`, listed[1].Skip))
	back, err := m.Repos.Open(t.Context(), nameOf("team/back"))
	if err != nil || back.Origin.Repo.String() != listed[1].ID {
		t.Errorf("the undeletion did not bring back %s: %v", listed[1].ID, err)
	}
	if a := m.callAPI(admin, http.MethodGet, "/repos?deleted=true&after=team/app:x", ""); a.status != http.StatusBadRequest {
		t.Errorf("a bad cursor got %v", a)
	}
}
