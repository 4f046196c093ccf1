package team

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// caller holds a token and a key with the same grants.
type caller struct {
	name, token string
	// cookie is of a session that the token began.
	cookie string
	key    harness.Key
	// has is its access to team/*, and home the owner that its grants are for.
	has  level
	home string
	// limited may change only agent/*.
	limited bool
}

func (s testServer) callers() []caller {
	enrol := func(c caller, grant api.Grant, expires string) (caller, api.NewToken, api.Key) {
		c.home, _, _ = strings.Cut(grant.Repo, "/")
		request := api.NewCredential{User: c.name, Grants: []api.Grant{grant}, Expires: expires}
		body, err := json.Marshal(request)
		check(s.t, err)
		made := harness.Decode[api.NewToken](s.t, s.must(s.API(http.MethodPost, "/tokens", string(body))))
		c.token, c.key = made.Token, harness.NewKey(s.t)
		c.cookie = s.signIn(c.token)
		return c, made, s.AddKey(c.key, request)
	}
	live := func(c caller, repo, access, ref string) caller {
		c, _, _ = enrol(c, api.Grant{Repo: repo, Access: access, Ref: ref}, "")
		return c
	}
	all := api.Grant{Repo: "team/*", Access: "admin"}
	revoked, token, key := enrol(caller{name: "revoked"}, all, "")
	s.must(s.API(http.MethodDelete, "/tokens/"+token.ID, ""))
	s.must(s.API(http.MethodDelete, "/keys/"+key.ID, ""))
	expired, _, key := enrol(caller{name: "expired"}, all, "1ms")
	time.Sleep(time.Until(key.ExpiresAt))
	operator := live(caller{name: "operator", has: serverAdmin}, "team/*", "admin", "")
	operator.token, operator.cookie = s.Token, s.adminCookie
	return []caller{
		{name: "nobody", key: harness.NewKey(s.t), home: "team"},
		expired, revoked,
		live(caller{name: "stranger", has: user}, "other/*", "admin", ""),
		live(caller{name: "reader", has: read}, "team/*", "read", ""),
		live(caller{name: "agent", has: write, limited: true}, "team/*", "write", "agent/*"),
		live(caller{name: "writer", has: write}, "team/*", "write", ""),
		live(caller{name: "maintainer", has: admin}, "team/*", "admin", ""),
		operator,
	}
}

// refusal is the status that c must get, or zero if it must succeed.
func (r routeCase) refusal(c caller, public bool) int {
	front, _, _ := r.parts()
	// A cookie that is no longer good counts as none.
	anonymous := c.token == "" || front == "web" && c.has < user
	switch {
	case front == "health":
		return 0
	case r.unconfigured:
		return http.StatusNotFound
	case anonymous && (r.needs == anyone || r.needs == read && public && !r.creates && front != "ssh"):
		return 0
	case c.has < user:
		return http.StatusUnauthorized
	case r.creates && (c.has == read || c.limited), r.onMain && c.limited:
		return http.StatusForbidden
	case r.foreign && c.has < serverAdmin:
		return http.StatusNotFound
	case c.has >= r.needs, r.needs == read && public:
		return 0
	case c.has == user && !public && r.needs < serverAdmin:
		return http.StatusNotFound
	}
	return http.StatusForbidden
}

func (r routeCase) aboutRepository() bool { return r.needs >= read && r.needs <= admin }

// attempt is a case, as one caller makes it in one fixture.
type attempt struct {
	routeCase
	caller  caller
	fixture fixture
	public  bool
}

func (a attempt) String() string {
	return fmt.Sprintf("%s %s %s, by %s, public: %t", a.route, a.arg, a.query, a.caller.name, a.public)
}

