package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/cli/login"
)

func TestLogoutListsTheSuccessorsThatStillWork(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"id":"aaaaaaaaaaaa","successors":["bbbbbbbbbbbb"]}`) // Without an answer, the check below fails.
	}))
	defer server.Close()
	logins := login.List{{Server: login.Server(server.URL), Token: "rk_aaaaaaaaaaaa_secret", Created: true}}
	if err := login.Update(func(login.List) login.List { return logins }); err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	code := Run(t.Context(), []string{"logout"}, nil, &output, &output)
	if code != 0 || !strings.Contains(output.String(), "still work: bbbbbbbbbbbb") {
		t.Errorf("status %d: %s", code, &output)
	}
}
