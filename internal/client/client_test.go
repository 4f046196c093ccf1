package client

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestARedirectIsFollowedOnlyIfTheRequestStaysWhole(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `"%s %s"`, r.Method, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	for _, test := range []struct {
		status     int
		method, to string
		followed   bool
	}{
		{301, "GET", server.URL, true},
		{308, "DELETE", server.URL, true},
		{301, "DELETE", server.URL + "/git", false},
		{302, "POST", server.URL, false},
		{303, "PUT", server.URL, false},
		{308, "GET", strings.Replace(server.URL, "127.0.0.1", "localhost", 1), false},
	} {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, test.to+r.URL.Path, test.status)
		}))
		c, err := New(proxy.URL, "secret")
		if err != nil {
			t.Fatal(err)
		}
		got, err := Send[string](t.Context(), c, test.method, "/repos", struct{}{})
		proxy.Close()
		refused := errors.Is(err, ErrRedirected) && strings.HasSuffix(err.Error(), "set REFKEEPER_URL to the new address, "+test.to)
		if test.followed && got != test.method+" Bearer secret" || !test.followed && !refused {
			t.Errorf("%v: got %q, %v", test, got, err)
		}
	}
}
