package cli

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

// accessFlags are the flags that describe grants.
type accessFlags struct{ repos, levels, refs []string }

func (a *accessFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&a.repos, "repo", nil, "OWNER/NAME, or a `GLOB` such as 'team/*' or '*'; may be repeated")
	flags.StringSliceVar(&a.levels, "access", nil, "the access `LEVEL`: read, write or admin; give it once, or once for each --repo")
	flags.StringArrayVar(&a.refs, "ref", nil, "limit write access to a `GLOB` of refs, such as 'refs/heads/agent/*'; may be repeated")
}

func (a *accessFlags) grants() (grants []api.Grant, _ error) {
	if len(a.repos) == 0 || len(a.levels) != 1 && len(a.levels) != len(a.repos) {
		return nil, errors.New("give --repo GLOB and --access read|write|admin: either one --access in total, or one for each --repo")
	}
	refsUsed := false
	for i, pattern := range a.repos {
		level := a.levels[i%len(a.levels)]
		refs := []string{""}
		if len(a.refs) > 0 && strings.EqualFold(strings.TrimSpace(level), "write") {
			refs = a.refs
			refsUsed = true
		}
		for _, ref := range refs {
			grants = append(grants, api.Grant{Repo: pattern, Access: level, Ref: ref})
		}
	}
	if len(a.refs) > 0 && !refsUsed {
		return nil, errors.New("--ref limits write access, so it needs --access write")
	}
	return grants, nil
}

// filters is grants for flags that select among existing grants, and so may leave the level out.
func (a accessFlags) filters() ([]api.Grant, error) {
	switch {
	case len(a.repos) == 0:
		return nil, errors.New("give --repo GLOB, with the pattern that the grants have")
	case len(a.levels) == 0 && len(a.refs) > 0:
		a.levels = []string{"write"}
	case len(a.levels) == 0:
		a.levels = []string{""}
	}
	return a.grants()
}

// grantFlags are the flags that "token create" and "key add" share.
type grantFlags struct {
	accessFlags
	user, expires string
}

func (g *grantFlags) add(cmd *cobra.Command) {
	g.accessFlags.add(cmd)
	cmd.Flags().StringVar(&g.user, "user", "", "the user `NAME` that \"repo log\" shows and \"repo protect --allow\" matches (default your own)")
	cmd.Flags().StringVar(&g.expires, "expires", "", "expire after this `DURATION`, such as 1h or 14d")
}

// request asks for a credential that follows its user only if no flag describes a grant.
func (g *grantFlags) request() (request api.NewCredential, err error) {
	request = api.NewCredential{User: g.user, Expires: g.expires}
	if len(g.repos)+len(g.levels)+len(g.refs) > 0 {
		request.Grants, err = g.grants()
	}
	return request, err
}

func listGrants(grants []api.Grant) string {
	described := make([]string, len(grants))
	for i, g := range grants {
		described[i] = strings.TrimSpace(g.Access + " " + g.Repo + " " + g.Ref)
	}
	return strings.Join(described, ", ")
}

// describeGrants describes the grants of a token or a key, which has none if it follows its user.
func describeGrants(grants []api.Grant) string {
	return cmp.Or(listGrants(grants), "whatever its user may do")
}

func describeExpiry(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return localTime(t)
}
