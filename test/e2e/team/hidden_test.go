package team

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

const secretText = "the-secret"

// The secret commit and its parent were on main, and were forced off it.
var (
	secretBlob   = gittest.Blob(object.SHA1, secretText)
	secretTree   = gittest.Tree(object.SHA1, gittest.File("file", secretBlob), gittest.File(secretText, blob))
	secretParent = gittest.Commit(object.SHA1, secretText, secretTree, tip)
	secret       = gittest.Commit(object.SHA1, secretText, secretTree, secretParent)
)

// pageParameters has, for each page that takes a query, the parameters in which an object could be named.
var pageParameters = map[string][]string{
	"web GET R/commits/{rest...}": {"tip"},
	"web GET R/branches":          {"after", "q"},
	"web GET R/tags":              {"after", "q"},
	"web GET R/search":            {"after", "commit", "q", "rev"},
	"web GET R/switch":            {"after", "q"},
	"web GET R/compare/{rest...}": {"from", "from_id", "to", "to_id"},
	"web GET R/activity":          {"before", "change", "ref"},
	"web GET R/restore":           {"change", "ref"},
	"web GET R/diff":              {"from", "to"},
}

// takesNoObject lists the routes, other than those for GET, in which no object can be named.
var takesNoObject = []string{
	"api DELETE R", "api POST R/undelete", "api POST R/rename", "api POST R/fork", "api PUT R/default-branch", "api PUT R/visibility",
	"api POST R/rules", "api DELETE R/rules", "api POST R/restore", "api POST R/compact", "api POST R/gc",
	"api POST R/prune", "api POST R/check", "api POST R/repair", "api POST R/lfs/purge", "api POST R/webhooks", "api DELETE R/webhooks/{id}",
	"lfs POST /objects/batch", "lfs POST /objects/verify", "lfs PUT /objects/{oid}",
	"lfs POST /locks", "lfs POST /locks/verify", "lfs POST /locks/{id}/unlock",
	"web POST R/settings/visibility", "web POST R/settings/rename", "web POST R/settings/rules", "web POST R/settings/rules/remove",
	"web POST R/settings/webhooks", "web POST R/settings/webhooks/remove",
	"web POST R/restore", "ssh git-lfs-authenticate download", "ssh git-lfs-authenticate upload",
}

// requestsNaming returns every request to a route that can name an object. A route for GET is given
// the id in its path and in each of its parameters.
func (s spec) requestsNaming(r routeCase, o object.Object, id string) (cases []routeCase) {
	with := func(arg, query, body string) {
		cases = append(cases, routeCase{route: r.route, needs: r.needs, arg: arg, query: query, body: body})
	}
	switch front, method, _ := r.parts(); {
	case method == http.MethodGet:
		for _, arg := range []string{id, id + "/file", id + ".zip", id + "~1"} {
			if strings.Contains(r.route, "{") {
				with(arg, r.query, "")
			}
		}
		for _, name := range s.parameters(front, r.route) {
			with(r.arg, withParameter(r.query, name, id), "")
		}
		if slices.Contains(s.parameters(front, r.route), "after") {
			with(r.arg, withParameter(r.query, "after", "0-"+id), "")
			with(r.arg, "after=0-"+id+"-"+tip.ID.String(), "")
		}
	case strings.HasSuffix(r.route, "git-upload-pack"):
		for _, body := range fetchesNaming(id, front == "git") {
			with("", "", string(body))
		}
	case strings.HasSuffix(r.route, "git-upload-archive"):
		for _, revision := range []string{id, id + "^{tree}", "v1-1-g" + id, id + ":file"} {
			with("", "", string(harness.Packets("argument --format", "argument tar", "argument "+revision, harness.Flush)))
		}
	case strings.HasSuffix(r.route, "git-receive-pack"):
		for _, push := range pushesNaming(o) {
			with("", "", string(push.Encode(object.SHA1)))
		}
	case r.route == "api PUT R/refs/{ref...}":
		with("tags/new", "", fmt.Sprintf(`{"new": %q}`, id))
	case r.route == "api DELETE R/refs/{ref...}":
		with("heads/main", "old="+id, "")
	case r.route == "api POST R/commits":
		with("", "", fmt.Sprintf(`{"branch": "new", "from": %q, %s}`, id, change))
	case r.route == "api POST R/merges":
		with("", "", fmt.Sprintf(`{"source": %q}`, id))
	case r.route == "api POST R/reverts", r.route == "api POST R/cherry-picks":
		with("", "", fmt.Sprintf(`{"commits": [%q]}`, id))
	case strings.HasPrefix(r.route, "api POST R/commits/{rev}/"):
		with(id, "", r.body)
	case r.route == "web POST R/review", r.route == "web POST R/merge":
		with("", "target=refs/heads/main&commit="+id, r.body)
	}
	return cases
}

