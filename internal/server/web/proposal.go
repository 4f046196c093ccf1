package web

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/merge"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/service/contents"
	"github.com/refkeeper/refkeeper/internal/service/review"
)

// proposal is what the compare page showed, and so what its forms act on. It travels in a form's address,
// because a field cannot hold a name that is not UTF-8.
type proposal struct {
	commit object.ID
	// target is the full name of the branch to land on. branch, unless it is empty, is that of the branch which
	// was at commit. It may have moved since.
	target, branch string
}

func (p proposal) action(r *repository, form string) string {
	return withQuery(r.URL(form), "commit", p.commit.String(), "target", p.target, "branch", p.branch)
}

// page returns the address of the compare page for the same commit. It names the branch if that is still there.
func (p proposal) page(r *repository, pairs ...string) string {
	to := p.commit.String()
	if p.branch != "" && r.BranchAt(p.branch, p.commit).Name != "" {
		to = r.RevisionName(p.branch)
	}
	return withQuery(r.URL("compare"), append(pairs, "from", r.RevisionName(p.target), "to", to)...)
}

// readProposal reads a request from one of the compare page's forms.
func (v *visit) readProposal() (p proposal, form url.Values, err error) {
	p = proposal{target: v.Query("target"), branch: v.Query("branch")}
	isBranch := func(name string) bool { return refname.IsBranch(name) && refname.Check(name) == nil }
	p.commit, err = v.repo.Format.ParseID(v.Query("commit"))
	if err != nil || !isBranch(p.target) || p.branch != "" && !isBranch(p.branch) {
		return p, nil, fmt.Errorf("%w: the form must name a commit by its full id, and branches by their full names: use the compare page", httpio.ErrBadRequest)
	}
	form, err = v.readForm()
	return p, form, err
}

func (h *Handler) review(v *visit) error {
	proposed, form, err := v.readProposal()
	if err != nil {
		return err
	}
	note := strings.ReplaceAll(form.Get("note"), "\r\n", "\n") // Browsers send line breaks as CRLF.
	subject := review.Subject{Repository: v.name, Revision: proposed.commit.String()}
	_, err = h.Reviews.Review(v.Ctx, v.Caller, subject, manifest.Review{Target: proposed.target, State: form.Get("state"), Note: note})
	if err != nil {
		return v.showRefusal(err, refusalPage{Title: "The review was refused", Typed: note, Back: proposed.page(v.repo)})
	}
	return v.seeOther(proposed.page(v.repo))
}

func (h *Handler) merge(v *visit) error {
	proposed, form, err := v.readProposal()
	if err != nil {
		return err
	}
	merged, err := h.land(v, proposed, form)
	if err != nil {
		return v.showRefusal(err, refusalPage{Title: "Nothing was merged", Typed: form.Get("message"), Back: proposed.page(v.repo)})
	}
	kept := ""
	if merged.SourceKept != nil {
		kept = proposed.branch
	}
	if merged.SourceKept != nil || merged.SourceDeleted {
		proposed.branch = "" // It is not where this request's snapshot has it.
	}
	return v.seeOther(proposed.page(v.repo, "kept", kept))
}

func (h *Handler) land(v *visit, proposed proposal, form url.Values) (merged contents.Merged, err error) {
	request := contents.MergeRequest{Source: proposed.commit.String(), Target: proposed.target, Message: form.Get("message")}
	if proposed.branch != "" {
		request.Source = v.repo.RevisionName(proposed.branch)
		request.DeleteSource = form.Get("delete") != ""
	}
	request.Strategy, err = landing.ParseStrategy(form.Get("strategy"), landing.Merge)
	if err != nil {
		return merged, err
	}
	writer, err := h.Contents.OpenWriter(v.Ctx, v.name, v.Caller)
	if err != nil {
		return merged, err
	}
	defer writer.Close()
	return writer.MergeSeen(v.Ctx, proposed.commit, request)
}

type refusalPage struct {
	Title, Reason string
	Conflict      *merge.Conflict
	// Typed is the form's text, which is shown so that it is not lost.
	Typed, Back string
}

// showRefusal explains why a form changed nothing. It returns any other failure, whose outcome may be unknown.
func (v *visit) showRefusal(failure error, page refusalPage) error {
	if !fault.CodeOf(failure).IsRefusal() {
		return failure
	}
	v.Trace.Fail(failure)
	page.Reason = v.WithAdvice(failure).Error()
	page.Conflict, _ = errors.AsType[*merge.Conflict](failure)
	class := httpio.Classify(failure)
	class.SetRetryAfter(v.Header())
	return showWithStatus(v, class.Status, "refusal", page.Title, page)
}
