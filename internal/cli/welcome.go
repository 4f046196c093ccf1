package cli

import (
	"fmt"
	"io"
	"net/url"
	"strings"
)

// welcome tells a new user all that they need for a first push. It never repeats
// a token that the operator gave.
func welcome(w io.Writer, listening, public, given, generated string, createOnPush bool) {
	scheme, host, _ := strings.Cut(public, "://")
	remote := host + "/me/project.git"
	var note, push string
	switch {
	case generated != "":
		note = "Admin token: " + generated + "\nIt is shown only now. If you lose it, start once with --reset-admin-token."
		push = "git push " + scheme + "://admin:" + generated + "@" + remote + " HEAD"
	case given == "":
		note = "The password is the admin token. If you lost it, start once with --reset-admin-token."
		push = "git push " + scheme + "://admin@" + remote + " HEAD"
	case url.QueryEscape(given) == given:
		note = "The admin token is the value of " + adminTokenVariable + "."
		push = `git push "` + scheme + "://admin:$" + adminTokenVariable + "@" + remote + `" HEAD`
	default: // It cannot stand in a URL as it is.
		note = "The admin token is the value of " + adminTokenVariable + "."
		push = `git -c http.extraHeader="Authorization: Bearer $` + adminTokenVariable + `" push ` + scheme + "://" + remote + " HEAD"
	}
	first := "A first push creates a repository."
	if !createOnPush {
		first = `Create a repository with "refkeeper repo create me/project".`
	}
	fmt.Fprintf(w, "Refkeeper is serving %s\n\n%s\n\n%s In any clone, run:\n\n    %s\n\n", listening, note, first, push)
}
