package web

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestVisibilityNeedsConfirmation(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	p.Create()
	strangerGets := func() int { return p.WithToken("").Get("/" + p.Name).Status }
	settings := p.open("").follow("Settings")
	settings.press("Make public", http.StatusBadRequest).contains("confirm that anyone")
	equal(t, "unconfirmed", strangerGets(), http.StatusUnauthorized)
	settings = settings.press("Make public", http.StatusSeeOther, "confirmed", "on")
	openAs(t, p.WithToken(""), "/"+p.Name).omits("Settings")
	settings.press("Make private", http.StatusSeeOther)
	equal(t, "private again", strangerGets(), http.StatusUnauthorized)
}

func TestRenamingInTheSettings(t *testing.T) {
	t.Parallel()
	server, owner := harness.Shared(t), harness.UniqueName()
	server.Remote(owner+"/old", object.SHA1).Create()
	settings := openAs(t, newUser(t, server.Client, owner+"/*", "admin"), "/"+owner+"/old/settings")
	settings.isRefused("Rename", http.StatusForbidden, "admin access to the new name", "name", "other/app")
	settings.press("Rename", http.StatusSeeOther, "name", owner+"/New").first("repo-name").contains("New")
}

func TestRules(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	p.Create()
	rules := func() string {
		return strings.TrimSpace(string(p.API(http.MethodGet, "/repos/"+p.Name+"/rules", "").Body))
	}
	list := p.open("/settings").follow("Rules").contains("No ref is protected")
	list.isRefused("Add rule", http.StatusBadRequest, "the check test needs the user", "ref", "main", "allow", "<ana>", "checks", "test", "approvals", "2", "approvers", "bo")
	list.isRefused("Add rule", http.StatusBadRequest, "0 to 100", "ref", "main", "approvals", "101")
	list.isRefused("Add rule", http.StatusBadRequest, "whole number", "ref", "main", "approvals", "two")

	list = list.press("Add rule", http.StatusSeeOther,
		"ref", " main ", "allow", "Bo Li, ana,", "checks", "test (a, b) = ci\r\n\r\nlint=*, vet=ci\r\n", "approvals", "2", "approvers", "lead-*")
	const full = `{"rules":[{"ref":"refs/heads/main","allow":["Bo Li","ana"],` +
		`"require_checks":[{"name":"lint","user":"*"},{"name":"test (a, b)","user":"ci"},{"name":"vet","user":"ci"}],"require_approvals":2,"approvers":["lead-*"]}]}`
	equal(t, "added", rules(), full)
	list.row("refs/heads/main").contains("Only Bo Li , ana may push", "lint from any writer", "2 approvals from lead-*")
	list.isRefused("Add rule", http.StatusConflict, "edit that one", "ref", "main")

	editor := list.follow("Edit")
	editor.press("Save rule", http.StatusSeeOther)
	equal(t, "saved as it was", rules(), full)
	editor.isRefused("Save rule", http.StatusBadRequest, "needs the user", "checks", "test=")
	editor.press("Save rule", http.StatusSeeOther, "allow", "", "checks", "", "approvals", "", "approvers", "")
	equal(t, "emptied", rules(), `{"rules":[{"ref":"refs/heads/main"}]}`)

	list.press("Remove", http.StatusSeeOther).contains("No ref is protected")
	list.press("Remove", http.StatusNotFound).contains("no such rule")
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	p := newProject(t, harness.Start(t, harness.Options{Args: []string{"--webhook-allow", "127.0.0.1"}}))
	p.Create()
	ana := newUser(t, p.Client, p.Name, "admin")
	tokens := openAs(t, ana, "/-/tokens")
	adder := ana.WithToken(tokens.press("Create token", http.StatusOK).first("secret").text())

	list := openAs(t, adder, "/"+p.Name+"/settings").follow("Webhooks")
	list.isRefused("Add webhook", http.StatusBadRequest, "invalid webhook URL", "url", "ftp://127.0.0.1/")
	added := list.press("Add webhook", http.StatusOK, "url", " "+receiver.URL+" ")
	secret := added.first("secret").contains("whsec_").text()
	added.follow("Done").omits(secret).row(receiver.URL).contains("ok", "No event is waiting")

	p.post("/rules", `{"ref": "main"}`)
	harness.Eventually(t, func() error {
		if text := p.open("/settings/webhooks").row(receiver.URL).text(); !strings.Contains(text, "retrying") {
			return errors.New(text)
		}
		return nil
	})
	revoked := openAs(t, ana, "/-/tokens").row(idOf(adder.Token)).press("Revoke", http.StatusOK).contains("still active", receiver.URL)
	revoked.follow(p.Name).row(receiver.URL).contains("1 change behind", "404").press("Remove", http.StatusSeeOther).contains("There are none")
}
