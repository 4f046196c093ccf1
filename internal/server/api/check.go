package api

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/trace"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/repair"
	"github.com/refkeeper/refkeeper/internal/service/disclose"
)

// maxProblems is the most problems that a check lists for one repository.
const maxProblems = 100

func (h *Handler) check(c *call, _ struct{}) (api.Checked, error) {
	return h.checkByName(c.Ctx, c.name, requestByName(c.Caller, h.startProgress(c)))
}

func (h *Handler) checkByName(ctx context.Context, name repo.Name, request repair.Request) (api.Checked, error) {
	report, err := h.Repair.InspectNamed(ctx, name.String(), request)
	if err != nil {
		return api.Checked{}, err
	}
	if report.Deleted && len(report.Findings) == 0 {
		return api.Checked{}, fmt.Errorf("%w: %s", repo.ErrNotFound, name)
	}
	return describeCheck(report), nil
}

// checkAll checks the whole store for the server admin, and otherwise the repositories that the caller
// can list. It continues past a repository that it cannot check.
func (h *Handler) checkAll(c *call, _ struct{}) ([]api.Checked, error) {
	progress := h.startProgress(c)
	if c.Caller.MayManageServer() != nil {
		return h.checkListed(c.Ctx, c.Caller, progress)
	}
	return h.checkStore(c.Ctx, progress)
}

// checkStore checks everything in the store. It lists the records that belong to no repository, and deleted
// repositories, only if they are damaged.
func (h *Handler) checkStore(ctx context.Context, progress io.Writer) ([]api.Checked, error) {
	results := []api.Checked{}
	err := h.eachSubject(ctx, progress, func(subject repair.Subject) {
		report, err := h.Repair.Inspect(ctx, subject, repair.Request{Progress: progress})
		switch {
		case err != nil:
			results = append(results, failedCheck(subjectName(subject), err))
		case len(report.Findings) > 0 || !subject.IsStore() && !report.Deleted:
			results = append(results, describeCheck(report))
		}
	})
	return results, err
}

// checkListed checks the repositories that a caller can list.
func (h *Handler) checkListed(ctx context.Context, caller access.Caller, progress io.Writer) ([]api.Checked, error) {
	results := []api.Checked{}
	query := repo.ListQuery{Reader: caller.Reader(), Limit: maxPageSize}
	for {
		listed, more, err := h.Repos.List(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, l := range listed {
			query.After = l.Name.String()
			checked, err := h.checkIfAllowed(ctx, caller, l.Name, progress)
			switch {
			case ctx.Err() != nil:
				return nil, ctx.Err()
			case err == nil:
				results = append(results, checked)
			case !errors.Is(err, repo.ErrNotFound): // ErrNotFound means that the repository was deleted in the meantime.
				results = append(results, failedCheck(l.Name.String(), disclose.ErrorIn(trace.From(ctx), l.Name.String(), err)))
			}
		}
		if !more {
			return results, nil
		}
	}
}

func (h *Handler) checkIfAllowed(ctx context.Context, caller access.Caller, name repo.Name, progress io.Writer) (api.Checked, error) {
	if err := caller.Authorize(ctx, h.Repos, name, access.Administer); err != nil {
		return api.Checked{}, err
	}
	return h.checkByName(ctx, name, requestByName(caller, progress))
}

func failedCheck(name string, err error) api.Checked {
	return api.Checked{Name: name, Problems: []string{"could not be checked: " + err.Error()}}
}

func subjectName(subject repair.Subject) string {
	switch {
	case subject.IsStore():
		return api.StoreName
	case subject.Name == "":
		return subject.ID.String()
	}
	return subject.Name
}

func describeCheck(report *repair.Report) api.Checked {
	found := report.Integrity
	checked := api.Checked{
		Name: subjectName(report.Subject), Manifests: found.Manifests, Values: found.Values, Bytes: found.Bytes,
		LFSObjects: found.LFSObjects, LFSBytes: found.LFSBytes, Problems: []string{},
	}
	if report.Deleted {
		checked.Name = fmt.Sprintf("%s (deleted, %s)", checked.Name, report.ID)
	}
	for _, f := range report.Findings[:min(len(report.Findings), maxProblems)] {
		checked.Problems = append(checked.Problems, f.Problem)
	}
	return checked
}
