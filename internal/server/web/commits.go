package web

import (
	"cmp"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/service/contents"
)

const (
	commitsPerPage = 50
	// These limit the characters that are shown of a commit's texts.
	maxName    = 100
	maxSubject = 200
	maxMessage = 50_000
)

// commitSummary is what a list shows of a commit.
type commitSummary struct {
	ID                object.ID
	Subject           string
	Author, Committer object.Person
	URL, FilesURL     string
	// Checks is set by addChecks.
	Checks checksBadge
}

func (r *repository) summarize(c contents.Commit) *commitSummary {
	subject, _, _ := strings.Cut(strings.TrimSpace(c.Message), "\n")
	brief := func(p object.Person) object.Person {
		return object.Person{Name: cmp.Or(truncate(p.Name, maxName), "(no name)"), Email: truncate(p.Email, maxName), Time: p.Time}
	}
	return &commitSummary{
		ID: c.ID, Subject: cmp.Or(truncate(strings.TrimSpace(subject), maxSubject), "(no message)"),
		Author: brief(c.Author), Committer: brief(c.Committer),
		URL: r.URL("commit", c.ID.String()), FilesURL: r.URL("tree", c.ID.String()),
	}
}

// summarizeAll returns the rows of a list of commits, with their checks.
func (v *visit) summarizeAll(commits []contents.Commit) (all []*commitSummary) {
	for _, c := range commits {
		all = append(all, v.repo.summarize(c))
	}
	v.addChecks(all...)
	return all
}

type commitsPage struct {
	At      place
	Commits []*commitSummary
	Pager   pager
}

// showCommits shows a page of history. Later pages start from the same tip as the first, so that a
// push does not shift them.
func showCommits(v *visit) error {
	if !v.repo.hasDefaultBranch() && v.rest == "" {
		return showEmpty(v)
	}
	at, err := v.locate("commits")
	if err != nil {
		return err
	}
	tip, err := v.repo.ResolveCommit(v.Ctx, cmp.Or(v.Query("tip"), at.Commit.String()))
	if err != nil {
		return err
	}
	skip, err := v.number("skip")
	if err != nil {
		return err
	}
	list, more, err := v.repo.History(v.Ctx, tip, at.Path, contents.Page{Skip: skip, Limit: commitsPerPage})
	if err != nil {
		return err
	}
	pages := newPager(skip, len(list), commitsPerPage, more, at.URL("commits"), "tip", tip.String())
	return show(v, "commits", "Commits · "+at.title(), commitsPage{at, v.summarizeAll(list), pages})
}

type commitPage struct {
	*commitSummary
	Body      string
	Parents   []link
	CheckList reportList
	Diff      *diffPage
}

func showCommit(v *visit) error {
	c, err := v.repo.CommitAt(v.Ctx, v.rest)
	if err != nil {
		return err
	}
	page := commitPage{commitSummary: v.repo.summarize(c)}
	annotations := v.addChecks(page.commitSummary)
	page.CheckList = newReportList(describeChecks(annotations, c.ID))
	body := strings.TrimPrefix(strings.TrimSpace(c.Message), page.Subject)
	page.Body = truncate(strings.Trim(body, "\r\n"), maxMessage)
	for _, parent := range c.Parents[:min(len(c.Parents), commitsPerPage)] {
		page.Parents = append(page.Parents, v.repo.commitLink(parent))
	}
	d, err := v.repo.DiffOf(v.Ctx, c.ID.String())
	if err == nil {
		page.Diff, err = v.loadDiff(d, page.URL)
	}
	if err != nil {
		return err
	}
	return show(v, "commit", page.Subject, page)
}

func (r *repository) commitLink(id object.ID) link {
	return link{Text: shortID(id), URL: r.URL("commit", id.String())}
}
