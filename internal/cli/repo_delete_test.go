package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestADeletionByAFormerNameIsRefusedWithoutAQuestion(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"name": "platform/shop"}`)
	}))
	defer server.Close()
	t.Setenv(urlVariable, server.URL)
	t.Setenv(tokenVariable, "token")
	var stderr strings.Builder
	code := Run(t.Context(), []string{"repo", "delete", "team/app"}, strings.NewReader("y\n"), io.Discard, &stderr)
	if got := stderr.String(); code != exitFailed || strings.Contains(got, "[y/N]") || !strings.Contains(got, "renamed to platform/shop") {
		t.Errorf("status %d, %s", code, got)
	}
}
