package team

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/server/lfshttp"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// Every fixture has tip on main and on agent/old.
var (
	blob = gittest.Blob(object.SHA1, "text")
	// pointer is for the LFS object $oid.
	pointer = gittest.Blob(object.SHA1, "version https://git-lfs.github.com/spec/v1\noid sha256:"+oidOf("large")+"\nsize 5\n")
	tree    = gittest.Tree(object.SHA1, gittest.File("file", blob), gittest.File("large", pointer))
	root    = gittest.Commit(object.SHA1, "First", gittest.Tree(object.SHA1))
	tip     = gittest.Commit(object.SHA1, "Second", tree, root)
	next    = gittest.Commit(object.SHA1, "Third", tree, tip)
)

func oidOf(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// testServer is a server that sends no webhooks, so it changes nothing by itself.
type testServer struct {
	*harness.Server
	t           *testing.T
	receiver    string
	adminCookie string
}

// fixture is a repository under team/, with the things that cases need in it. It creates each thing
// when a case first names it.
type fixture struct {
	testServer
	name string
	made map[string]string
}

func (s testServer) fixture(public bool) fixture {
	r := s.Remote("team/"+harness.UniqueName(), object.SHA1)
	s.must(s.API(http.MethodPost, "/repos", fmt.Sprintf(`{"name": %q, "public": %t}`, r.Name, public)))
	r.MustPush(harness.Push{
		Commands: []harness.Command{{Ref: "refs/heads/main", New: tip.ID}, {Ref: "refs/heads/agent/old", New: tip.ID}},
		Pack:     gittest.Pack(object.SHA1, tip, root, tree, gittest.Tree(object.SHA1), blob, pointer),
	})
	return fixture{s, r.Name, map[string]string{}}
}

func (s testServer) must(r harness.Response) []byte {
	s.t.Helper()
	if r.Status >= http.StatusMultipleChoices {
		s.t.Fatal(r)
	}
	return r.Body
}

// signIn returns the value of a Cookie header, which is empty if the token is refused.
func (s testServer) signIn(token string) string {
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	answer := s.WithToken("").Do(harness.Request{Path: "/-/sign-in", Header: header, Body: []byte("token=" + token)})
	cookie, _, _ := strings.Cut(answer.Header.Get("Set-Cookie"), ";")
	return cookie
}

var (
	firstID   = regexp.MustCompile(`"id":"(\w+)"`)
	planField = regexp.MustCompile(`name="plan" value="(\w+)"`)
	inBraces  = regexp.MustCompile(`\{.*\}`)
)

// value returns the value of a variable, in a request by c.
func (s fixture) value(variable string, c caller) string {
	switch variable {
	case "new":
		return c.home + "/" + harness.UniqueName()
	case "unique":
		return harness.UniqueName()
	case "formKey":
		return url.QueryEscape(s.value("publicKey", c))
	case "publicKey":
		return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(harness.NewKey(s.t).PublicKey())))
	case "ownToken", "ownKey":
		variable = strings.ToLower(strings.TrimPrefix(variable, "own"))
		if c.has >= user {
			return s.create(variable, c)
		}
	}
	if s.made[variable] == "" {
		s.made[variable] = s.create(variable, caller{token: s.Token, cookie: s.adminCookie, home: "team"})
	}
	return s.made[variable]
}

func (s fixture) create(variable string, by caller) string {
	do := func(r routeCase) []byte { return s.must(s.send(s.expand(r, by), by)) }
	idFrom := func(r routeCase) string { return string(firstID.FindSubmatch(do(r))[1]) }
	push := func(c harness.Command) string {
		return string(harness.Push{Commands: []harness.Command{c}, Pack: gittest.Pack(object.SHA1, next)}.Encode(object.SHA1))
	}
	switch variable {
	case "tip":
		return tip.ID.String()
	case "receiver":
		return s.receiver
	case "fetch":
		return string(harness.Packets("want "+tip.ID.String(), harness.Flush, "done"))
	case "push":
		return push(harness.Command{Ref: "refs/heads/agent/new", New: next.ID})
	case "pushMain":
		return push(harness.Command{Ref: "refs/heads/main", Old: tip.ID, New: next.ID})
	case "topic":
		files := gittest.Tree(object.SHA1, gittest.File("file", blob), gittest.File("large", pointer), gittest.File("topic", blob))
		topic := gittest.Commit(object.SHA1, "Topic", files, tip)
		s.Remote(s.name, object.SHA1).MustPush(harness.Push{
			Commands: []harness.Command{{Ref: "refs/heads/agent/topic", New: topic.ID}}, Pack: gittest.Pack(object.SHA1, topic, files),
		})
		return topic.ID.String()
	case "reported":
		do(routeCase{route: "api POST R/commits/{rev}/checks", arg: "$tip", body: passed})
		do(routeCase{route: "api POST R/commits/{rev}/reviews", arg: "$tip", body: approval})
		return tip.ID.String()
	case "rule":
		do(routeCase{route: "api POST R/rules", body: `{"ref": "release"}`})
		return "release"
	case "oid":
		do(routeCase{route: "lfs PUT /objects/{oid}", arg: oidOf("large"), body: "large"})
		return oidOf("large")
	case "plan":
		return string(planField.FindSubmatch(do(routeCase{route: "web GET R/restore", query: "change=1"}))[1])
	case "lock":
		return idFrom(routeCase{route: "lfs POST /locks", body: `{"path": "file"}`})
	case "webhook":
		return idFrom(routeCase{route: "api POST R/webhooks", body: `{"url": "$receiver"}`})
	case "trust":
		return idFrom(routeCase{route: "api POST /trusts", body: trust})
	case "user", "team":
		name := harness.UniqueName()
		do(routeCase{route: "api POST /" + variable + "s", body: `{"name": "` + name + `"}`})
		return name
	case "token", "otherToken":
		return idFrom(routeCase{route: "api POST /tokens", body: `{` + grant + `}`})
	case "key", "otherKey":
		return idFrom(routeCase{route: "api POST /keys", body: `{"public_key": "$publicKey", ` + grant + `}`})
	}
	s.t.Fatalf("there is no $%s", variable)
	return ""
}

