package login

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/refkeeper/refkeeper/api"
)

// isolate gives the test a home of its own, and returns the name of git's global configuration in it.
func isolate(t *testing.T) (gitConfig string) {
	home := t.TempDir()
	gitConfig = filepath.Join(home, "gitconfig")
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	t.Setenv("GIT_CONFIG_GLOBAL", gitConfig)
	return gitConfig
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSpellingsOfOneServer(t *testing.T) {
	for typed, want := range map[string]Server{
		"Git.Example.com": "https://git.example.com", "HTTPS://u:p@git.example.com:443/?q#f": "https://git.example.com",
		"https://git.example.com:80": "https://git.example.com:80", "https://git.example.com/Code//": "https://git.example.com/Code",
		"localhost:8080": "http://localhost:8080", "http://[::1]:80": "http://[::1]",
	} {
		if got, err := ParseServer(typed); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", typed, got, err, want)
		}
	}
}

func TestConcurrentLoginsAreAllKeptInAPrivateFile(t *testing.T) {
	isolate(t)
	const servers = 8
	var updates sync.WaitGroup
	for i := range servers {
		updates.Go(func() {
			if err := Update(func(l List) List { return append(l, Login{Server: Server(fmt.Sprint(i))}) }); err != nil {
				t.Error(err)
			}
		})
	}
	updates.Wait()
	logins, err := Load()
	check(t, err)
	path, err := Path()
	check(t, err)
	info, err := os.Stat(path)
	check(t, err)
	files, err := os.ReadDir(filepath.Dir(path))
	check(t, err)
	if len(logins) != servers || info.Mode() != 0o600 || len(files) != 1 {
		t.Errorf("got %d logins, the mode %v and the files %v", len(logins), info.Mode(), files)
	}

	check(t, os.WriteFile(path, []byte(`{"logins": [`), 0o600))
	if err := Update(func(List) List { return nil }); err == nil || !strings.Contains(err.Error(), path+" is damaged") {
		t.Errorf("updating a damaged file: %v", err)
	}
}

func TestAProcessWithoutAHomeHasNoLogins(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", "")
	for _, home := range []string{"", os.DevNull} {
		t.Setenv("HOME", home)
		if logins, err := Load(); logins != nil || err != nil {
			t.Errorf("HOME=%s: got %v, %v", home, logins, err)
		}
	}
}

func TestARedirectTakesTheTokenNowhereElse(t *testing.T) {
	var arrived atomic.Int32
	record := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrived.Add(1)
		fmt.Fprint(w, "{}")
	})
	otherPort := httptest.NewServer(record)
	defer otherPort.Close()
	for target, wantArrivals := range map[string]int32{otherPort.URL + "/code/x": 0, "/codes/x": 0, "/code/%2e%2e/x": 0, "/code/x": 1} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/x") {
				record(w, r)
				return
			}
			http.Redirect(w, r, target, http.StatusTemporaryRedirect)
		}))
		defer server.Close()
		client, err := Login{Server: Server(server.URL + "/code"), Token: "secret"}.Client()
		check(t, err)
		_, err = client.GetCaller(t.Context())
		if got := arrived.Swap(0); got != wantArrivals || errors.Is(err, api.ErrRedirected) != (wantArrivals == 0) {
			t.Errorf("%s: %d requests arrived, and the error is %v", target, got, err)
		}
	}
}

func TestGitGetsOnlyTheTokenOfItsServer(t *testing.T) {
	logins := List{{Server: "https://a.example/code", Token: "code"}, {Server: "https://a.example", Token: "root"}, {Server: "https://b.example/code", Token: "b"}}
	const jwt = "eyJhbGciOiJFZERTQSJ9.eyJzdWIiOiJqb2IifQ.c2ln"
	for asked, want := range map[string]string{
		"protocol=https host=a.example username=" + jwt:      "",
		"protocol=https host=A.example:443":                  "username=token password=root",
		"protocol=https host=a.example path=code/team/app":   "username=token password=code",
		"protocol=https host=a.example path=codes/app":       "username=token password=root",
		"protocol=https host=a.example username=ana":         "password=root",
		"protocol=https host=a.example username=rk_narrower": "",
		"protocol=http host=a.example":                       "",
		"protocol=https host=a.example:8443":                 "",
		"protocol=https host=a.example.other":                "",
		"protocol=https host=b.example":                      "",
		"protocol=https host=b.example path=code/../app":     "",
	} {
		var answer strings.Builder
		check(t, logins.AnswerGit("get", strings.NewReader(strings.ReplaceAll(asked, " ", "\r\n")), &answer, io.Discard))
		if got := strings.Join(strings.Fields(answer.String()), " "); got != want {
			t.Errorf("%s: got %q, want %q", asked, got, want)
		}
	}
}

func TestRemovingFromGitLeavesTheUsersOwnSettings(t *testing.T) {
	for _, before := range []string{
		"[credential]\n\thelper = store\n",
		"[credential \"https://a.example/code/\"]\n\thelper = \n\thelper = cache\n\tuseHttpPath = true\n[user]\n\tname = Ana\n",
	} {
		file := isolate(t)
		check(t, os.WriteFile(file, []byte(before), 0o644))
		listedBefore, err := gitConfig(t.Context(), "--list")
		check(t, err)
		added, err := AddToGit(t.Context(), "https://a.example/code")
		check(t, err)
		if listed, _ := gitConfig(t.Context(), "--list"); !strings.Contains(listed, HelperCommand) {
			t.Errorf("the helper is not in:\n%s", listed)
		}
		check(t, RemoveFromGit(t.Context(), added))
		if listed, _ := gitConfig(t.Context(), "--list"); sortLines(listed) != sortLines(listedBefore) {
			t.Errorf("before:\n%s\nafter:\n%s", listedBefore, listed)
		}
	}
}

// sortLines orders the lines of "git config --list" by variable, and keeps the order of each variable's values.
func sortLines(listed string) string {
	values := map[string][]string{}
	for line := range strings.Lines(listed) {
		name, value, _ := strings.Cut(line, "=")
		values[name] = append(values[name], value)
	}
	return fmt.Sprint(values)
}
