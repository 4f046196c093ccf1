package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store/record"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

func TestARenameNeedsFormat2(t *testing.T) {
	s := storetest.NewMemory()
	if err := record.Replace(t.Context(), s, keys.Format, manifest.Version1); err != nil {
		t.Fatal(err)
	}
	m := startNode(t, s)
	post := func(path, body string, status int, text string) {
		t.Helper()
		got := m.send("token", http.MethodPost, "/api/v1"+path, strings.NewReader(body))
		if got.Code != status || !strings.Contains(got.Body.String(), text) {
			t.Fatalf("%s answers %d %s, want %d with %q", path, got.Code, got.Body, status, text)
		}
	}
	post("/repos", `{"name": "team/app"}`, http.StatusCreated, "team/app")
	post("/repos/team/app/rename", `{"name": "team/shop"}`, http.StatusConflict, "store upgrade")
	post("/store/upgrade", "{}", http.StatusOK, "")
	post("/repos/team/app/rename", `{"name": "shop"}`, http.StatusBadRequest, "OWNER/NAME")
	post("/repos/team/app/rename", `{"name": " team/shop.git/ "}`, http.StatusOK, `"name":"team/shop"`)
}
