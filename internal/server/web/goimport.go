package web

import (
	"fmt"
	"html"
	"strings"
)

// goImport tells the go command which repository an import path is in. It answers
// from the address alone, so it says nothing of whether that repository exists.
func goImport(v *visit) error {
	if _, err := v.parseName(); err != nil {
		return err
	}
	// The go command compares the root with the import path, so it keeps the case as typed.
	site := v.site()
	root := site.Host + site.Path + "/" + v.typedName
	clone := site.String() + "/" + strings.TrimSuffix(v.typedName, ".git") + ".git"
	v.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.Header().Set("Content-Security-Policy", policy)
	v.Header().Set("Cache-Control", "no-store")
	_, err := fmt.Fprintf(v, "<!doctype html>\n<meta name=\"go-import\" content=\"%s\">\n", html.EscapeString(root+" git "+clone))
	return err
}
