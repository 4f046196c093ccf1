package upkeep

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// user returns a client with a new token.
func (p project) user(name string, grants ...api.Grant) harness.Client {
	p.t.Helper()
	body, err := json.Marshal(api.NewCredential{User: name, Grants: grants})
	if err != nil {
		p.t.Fatal(err)
	}
	return p.server.WithToken(answer[api.NewToken](p.t, p.server.API(http.MethodPost, "/tokens", string(body))).Token)
}

func (p project) grant(access string) api.Grant { return api.Grant{Repo: p.name, Access: access} }

func (p project) path(route string) string { return "/repos/" + p.name + route }

func answer[T any](t *testing.T, response harness.Response) T {
	t.Helper()
	if response.Status >= http.StatusBadRequest {
		t.Fatal(response)
	}
	return harness.Decode[T](t, response.Body)
}

func refused(t *testing.T, response harness.Response, code string) {
	t.Helper()
	equal(t, response.String(), harness.Decode[api.Failure](t, response.Body).Error.Code, code)
}

func (p project) forkAs(client harness.Client, fork project, fields string) harness.Response {
	return client.API(http.MethodPost, p.path("/fork"), fmt.Sprintf(`{"name": %q%s}`, fork.name, fields))
}

// expectForks reads the list in pages of two.
func (p project) expectForks(client harness.Client, forks ...project) {
	p.t.Helper()
	var got, want []string
	for after, more := "", true; more; more = after != "" {
		page := answer[api.Forks](p.t, client.API(http.MethodGet, p.path("/forks?limit=2&after="+after), ""))
		if len(page.Forks) > 2 || len(page.Forks) == 0 && after != "" {
			p.t.Fatalf("the page after %q is %+v", after, page)
		}
		for _, fork := range page.Forks {
			got = append(got, fork.Name)
		}
		after = page.Next
	}
	for _, fork := range forks {
		want = append(want, fork.name)
	}
	slices.Sort(got)
	slices.Sort(want)
	equal(p.t, "the forks", strings.Join(got, " "), strings.Join(want, " "))
}

func TestAForkAtAChangeHasItsRefsAndNothingLater(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	base := p.commit("base")
	dropped := p.commit("dropped")
	p.git.Run("reset", "--hard", base)
	later := p.git.Commit("file", "later")
	p.push("--force", "HEAD:refs/heads/main", "HEAD:refs/heads/other")
	p.run("compact", "--full")
	answer[api.Repository](t, p.server.API(http.MethodPut, p.path("/visibility"), `{"visibility": "public"}`))

	fork := p.another()
	refused(t, p.forkAs(p.user("stranger", fork.grant("write")), fork, `, "at": 2`), "forbidden")
	refused(t, p.forkAs(p.server.Client, fork, `, "at": 99`), "not_retained")
	p.fails("counts from 1", "fork", fork.name, "--at", "0")
	p.run("fork", fork.name, "--at", "2")

	p.run("gc", "--retain", "0s")
	refused(t, p.forkAs(p.server.Client, p.another(), `, "at": 2`), "not_retained")
	fork.expect("main=" + dropped)
	fork.run("check")
	refused(t, p.server.API(http.MethodGet, fork.path("/commits/"+later), ""), "no_such_revision")
}

