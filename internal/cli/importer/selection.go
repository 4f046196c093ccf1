package importer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/glob"
	"github.com/refkeeper/refkeeper/internal/git/refname"
)

const remoteTracking = "refs/remotes/"

// parsePatterns reads the values of --ref, and drops repeats.
func parsePatterns(typed []string) (patterns []string, err error) {
	for _, text := range typed {
		// In other commands a short pattern matches branches. Here every branch is imported anyway, so it
		// is relative to refs/.
		pattern, err := refname.ParsePattern("refs/" + strings.TrimPrefix(refname.Trim(text), "refs/"))
		if err != nil {
			return nil, fmt.Errorf("--ref: %w", err)
		}
		if strings.Count(pattern, "*") > 1 {
			return nil, fmt.Errorf(`--ref %.200q has more than one "*", which git cannot fetch: a single one also matches slashes`, text)
		}
		if !slices.Contains(patterns, pattern) {
			patterns = append(patterns, pattern)
		}
	}
	return patterns, nil
}

// listing is the refs that a repository advertises.
type listing struct {
	// refs maps names to ids.
	refs map[string]string
	// head is the ref that HEAD names, or empty if the repository does not say.
	head string
}

func parseListing(text string) listing {
	l := listing{refs: map[string]string{}}
	for line := range strings.Lines(text) {
		value, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		target, symbolic := strings.CutPrefix(value, "ref: ")
		switch {
		case symbolic && name == "HEAD":
			l.head = target
		case !symbolic && strings.HasPrefix(name, "refs/") && !strings.HasSuffix(name, "^{}"):
			l.refs[name] = value
		}
	}
	return l
}

// fetchExtraRefs fetches the refs that --ref selects into the mirror. It returns the refspecs that push those
// and the refs that every import includes.
func (j *job) fetchExtraRefs(ctx context.Context, listed listing) (refspecs []string, err error) {
	for _, pattern := range []string{"refs/heads/*", "refs/tags/*", "refs/notes/*", "refs/replace/*"} {
		refspecs = append(refspecs, pattern+":"+pattern)
	}
	var importable, wanted, unwanted []string
	for ref := range listed.refs {
		if isLocalOnly(ref) || strings.HasPrefix(ref, refname.Landings) { // A push to the latter would change a branch.
			unwanted = append(unwanted, "^"+ref)
		} else {
			importable = append(importable, ref)
		}
	}
	for _, pattern := range j.Refs {
		refspec := pattern + ":" + pattern
		matches := slices.ContainsFunc(importable, func(ref string) bool { return glob.Match(pattern, ref) })
		if matches {
			wanted = append(wanted, "+"+refspec)
		} else {
			j.printf("No ref that can be imported matches %s", pattern)
		}
		if matches || strings.Contains(pattern, "*") { // Without a match, a wildcard still says what to prune.
			refspecs = append(refspecs, refspec)
		}
	}
	if len(wanted) == 0 {
		return refspecs, nil
	}
	return refspecs, j.fetch(ctx, slices.Concat(wanted, unwanted)...)
}

// isLocalOnly reports whether a ref has a meaning only in its own clone, as refs/stash and
// refs/remotes/origin/HEAD do. Such a ref is never imported.
func isLocalOnly(ref string) bool {
	return strings.Count(ref, "/") < 2 || isRemoteHead(ref)
}

func isRemoteHead(ref string) bool { return glob.Match(remoteTracking+"*/HEAD", ref) }