func TestEveryRouteWithEveryCaller(t *testing.T) {
	t.Parallel()
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	options := harness.Options{Args: []string{"--no-webhooks", "--webhook-allow", "127.0.0.1"}}
	s := testServer{harness.Start(t, options.WithSSH()), t, receiver.URL, ""}
	s.adminCookie = s.signIn(s.Token)
	spec, callers, private, public := loadSpec(t, s.Client), s.callers(), s.fixture(false), s.fixture(true)

	var refused, allowed []attempt
	for _, r := range table {
		for _, c := range callers {
			for _, a := range []attempt{{r, c, private, false}, {r, c, public, true}} {
				switch {
				case a.public && !r.aboutRepository():
				case r.refusal(c, a.public) == 0:
					allowed = append(allowed, a)
				default:
					a.routeCase = a.fixture.expand(r, c)
					refused = append(refused, a)
				}
			}
		}
	}

	before := s.dumpStore()
	for _, a := range refused {
		spec.checkAnswer(t, a.routeCase, a.isRefused(t))
	}
	sameSet(t, "the store before the refusals", before, "the store after them", s.dumpStore())

	for _, a := range allowed {
		if a.needs >= write && a.needs < serverAdmin && !strings.Contains(a.route, " GET ") {
			a.fixture = s.fixture(a.public)
		}
		a.routeCase = a.fixture.expand(a.routeCase, a.caller)
		spec.checkRequest(t, a.routeCase)
		spec.checkAnswer(t, a.routeCase, a.succeeds(t))
	}
	for _, c := range callers[1:] {
		if strings.Contains(s.Log(), c.token) {
			t.Errorf("the log has the token of %s", c.name)
		}
	}
	t.Logf("%d refused, %d allowed", len(refused), len(allowed))
}

func (a attempt) isRefused(t *testing.T) harness.Response {
	got := a.fixture.send(a.routeCase, a.caller)
	if want := a.refusal(a.caller, a.public); got.Status != want {
		t.Errorf("%v: got %v, want %d", a, got, want)
	}
	if a.aboutRepository() && !a.public && a.caller.has < read {
		missing := a.fixture
		missing.name = "team/" + harness.UniqueName()
		if hidden, absent := a.fixture.normalize(got), missing.normalize(missing.send(a.routeCase, a.caller)); hidden != absent {
			t.Errorf("%v: a private repository answers\n%s\nand a missing one\n%s", a, hidden, absent)
		}
	}
	return got
}

func (a attempt) succeeds(t *testing.T) harness.Response {
	if a.deleted {
		a.fixture.must(a.fixture.API(http.MethodDelete, "/repos/"+a.fixture.name, ""))
	}
	got := a.fixture.send(a.routeCase, a.caller)
	if got.Status >= http.StatusMultipleChoices && got.Status != http.StatusSeeOther || strings.Contains(string(got.Body), `"error":`) {
		t.Errorf("%v: got %v, want success", a, got)
	}
	if !a.public && !a.echoes && a.caller.has < read && strings.Contains(string(got.Body), a.fixture.name) {
		t.Errorf("%v: the answer names the private repository: %v", a, got)
	}
	return got
}

var requestID = regexp.MustCompile(`request(_id":"| )\w+`)

// normalize returns a response without the parts that differ between any two requests.
func (s fixture) normalize(r harness.Response) string {
	header := r.Header.Clone()
	header.Del("Date")
	header.Del("X-Request-Id")
	text := fmt.Sprintf("%d %v %s", r.Status, header, r.Body)
	_, shortName, _ := strings.Cut(s.name, "/")
	return requestID.ReplaceAllString(strings.NewReplacer(s.name, "NAME", url.QueryEscape(s.name), "NAME", shortName, "NAME").Replace(text), "ID")
}

// writtenInBackground matches the keys that a node writes some time after the change that they are about.
var writtenInBackground = regexp.MustCompile(`^(audit|usage|usage-lists|catalogue|access/index)/`)

// dumpStore lists the store's keys, each mutable one with its value.
func (s testServer) dumpStore() (all []string) {
	for _, route := range []string{"/store/values", "/store/records"} {
		for line := range strings.Lines(string(s.must(s.Get(api.Prefix + route)))) {
			key := harness.Decode[api.Listed](s.t, line).Key
			if writtenInBackground.MatchString(key) {
				continue
			}
			if key != "" && route == "/store/records" {
				line += string(s.must(s.Get(api.Prefix + "/store/record?key=" + key)))
			}
			all = append(all, line)
		}
	}
	return all
}