func TestAForkAtAChangeDoesNotBringBackAPurgedLFSObject(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	oid := func(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }
	address := func(of project, content string) string {
		return "/" + of.name + ".git/info/lfs/objects/" + oid(content)
	}
	for _, content := range []string{"kept", "secret"} {
		upload := p.server.Do(harness.Request{Method: http.MethodPut, Path: address(p, content), Body: []byte(content)})
		equal(t, "the upload", upload.Status, http.StatusOK)
		p.commit(fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", oid(content), len(content)))
	}
	seq := p.seq()
	p.push(":refs/heads/main")
	p.run("gc", "--lfs", oid("secret"))

	fork := p.another()
	p.run("fork", fork.name, "--at", seq)
	equal(t, "the kept object", string(p.server.Get(address(fork, "kept")).Body), "kept")
	equal(t, "the purged object", p.server.Get(address(fork, "secret")).Status, http.StatusNotFound)
}

func TestTheListHasTheLiveForksThatTheCallerMayRead(t *testing.T) {
	eachStore(t, func(t *testing.T, p project) {
		admin := p.server.Client
		p.commit("1")
		p.expectForks(admin)
		granted, public, unpinned, deleted := p.fork(), p.fork(), p.fork(), p.fork()
		nested := granted.fork()
		answer[api.Repository](t, admin.API(http.MethodPut, public.path("/visibility"), `{"visibility": "public"}`))
		unpinned.commit("2")
		unpinned.purge()
		equal(t, "the pins", asJSON[api.Swept](p, "gc").Pins, 3)
		deleted.run("delete", "--yes")

		p.expectForks(admin, granted, public, unpinned)
		p.expectForks(p.user("ana", p.grant("read"), granted.grant("read")), granted, public)
		granted.expectForks(admin, nested)
		deleted.run("undelete")
		p.expectForks(admin, granted, public, unpinned, deleted)
		mentions(t, p.run("forks"), "FORKED BY", deleted.name, "never")
		refused(t, admin.API(http.MethodGet, p.path("/forks?after="+granted.name), ""), "bad_request")
	})
}

func TestItsMakerMayDeleteAForkAndNothingMore(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	p.commit("1")
	fork, nested := p.another(), p.another()
	ana := p.user("ana", p.grant("write"), fork.grant("write"), nested.grant("write"))
	ben := p.user("ben", fork.grant("write"), nested.grant("write"))
	equal(t, "the maker", answer[api.Repository](t, p.forkAs(ana, fork, `, "expires": "1h"`)).ForkedBy, "ana")
	second := answer[api.Repository](t, fork.forkAs(ben, nested, ""))
	if second.ForkedBy != "ben" || !second.ExpiresAt.IsZero() {
		t.Errorf("the fork of a fork is %+v", second)
	}

	limited := api.Grant{Repo: fork.name, Access: "write", Ref: "agent/*"}
	for _, other := range []harness.Client{ben, p.user("ana", fork.grant("read")), p.user("ana", limited)} {
		refused(t, other.API(http.MethodDelete, fork.path(""), ""), "forbidden")
	}
	refused(t, p.user("ana", p.grant("write")).API(http.MethodDelete, fork.path(""), ""), "not_found")
	refused(t, ana.API(http.MethodDelete, p.path(""), ""), "forbidden")
	refused(t, ana.API(http.MethodDelete, nested.path(""), ""), "forbidden")
	refused(t, ana.API(http.MethodPut, fork.path("/visibility"), `{"visibility": "public"}`), "forbidden")

	answer[api.Repository](t, ana.API(http.MethodDelete, fork.path(""), ""))
	equal(t, "it exists", fork.remote.Exists(), false)
	refused(t, ana.API(http.MethodPost, fork.path("/undelete"), "{}"), "forbidden")
	fork.run("create")
	refused(t, ana.API(http.MethodDelete, fork.path(""), ""), "forbidden")
}

func TestAnExpiredForkIsDeletedAsByHand(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	commit := p.commit("1")
	fork := p.another()
	for _, bad := range []string{"", "0s", "-1h", "soon"} {
		p.fails("expires", "fork", fork.name, "--expires="+bad)
	}
	time.Sleep(time.Until(asJSON[api.Repository](p, "fork", fork.name, "--expires", "50ms").ExpiresAt))

	mentions(t, p.git.Fails("push", fork.remote.GitURL(), "HEAD:refs/heads/late"), "was deleted")
	equal(t, "it exists", fork.remote.Exists(), false)
	p.expectForks(p.server.Client)
	equal(t, "it expires again", asJSON[api.Repository](fork, "undelete").ExpiresAt.IsZero(), true)
	fork.expect("main=" + commit)
	p.expectForks(p.server.Client, fork)
	mentions(t, fork.run("log"), "delete", "(expiry)")
	mentions(t, p.server.API(http.MethodGet, fork.path("/events?after=0"), "").String(), "(expiry)")
}

func TestAnUntouchedForkExpiresAfterItsNodeIsGone(t *testing.T) {
	t.Parallel()
	options := onBucket(s3test.MinIO(t).Bucket(t))
	maker := harness.Start(t, options)
	p := newProject(t, maker)
	p.commit("1")
	fork := asJSON[api.Repository](p, "fork", p.another().name, "--expires", "2s")
	maker.Kill()
	other := harness.Start(t, options)

	// Any request for the fork would delete it, so the test watches the store.
	harness.Eventually(t, func() error {
		if keys := other.API(http.MethodGet, "/store/values?prefix=catalogue/deleted/", ""); !strings.Contains(string(keys.Body), fork.ID) {
			return fmt.Errorf("the fork is not deleted: %v", keys)
		}
		return nil
	})
	answer[api.Repository](t, other.API(http.MethodPost, "/repos/"+fork.Name+"/undelete", "{}"))
}
