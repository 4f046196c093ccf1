package login

import (
	"bufio"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
)

// gitUser is the user name that git sends with a token. The server ignores it.
const gitUser = "token"

// AnswerGit performs one operation of a credential helper, as gitcredentials(7) describes them. It never
// stores or erases anything, and says nothing about a server that has no login.
func (l List) AnswerGit(operation string, stdin io.Reader, stdout, stderr io.Writer) error {
	asked, err := readAttributes(stdin)
	if err != nil {
		return err
	}
	found, ok := l.serving(&url.URL{Scheme: asked["protocol"], Host: asked["host"], Path: asked["path"]})
	switch {
	case !ok:
	case access.LooksLikeToken(asked["username"]), access.LooksLikeJWT(asked["username"]):
		// The remote's URL has a credential of its own, which may allow less.
	case operation == "get":
		if asked["username"] == "" {
			fmt.Fprintf(stdout, "username=%s\n", gitUser)
		}
		_, err = fmt.Fprintf(stdout, "password=%s\n", found.Token)
	case operation == "erase" && asked["password"] == found.Token:
		fmt.Fprintf(stderr, "refkeeper: the server refused the remembered token: run \"refkeeper login %s\"\n", found.Server)
	}
	return err
}

// readAttributes reads the lines NAME=VALUE that git sends, up to a blank one.
func readAttributes(r io.Reader) (map[string]string, error) {
	attributes := map[string]string{}
	lines := bufio.NewScanner(r)
	for lines.Scan() && lines.Text() != "" {
		name, value, _ := strings.Cut(lines.Text(), "=")
		attributes[name] = value
	}
	return attributes, lines.Err()
}

// serving returns the login of the server that serves an address. If several do, it is the one with the longest path.
func (l List) serving(address *url.URL) (best Login, found bool) {
	for _, candidate := range l {
		if candidate.Server.serves(address) && len(candidate.Server) > len(best.Server) {
			best = candidate
		}
	}
	return best, best.Server != ""
}
