package render

import (
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
)

// Links says where a document's relative addresses lead.
type Links struct {
	// Dir is the document's directory in its repository.
	Dir string
	// Pages and Images are the addresses of the repository's root, without a final slash.
	Pages, Images string
}

// resolve returns what to write for an address, or nothing if it could run or makes no
// sense. A relative one stays under root, and a leading slash stands for root.
func (l Links) resolve(typed, root string) (address string, remote bool) {
	typed = strings.TrimSpace(typed)
	u, err := url.Parse(typed)
	switch {
	case err != nil || typed == "":
		return "", false
	case u.Scheme != "" && !slices.Contains([]string{"http", "https", "mailto"}, u.Scheme):
		return "", false
	case u.Scheme != "" || u.Host != "":
		return u.String(), true
	case u.Path == "":
		return "#" + u.EscapedFragment(), false
	case !path.IsAbs(u.Path):
		u.Path = path.Join("/", l.Dir, u.Path)
	}
	return root + (&url.URL{Path: path.Clean(u.Path), Fragment: u.Fragment}).String(), false
}

// slug is a heading's anchor, as GitHub makes it.
func slug(heading string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case unicode.In(r, unicode.Letter, unicode.Mark, unicode.Number), r == '-', r == '_':
			return unicode.ToLower(r)
		}
		return -1
	}, strings.TrimSpace(heading))
}
