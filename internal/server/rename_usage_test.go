package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

func TestUsageFollowsAFormerNameOnlyForReadersOfTheNewOne(t *testing.T) {
	m := startNode(t, storetest.NewMemory())
	m.createRepos(t, "team/app")
	m.callAsAdmin(t, http.MethodPost, "/repos/team/app/rename", `{"name":"Platform/Shop"}`)
	for pattern, want := range map[string]int{
		"*/*":        http.StatusOK,
		"platform/*": http.StatusOK,
		"team/*":     http.StatusNotFound,
		"other/*":    http.StatusForbidden,
	} {
		got := m.sendWithToken(m.tokenFor(t, "ana", "read", pattern), http.MethodGet, "/api/v1/usage?name=team/app")
		if got.Code != want || strings.Contains(got.Body.String(), "Platform/Shop") != (want == http.StatusOK) {
			t.Errorf("with a grant for %s: got %d %s, want %d", pattern, got.Code, got.Body, want)
		}
	}
}
