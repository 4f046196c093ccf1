package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/glob"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	// maxFreshScan is the most names that a scan may list and still be repeated for each credential.
	maxFreshScan = 100
	// The result of a larger scan is cached. It becomes stale after rescanTimePerName times the number of names
	// listed: 100 seconds for 1,000 repositories. So an issuer causes the same rate of reads however many it has.
	rescanTimePerName = 100 * time.Millisecond
	maxCachedScans    = 1024
)

// errRulesUnknown names no repository. The node's log does.
var errRulesUnknown = fault.Public(fmt.Errorf("%w: the rules of a repository that your token may write to cannot be read, and may name this user: the server's log says more", store.ErrUnavailable))

// checkIssue makes the checks of a new credential that need the store. A user who is named through a wildcard
// must not be a checker or an approver in any repository to which the maker may write.
//
// That check gives an early, clear error, but safety does not rest on it. A rule may be added at any later time,
// so the gate itself ignores a caller who is NamedByPattern.
func (c *Credentials) checkIssue(ctx context.Context, repos *repo.Directory, maker Caller, made *Credential) error {
	if len(made.MayIssue) > 0 {
		if err := repos.RequireVersion2(ctx, "a token that may issue credentials for other users"); err != nil {
			return err
		}
	}
	if made.WildcardOrigin == "" || made.User == maker.User {
		return nil
	}
	named, err := c.usersNamedByRules(ctx, repos, maker, made)
	if err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		c.log.Warn("a credential was not issued, because a repository's rules could not be read", "issuer", maker.Credential, "error", err)
		return errRulesUnknown
	}
	if slices.ContainsFunc(named, func(pattern string) bool { return glob.Match(pattern, made.User) }) {
		return fmt.Errorf("%w: a rule names %s as a checker or approver, so issuing for that user needs a token to which the server's admin gave --may-issue with exactly that name",
			ErrForbidden, made.User)
	}
	return nil
}

// usersNamedByRules returns the patterns of checkers and approvers in the repositories to which maker may write.
// It reads afresh each repository that a write grant of either credential names without a wildcard.
func (c *Credentials) usersNamedByRules(ctx context.Context, repos *repo.Directory, maker Caller, made *Credential) (named []string, err error) {
	var fresh []repo.Name
	for _, pattern := range writablePatterns(slices.Concat(maker.Grants(), made.Grants)) {
		if name, err := repo.ParseName(pattern); err == nil {
			fresh = append(fresh, name)
		}
	}
	for _, pattern := range writablePatterns(maker.Grants()) {
		if !strings.Contains(pattern, "*") {
			continue
		}
		scan, err := c.recentScan(ctx, repos, pattern)
		if err != nil {
			return nil, err
		}
		named = append(named, scan.named...)
		fresh = append(fresh, scan.unreadable...)
	}
	scan, err := scanRules(ctx, repos, fresh)
	if err != nil {
		return nil, err
	}
	if len(scan.unreadable) > 0 {
		return nil, fmt.Errorf("%s is damaged, or has a newer format", scan.unreadable[0])
	}
	return append(named, scan.named...), nil
}

// writablePatterns returns, once each, the patterns of repositories to which grants give write access.
func writablePatterns(grants []Grant) (patterns []string) {
	for _, g := range grants {
		if g.Level.rank() >= Write.rank() && !slices.Contains(patterns, g.Repo) {
			patterns = append(patterns, g.Repo)
		}
	}
	return patterns
}

// ruleScan is what the rules of some repositories said.
type ruleScan struct {
	// named has the patterns of their checkers and approvers.
	named      []string
	unreadable []repo.Name

	// A cached scan is repeated in the background when it is used after stale, and is not used after expires.
	stale, expires time.Time
	repeat         sync.Once
}

// recentScan returns a scan of the repositories that match pattern. If there are few, it began after the call.
func (c *Credentials) recentScan(ctx context.Context, repos *repo.Directory, pattern string) (*ruleScan, error) {
	if cached, found := c.cachedScan(pattern); found {
		if time.Now().After(cached.stale) {
			cached.repeat.Do(func() {
				// If this fails, the scan expires, and a request then reports the error.
				c.background.Go(func() { _, _ = c.scanPattern(repos, pattern) })
			})
		}
		return cached, nil
	}
	return c.scanning.DoFresh(ctx, pattern, func() (*ruleScan, error) {
		if cached, found := c.cachedScan(pattern); found {
			return cached, nil
		}
		return c.scanPattern(repos, pattern)
	})
}

func (c *Credentials) cachedScan(pattern string) (*ruleScan, bool) {
	cached, found := c.ruleScans.Get(pattern)
	return cached, found && time.Now().Before(cached.expires)
}

// scanPattern uses the node's context, so that a long scan is finished and cached even if its client gives up.
func (c *Credentials) scanPattern(repos *repo.Directory, pattern string) (*ruleScan, error) {
	prefix, _, _ := strings.Cut(pattern, "*")
	names, err := repos.NamesWithPrefix(c.ctx, prefix)
	if err != nil {
		return nil, err
	}
	listed := len(names)
	names = slices.DeleteFunc(names, func(name repo.Name) bool { return !glob.Match(pattern, name.String()) })
	scan, err := scanRules(c.ctx, repos, names)
	if err == nil && listed > maxFreshScan {
		interval := time.Duration(listed) * rescanTimePerName
		scan.stale = time.Now().Add(interval)
		scan.expires = scan.stale.Add(interval)
		c.ruleScans.Put(pattern, scan)
	}
	return scan, err
}

func scanRules(ctx context.Context, repos *repo.Directory, names []repo.Name) (*ruleScan, error) {
	scan := &ruleScan{}
	var mu sync.Mutex
	err := parallel.Each(ctx, store.Parallel, names, func(ctx context.Context, name repo.Name) error {
		latest, err := repos.Open(ctx, name)
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err == nil:
			scan.named = append(scan.named, namedUsers(latest.Rules)...)
		case repo.Unreadable(err):
			scan.unreadable = append(scan.unreadable, name)
		case !errors.Is(err, repo.ErrNotFound):
			return fmt.Errorf("read %s: %w", name, err)
		}
		return nil
	})
	scan.named = slices.Compact(slices.Sorted(slices.Values(scan.named)))
	return scan, err
}

// namedUsers returns the patterns of the rules' checkers and approvers. A pattern that matches everyone names nobody.
func namedUsers(rules []manifest.Rule) (patterns []string) {
	for _, rule := range rules {
		patterns = append(patterns, rule.Approvers...)
		for _, check := range rule.Checks {
			patterns = append(patterns, check.User)
		}
	}
	return slices.DeleteFunc(patterns, func(pattern string) bool { return glob.Match(pattern, "*") })
}