// withParameter sets one parameter of a query. It keeps the others, which the route may require.
func withParameter(query, name, value string) string {
	values, _ := url.ParseQuery(query) // The table's queries are valid.
	values.Set(name, value)
	return values.Encode()
}

func (s spec) parameters(front, route string) (names []string) {
	if front == "web" {
		return pageParameters[route]
	}
	if operation := s.operations[withoutDots(route)]; operation != nil {
		for _, parameter := range operation.Parameters {
			if parameter.Value.In == "query" {
				names = append(names, parameter.Value.Name)
			}
		}
	}
	return names
}

func fetchesNaming(id string, inBothVersions bool) [][]byte {
	want := "want " + tip.ID.String()
	const capabilities = " no-progress multi_ack_detailed shallow filter"
	fetches := [][]byte{
		harness.Packets("want "+id+capabilities, harness.Flush, "done"),
		harness.Packets(want+capabilities, harness.Flush, "have "+id, harness.Flush, "done"),
		harness.Packets(want+capabilities, "shallow "+id, "deepen 2147483647", harness.Flush, "done"),
		harness.Packets(want+capabilities, "filter sparse:oid="+id, harness.Flush, "done"),
	}
	if !inBothVersions {
		return fetches
	}
	for _, arguments := range [][]string{
		{"want " + id, "done"},
		{want, "have " + id},
		{"wait-for-done", "have " + id},
		{want, "shallow " + id, "deepen 2147483647", "done"},
		{want, "deepen-not " + id, "done"},
		{want, "filter sparse:oid=" + id + ":file", "done"},
		{want, "filter combine:tree:5+combine%3Asparse%253Aoid=" + id, "done"},
	} {
		fetches = append(fetches, gittest.Command("fetch", append(arguments, "no-progress")...))
	}
	return fetches
}

// pushesNaming point a ref at an object, link to it, build a delta on it, and give it as a file that
// git reads. Each is sent once as a small pack, and once as one that stock git checks.
func pushesNaming(o object.Object) (pushes []harness.Push) {
	tag := gittest.Tag(object.SHA1, "new", o)
	mistyped := gittest.Tag(object.SHA1, "new", object.Object{ID: o.ID, Type: object.Tag})
	copied := gittest.Object(object.SHA1, o.Type, string(o.Data))
	broken := gittest.Object(object.SHA1, o.Type, string(o.Data[:3]))
	large := gittest.Whole(gittest.Blob(object.SHA1, strings.Repeat("0", 17<<20)))
	for _, padding := range [][]gittest.Entry{nil, {large}} {
		add := func(target object.ID, entries ...gittest.Entry) {
			commands := []harness.Command{{Ref: fmt.Sprintf("refs/tags/%s-%d", o.Type, len(pushes)), New: target}}
			pushes = append(pushes, harness.Push{Commands: commands, Pack: gittest.RawPack(object.SHA1, append(entries, padding...)...)})
		}
		add(o.ID)
		add(tag.ID, gittest.Whole(tag))
		add(copied.ID, gittest.RefDelta(o, copied))
		add(tip.ID, gittest.RefDelta(o, broken))
		add(mistyped.ID, gittest.Whole(mistyped))
	}
	for _, entry := range []string{"100644 .gitmodules", "100644 .gitattributes", "160000 .gitmodules", "160000 .gitattributes", "160000 .mailmap"} {
		holder := gittest.Object(object.SHA1, object.Tree, entry+"\x00"+string(o.ID))
		commands := []harness.Command{{Ref: fmt.Sprintf("refs/tags/%s-%d", o.Type, len(pushes)), New: holder.ID}}
		pushes = append(pushes, harness.Push{Commands: commands, Pack: gittest.Pack(object.SHA1, holder)})
	}
	return pushes
}

// withSecret returns a private fixture whose packs hold the secret, and whose refs do not reach it.
func (s testServer) withSecret() fixture {
	made := s.fixture(false)
	r, data := s.Remote(made.name, object.SHA1), gittest.Pack(object.SHA1, secret, secretParent, secretTree, secretBlob)
	r.MustPush(harness.Push{Commands: []harness.Command{{Ref: "refs/heads/main", Old: tip.ID, New: secret.ID}}, Pack: data})
	r.MustPush(harness.Push{Commands: []harness.Command{{Ref: "refs/heads/main", Old: secret.ID, New: tip.ID}}, Pack: gittest.Pack(object.SHA1)})
	return made
}

func (s fixture) makePublic() fixture {
	s.must(s.API(http.MethodPut, "/repos/"+s.name+"/visibility", `{"visibility": "public"}`))
	return s
}

