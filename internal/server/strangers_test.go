package server_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/node"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// send makes a request with Git's headers for a fetch, which the API ignores.
func (m testNode) send(token, method, path string, body io.Reader) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, path, body), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/x-git-upload-pack-request")
	request.Header.Set("Git-Protocol", "version=2")
	m.handler.ServeHTTP(response, request)
	return response
}

func TestACallersLargeRequestsShareOneBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const path, prefix = "/team/app/git-upload-pack", "0020ref-prefix refs/heads/main1\n"
		config := node.Defaults()
		config.MaxRequestSize = 3 << 20
		m := startNodeWith(t, storetest.NewMemory(), config, t.Output())
		m.send("token", http.MethodPost, "/api/v1/repos", strings.NewReader(`{"name": "team/app", "public": true}`))
		lsRefs := func(size int) string { return "0014command=ls-refs\n0001" + strings.Repeat(prefix, size/len(prefix)) }
		expect := func(want int, token string, size int) {
			t.Helper()
			if got := m.send(token, http.MethodPost, path, strings.NewReader(lsRefs(size)+"0000")); got.Code != want {
				t.Errorf("%d bytes with the token %q: status %d, want %d: %s", size, token, got.Code, want, got.Body)
			}
		}
		for token, other := range map[string]string{"": "token", "token": ""} {
			unfinished, sender := io.Pipe()
			go m.send(token, http.MethodPost, path, io.MultiReader(strings.NewReader(lsRefs(2<<20)), unfinished))
			synctest.Wait()
			expect(http.StatusTooManyRequests, token, 2<<20)
			expect(http.StatusOK, other, 2<<20)
			expect(http.StatusOK, token, 1<<10)
			sender.Close()
			synctest.Wait()
			expect(http.StatusOK, token, 3<<20-1<<10)
		}
	})
}

func TestAHiddenCommitInAFetchIsLikeAnUnknownOne(t *testing.T) {
	const f = object.SHA1
	m := startNode(t, storetest.NewMemory())
	tree := gittest.Tree(f)
	main := gittest.Commit(f, "Main", tree)
	hidden, unknown := gittest.Commit(f, "Hidden", tree, main), gittest.Commit(f, "Unknown", tree, main)
	push := harness.Push{Commands: []harness.Command{{Ref: "refs/heads/main", New: main.ID}}, Pack: gittest.Pack(f, main, hidden, tree)}
	request := httptest.NewRequest(http.MethodPost, "/team/app/git-receive-pack", bytes.NewReader(push.Encode(f)))
	request.Header.Set("Authorization", "Bearer token")
	request.Header.Set("Content-Type", "application/x-git-receive-pack-request")
	m.handler.ServeHTTP(httptest.NewRecorder(), request)
	m.send("token", http.MethodPut, "/api/v1/repos/team/app/visibility", strings.NewReader(`{"visibility": "public"}`))

	fetch := func(token, verb string, commit object.Object) string {
		body := gittest.Command("fetch", "want "+main.ID.String(), verb+" "+commit.ID.String(), "deepen 2147483647")
		response := m.send(token, http.MethodPost, "/team/app/git-upload-pack", bytes.NewReader(body))
		if response.Code != http.StatusOK {
			t.Fatalf("status %d: %s", response.Code, response.Body)
		}
		return response.Body.String()
	}
	for _, verb := range []string{"have", "shallow"} {
		if answer := fetch("token", verb, hidden); !strings.Contains(answer, hidden.ID.String()) {
			t.Fatalf("an admin's %s is ignored: %q", verb, answer)
		}
		if got, want := fetch("", verb, hidden), fetch("", verb, unknown); got != want {
			t.Errorf("the answer tells of a hidden %s: got %q, want %q", verb, got, want)
		}
	}
}

func TestATokenInAPathStaysOutOfTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		s := &lostReplyStore{Store: storetest.NewMemory()}
		m := startNodeWith(t, s, node.Defaults(), &log)
		made := m.send("token", http.MethodPost, "/api/v1/tokens", strings.NewReader(`{"grants": [{"repo": "*", "access": "read"}]}`))
		_, token, _ := strings.Cut(made.Body.String(), `"token":"`)
		token, _, _ = strings.Cut(token, `"`)
		s.down.Store(true)
		m.send(token, http.MethodDelete, "/api/v1/tokens/"+token, nil)
		if text := log.String(); !strings.Contains(text, "/api/v1/tokens/rk_") || strings.Contains(text, token[len(token)-20:]) {
			t.Errorf("want the failure without the token %s:\n%s", token, text)
		}
	})
}
