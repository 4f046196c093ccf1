package web

import (
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

const (
	credentialsPerPage = 50
	// maxTypedGrants bounds the work of parseGrants. Package access has the lower limit that a credential must keep.
	maxTypedGrants = 1000
	day            = 24 * time.Hour
)

// lifetime is one of the choices for when a new credential expires.
type lifetime struct {
	Value, Text string
	duration    time.Duration
}

func lifetimes() []lifetime {
	return []lifetime{
		{"1h", "In an hour", time.Hour}, {"1d", "In a day", day}, {"7d", "In 7 days", 7 * day}, {"30d", "In 30 days", 30 * day},
		{"90d", "In 90 days", 90 * day}, {"365d", "In a year", 365 * day}, {"never", "Never", 0},
	}
}

// credentialForm is the fields that the forms for a token, a key and a login share.
type credentialForm struct {
	form
	Lifetimes []lifetime
	// Lifetime is the chosen one. Limit is when the caller's own credential expires, which a new one cannot outlast.
	Lifetime string
	Limit    time.Time
	// OwnGrants is empty if the caller has whatever its user may do.
	OwnGrants []access.Grant
}

func (v *visit) credentialForm(f form, defaultLifetime string) credentialForm {
	fields := credentialForm{form: f, Lifetimes: lifetimes(), Lifetime: defaultLifetime, Limit: v.Caller.Expires(), OwnGrants: v.Caller.OwnGrants()}
	if f.Has("expires") {
		fields.Lifetime = f.Get("expires")
	}
	return fields
}

// readCredential reads the fields of a credentialForm. If they name no repositories, it asks for all that the caller may do.
func (v *visit) readCredential(typed url.Values) (request access.Request, err error) {
	choices := lifetimes()
	chosen := slices.IndexFunc(choices, func(l lifetime) bool { return l.Value == typed.Get("expires") })
	if chosen < 0 {
		return request, fmt.Errorf("%w: choose when it expires", httpio.ErrBadRequest)
	}
	request = access.Request{Lifetime: choices[chosen].duration, Repos: v.handler.Repos}
	repos, refs := splitList(typed.Get("repos")), splitList(typed.Get("refs"))
	switch {
	case typed.Get("scope") == "limited" && len(repos) == 0:
		return request, fmt.Errorf("%w: name the repositories, or choose all that you may do", httpio.ErrBadRequest)
	case typed.Get("scope") == "limited":
		request.Grants, err = parseGrants(repos, typed.Get("access"), refs)
	case len(repos) > 0 || len(refs) > 0:
		return request, fmt.Errorf("%w: to limit it, choose “Only these repositories”, and otherwise empty those fields", httpio.ErrBadRequest)
	default:
		request.Grants = v.Caller.OwnGrants()
	}
	return request, err
}

// parseGrants returns a grant for each pair of a repository and a ref.
func parseGrants(repos []string, level string, refs []string) (grants []access.Grant, _ error) {
	if len(refs) == 0 {
		refs = []string{""}
	}
	if len(repos)*len(refs) > maxTypedGrants {
		return nil, fmt.Errorf("%w: that is too many grants: use patterns, such as team/*", httpio.ErrBadRequest)
	}
	for _, pattern := range repos {
		for _, ref := range refs {
			grant, err := access.ParseGrant(pattern, level, ref)
			if err != nil {
				return nil, err
			}
			grants = append(grants, grant)
		}
	}
	return grants, nil
}

// credentialsPage lists a user's tokens or keys.
type credentialsPage struct {
	section
	Rows    []credentialRow
	Pager   pager
	IsLater bool
	Action  string
	Fields  credentialForm
}

type credentialRow struct {
	*access.Credential
	// Title is a token's id, or a key's comment.
	Title, Fingerprint string
	// IsCurrent marks the token with which the caller signed in.
	IsCurrent bool
	Buttons   []confirmation
}

// ownCredentials asks for a page of the caller's tokens or keys.
func (v *visit) ownCredentials() access.ListQuery {
	return access.ListQuery{User: v.Caller.User, After: access.ID(v.Query("after")), Limit: credentialsPerPage}
}

// newCredentialsPage returns the page at path, without its rows. next is where the following page begins.
func (v *visit) newCredentialsPage(heading, path string, next access.ID, fields credentialForm) credentialsPage {
	h := v.handler
	page := credentialsPage{
		section: newSection(heading, fields.form, link{Text: "Tokens", URL: h.link(tokensPath)}, link{Text: "SSH keys", URL: h.link(keysPath)}),
		IsLater: v.Query("after") != "", Action: h.link(path), Fields: fields,
	}
	page.Pager = v.trailPager(v.Query("after"), string(next), func(position, trail string) string {
		return withQuery(page.Action, "after", position, "trail", trail)
	})
	return page
}
