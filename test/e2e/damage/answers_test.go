package damage

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// answer is what one question to a server got.
type answer struct {
	text string
	// failed says that the text is an error of the server's own.
	failed bool
}

// cutOff stands for a response that did not come whole.
const cutOff = "cut off"

// answers are by question. A question about a repository begins with its name.
type answers map[string]answer

// askAll reads all that the sample holds.
func (m *sample) askAll(t *testing.T, server *harness.Server) answers {
	all := answers{}
	get := func(token, path string) answer {
		return answerOf(server.WithToken(token).Try(harness.Request{Path: path}))
	}
	admin := server.Token
	for _, name := range []string{app, fork} {
		all[name+" clone"] = clone(t, remote(server, name))
		all[name+" file"] = get(admin, "/api/v1/repos/"+name+"/raw/large")
		for _, content := range []string{largeFile, purgedFile, inheritedFile} {
			all[name+" LFS "+content] = get(admin, lfsPath(name, "/objects/"+oid(content)))
		}
	}
	all[big+" file"] = get(admin, "/api/v1/repos/"+big+"/raw/small")
	all[app+" log"] = only(get(admin, "/api/v1/repos/"+app+"/log"), `"action":"push".*?"updates":\[.*?\]`)
	all[app+" rules"] = get(admin, "/api/v1/repos/"+app+"/rules")
	all[app+" locks"] = get(admin, lfsPath(app, "/locks"))
	all[app+" webhooks"] = only(get(admin, "/api/v1/repos/"+app+"/webhooks"), `"id":.*?"state":"\w+"`)
	all["tokens"] = get(admin, "/api/v1/tokens")
	all["keys"] = get(admin, "/api/v1/keys")
	for question, token := range map[string]string{"token": m.token, "revoked token": m.revokedToken} {
		all[question] = answer{text: fmt.Sprint(server.WithToken(token).Get("/api/v1/repos").Status)}
	}
	all["host key"] = answer{text: server.HostKeyFingerprint()}
	all["other host keys"] = answer{text: server.OtherHostKeys()}
	return all
}

// answerOf leaves out the body of a refusal, which has the request's id.
func answerOf(r harness.Response, err error) answer {
	if err != nil {
		return answer{text: cutOff}
	}
	failed := r.Status >= http.StatusInternalServerError
	if r.Status >= http.StatusBadRequest && !failed {
		return answer{text: fmt.Sprint(r.Status)}
	}
	return answer{fmt.Sprintf("%d %s", r.Status, r.Body), failed}
}

// only keeps the parts of an answer that neither time nor a repair changes.
func only(a answer, pattern string) answer {
	if !a.failed {
		a.text = strings.Join(regexp.MustCompile(pattern).FindAllString(a.text, -1), "\n")
	}
	return a
}

// clone has git verify every object, and answers with the refs.
func clone(t *testing.T, r harness.Remote) answer {
	git := harness.NewGit(t, 2)
	result := git.Try("clone", "--mirror", "--template=", "--config=transfer.fsckObjects=true", r.GitURL(), ".")
	if result.Code != 0 {
		return answer{result.Stderr, true}
	}
	return answer{text: git.Run("for-each-ref", "--format=%(objectname) %(refname)")}
}

// differences lists the questions that got another answer.
func (got answers) differences(want answers) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(question string) bool { return got[question] == want[question] })
}

func startsWithAny(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