func (s fixture) fork() fixture {
	fork := fixture{s.testServer, "team/" + harness.UniqueName(), map[string]string{}}
	s.must(s.API(http.MethodPost, "/repos/"+s.name+"/fork", fmt.Sprintf(`{"name": %q}`, fork.name)))
	return fork
}

// normalizedAnswer sends a request, and returns the response without the parts that tell two
// repositories or two changes apart.
func (s fixture) normalizedAnswer(r routeCase, c caller) string {
	response := s.send(r, c)
	if a, err := harness.ParseAnswer(response.Body); err == nil { // Git cuts its data into packets as it comes.
		response.Body = fmt.Append(nil, a.Lines, string(a.Data), a.Progress, a.Fatal, a.Err)
	}
	return s.normalize(harness.Response{Status: response.Status, Body: response.Body})
}

// A hidden object must get the same answer as one that the server never had. So each
// request goes to a repository that hides the secret, and to one that lacks it.
func TestNoRouteTellsOfAHiddenObject(t *testing.T) {
	t.Parallel()
	s := testServer{Server: harness.Start(t, harness.Options{}.WithSSH()), t: t}
	s.adminCookie = s.signIn(s.Token)
	spec, callers := loadSpec(t, s.Client), map[string]caller{}
	for _, c := range s.callers() {
		callers[c.name] = c
	}
	source := s.withSecret()
	public, fork := s.withSecret().makePublic(), source.fork()
	publicLacking, privateLacking := s.fixture(true), s.fixture(false).fork()
	cases := []struct {
		caller caller
		// In warmed, the admin makes each request first.
		warmed, hiding, lacking fixture
	}{
		{callers["nobody"], public, public, publicLacking},
		{callers["stranger"], public, public, publicLacking},
		{callers["maintainer"], source, fork, privateLacking},
	}

	var seen []string
	asked, toldAdmin := 0, map[string]bool{}
	for _, r := range table {
		if !r.aboutRepository() || slices.Contains(seen, r.route) || slices.Contains(takesNoObject, r.route) {
			continue
		}
		seen = append(seen, r.route)
		if _, method, _ := r.parts(); method != http.MethodGet && len(spec.requestsNaming(r, secret, "")) == 0 {
			t.Errorf("%s is not asked for a hidden object, and is not listed as taking none", r.route)
		}
		for _, f := range []fixture{source, public, fork, publicLacking} { // They must differ only in the secret.
			f.expand(r, callers["operator"])
		}
		r = privateLacking.expand(r, callers["operator"])
		for _, o := range []object.Object{secret, secretTree, secretBlob} {
			requestsNaming := spec.requestsNaming(r, o, o.ID.String())
			if !strings.HasSuffix(r.route, "git-receive-pack") {
				requestsNaming = append(requestsNaming, spec.requestsNaming(r, o, o.ID.String()[:4])...)
			}
			for _, q := range requestsNaming {
				for _, c := range cases {
					// Over HTTP, a signed-in caller without a grant is treated like an anonymous one.
					if q.refusal(c.caller, true) != 0 || c.caller.has == user && !strings.HasPrefix(q.route, "ssh") {
						continue
					}
					if q.needs == read && strings.Contains(c.warmed.normalizedAnswer(q, callers["operator"]), secretText) {
						toldAdmin[q.route] = true
					}
					asked++
					c.hiding.requireSameAnswer(c.lacking, q, c.caller)
				}
			}
		}
	}
	for _, route := range []string{
		"api GET R/raw/{path...}", "api GET R/diff", "api GET R/grep", "api GET R/files", "api GET R/blame/{path...}",
		"web GET R/commit/{rest...}", "web GET R/blame/{rest...}", "git POST /git-upload-archive", "ssh git-upload-archive",
	} {
		if !toldAdmin[route] {
			t.Errorf("%s did not tell the admin the secret, so its questions test nothing", route)
		}
	}
	t.Logf("%d questions to %d routes", asked, len(seen))
}

// requireSameAnswer compares only the status of a list or a page that succeeds, since those also
// show what else differs between two repositories.
func (s fixture) requireSameAnswer(lacking fixture, q routeCase, c caller) {
	s.t.Helper()
	got, want := s.normalizedAnswer(q, c), lacking.normalizedAnswer(q, c)
	if _, method, _ := q.parts(); method == http.MethodGet && strings.HasPrefix(want, "200") && !strings.Contains(got, secretText) {
		got, want = got[:3], want[:3]
	}
	if got != want {
		s.t.Errorf("%s %s %s %.200q, by %s:\nthe hidden object gets %.600q\nand a missing one %.600q", q.route, q.arg, q.query, q.body, c.name, got, want)
	}
}