func (s fixture) expand(r routeCase, c caller) routeCase {
	for _, text := range []*string{&r.arg, &r.query, &r.body} {
		*text = os.Expand(*text, func(variable string) string { return s.value(variable, c) })
	}
	return r
}

var reportedRefusal = regexp.MustCompile(`ng refs/\S+ (permission denied)?`)

// send makes a request whose variables have been expanded. Git's protocol has no status, so its
// failures are given the matching HTTP status.
func (s fixture) send(r routeCase, c caller) (response harness.Response) {
	s.t.Helper()
	front, method, path := r.parts()
	switch front {
	case "ssh":
		response = s.runSSH(fmt.Sprintf("%s '%s' %s", method, s.name, path), r.body, c)
	case "web":
		request := s.request(r)
		if strings.HasPrefix(r.route, "web POST /-/sign-") { // These end the session that they come with.
			c.cookie = s.signIn(c.token)
		}
		request.Header.Set("Cookie", c.cookie)
		response = s.WithToken("").Do(request)
	default:
		response = s.WithToken(c.token).Do(s.request(r))
	}
	if front == "git" || front == "ssh" {
		switch refusal := reportedRefusal.FindSubmatch(response.Body); {
		case refusal != nil && refusal[1] != nil:
			response.Status = http.StatusForbidden
		case refusal != nil, strings.Contains(string(response.Body), "ERR "):
			response.Status = http.StatusBadRequest
		}
	}
	return response
}

func (s fixture) request(r routeCase) harness.Request {
	front, method, path := r.parts()
	path, header := inBraces.ReplaceAllLiteralString(path, r.arg), http.Header{}
	switch front {
	case "api":
		if rest, ok := strings.CutPrefix(path, "R"); ok {
			path = "/repos/" + s.name + rest
		}
		path = api.Prefix + path
	case "web":
		header.Set("Content-Type", "application/x-www-form-urlencoded")
		if rest, ok := strings.CutPrefix(path, "R"); ok {
			path = "/" + s.name + rest
		}
	case "git":
		header.Set("Content-Type", "application/x-"+path[1:]+"-request")
		if strings.Contains(r.body, "command=fetch") {
			header.Set("Git-Protocol", "version=2")
		}
		path = "/" + s.name + ".git" + path
	case "lfs":
		header.Set("Content-Type", lfshttp.MediaType)
		path = "/" + s.name + ".git/info/lfs" + path
	}
	if r.stream {
		header.Set("Accept", api.Stream)
	}
	return harness.Request{Method: method, Path: path + "?" + r.query, Header: header, Body: []byte(r.body)}
}

func (s testServer) runSSH(line, input string, c caller) harness.Response {
	s.t.Helper()
	client, err := ssh.Dial("tcp", s.SSHAddress(), &ssh.ClientConfig{
		Config: ssh.Config{KeyExchanges: []string{ssh.KeyExchangeCurve25519}},
		User:   "git", Auth: []ssh.AuthMethod{ssh.PublicKeys(c.key)}, HostKeyCallback: ssh.InsecureIgnoreHostKey(),
	})
	if err != nil && strings.Contains(err.Error(), "unable to authenticate") {
		return harness.Response{Status: http.StatusUnauthorized}
	}
	check(s.t, err)
	defer client.Close()
	session, err := client.NewSession()
	check(s.t, err)
	session.Stdin = strings.NewReader(input)
	output, err := session.CombinedOutput(line)
	response := func(status int) harness.Response { return harness.Response{Status: status, Body: output} }
	switch {
	case err == nil, errors.Is(err, io.EOF): // The command may end before its input does.
		return response(http.StatusOK)
	case strings.HasPrefix(string(output), "refkeeper: permission denied"):
		return response(http.StatusForbidden)
	case strings.HasPrefix(string(output), "refkeeper: repository not found"):
		return response(http.StatusNotFound)
	default:
		return response(http.StatusInternalServerError)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
