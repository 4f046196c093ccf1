package contents

import (
	"cmp"
	"context"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/trace"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
	"github.com/refkeeper/refkeeper/internal/service/disclose"
)

// MergeRequest asks to land a revision on a branch.
type MergeRequest struct {
	// Source is a revision of SourceRepository or, if that is empty, of the Writer's repository.
	Source, SourceRepository string
	// Target is a branch. Empty means the default branch.
	Target   string
	Strategy landing.Strategy
	// Message and Author are for the commit of a merge or a squash, and may be zero.
	Message string
	Author  object.Person
	Key     string
	// DeleteSource deletes the branch that Source names, once it has landed.
	DeleteSource bool
	DryRun       bool
}

// Merged is the result of a merge.
type Merged struct {
	Landed
	// SourceDeleted says that the source's branch is gone. If it was to be deleted and is not, SourceKept says why.
	SourceDeleted bool
	SourceKept    error
}

// mergeSource is a resolved source.
type mergeSource struct {
	*Reader
	name   repo.Name
	commit object.ID
	// branch is empty unless the revision is the name of a branch.
	branch string
}

// Merge lands a revision on a branch, wherever that branch is by then.
func (w *Writer) Merge(ctx context.Context, m MergeRequest) (merged Merged, err error) {
	request, err := w.newMergeLanding(m)
	if err != nil {
		return merged, err
	}
	source, err := w.openSource(ctx, m)
	if fault.Is(err, fault.NoSuchRevision, fault.NotFound) {
		return w.findEarlierMerge(ctx, request, err)
	}
	if err != nil {
		return merged, err
	}
	if source.Reader != w.Reader {
		defer source.Close()
	}
	return w.mergeResolved(ctx, request, source, m)
}

// mergeResolved lands a resolved source, and then deletes its branch if m asks for that.
func (w *Writer) mergeResolved(ctx context.Context, request *landing.Request, source mergeSource, m MergeRequest) (merged Merged, err error) {
	if m.DeleteSource {
		if err := w.mayDeleteSource(source, request.Target); err != nil {
			return merged, err
		}
	}
	request.Source = source.commit
	merged.Landed, err = w.landSource(ctx, request, source, m.DryRun)
	if err != nil || !m.DeleteSource || m.DryRun {
		return merged, err
	}
	if source.refs.Get(source.branch).ID != object.None { // A repeat of MergeSeen finds the branch deleted.
		merged.SourceKept = disclose.Error(trace.From(ctx), w.deleteSource(ctx, source))
	}
	merged.SourceDeleted = merged.SourceKept == nil
	return merged, nil
}

// newMergeLanding returns the landing of a merge, which still lacks its Source.
func (w *Writer) newMergeLanding(m MergeRequest) (request *landing.Request, err error) {
	source := refname.Trim(m.Source)
	if source == "" {
		return nil, invalid(`give the revision to land as "source"`)
	}
	request = &landing.Request{Target: w.fullBranchName(m.Target), Strategy: m.Strategy, SourceName: source, Key: m.Key}
	if err := refname.Check(request.Target); err != nil {
		return nil, err
	}
	if m.DeleteSource {
		request.SecondDigest = digestOf("deleted source", strings.ToLower(strings.TrimSpace(m.SourceRepository)), refname.Branch(source))
	}
	request.Author, err = w.requestedAuthor(m.Author)
	if err == nil && strings.TrimSpace(m.Message) != "" {
		request.Message, err = landing.CleanMessage(m.Message)
	}
	return request, err
}

// openSource resolves a merge's source. If it is in another repository, the caller must close it.
func (w *Writer) openSource(ctx context.Context, m MergeRequest) (source mergeSource, err error) {
	source = mergeSource{Reader: w.Reader, name: w.name}
	if strings.TrimSpace(m.SourceRepository) != "" {
		source.name, err = repo.ParseName(m.SourceRepository)
		if err != nil {
			return source, err
		}
	}
	if !strings.EqualFold(source.name.String(), w.name.String()) {
		defer trace.From(ctx).SetRepository(w.name.String()) // Opening the source replaces it.
		view, err := w.caller.Open(ctx, w.service.Repos, source.name)
		if err != nil {
			return source, err
		}
		source.name = view.CurrentName()
		if view.Repo != w.Repo { // Otherwise the request has a former name of the target.
			source.Reader, err = w.service.Open(ctx, view)
		}
		if err != nil {
			return source, err
		}
	}
	source.commit, err = source.ResolveCommit(ctx, m.Source)
	if err != nil && source.Reader != w.Reader {
		source.Close()
	}
	source.branch = source.BranchAt(refname.Trim(m.Source), source.commit).Name
	return source, err
}

func (w *Writer) landSource(ctx context.Context, request *landing.Request, source mergeSource, dryRun bool) (Landed, error) {
	if source.Reader == w.Reader {
		return w.land(ctx, request, nil, dryRun)
	}
	if err := w.caller.MayChange(w.name, request.Target); err != nil {
		return Landed{}, err
	}
	if !dryRun { // No commit may be on the branch before the large files that it points at.
		if err := w.copyLFSFrom(ctx, source.Reader, source.commit); err != nil {
			return Landed{}, err
		}
	}
	pushers, err := w.service.SourcePushers(ctx, w.Reader, source.Reader, source.commit)
	if err != nil {
		return Landed{}, err
	}
	request.Pushers = pushers
	data, err := w.packFrom(ctx, source.Reader, source.commit)
	if err != nil {
		return Landed{}, err
	}
	defer data.Close()
	return w.landWithPack(ctx, request, data, dryRun)
}

// findEarlierMerge answers the repeat of a merge whose source is gone: the merge has deleted that branch, or a repack
// has dropped that commit. It returns missing if there was no such merge.
func (w *Writer) findEarlierMerge(ctx context.Context, request *landing.Request, missing error) (Merged, error) {
	id, _ := w.Format.ParseID(request.SourceName) // It is object.None for anything but a full id.
	digest := cmp.Or(request.SecondDigest, string(id))
	if digest == "" {
		return Merged{}, missing
	}
	landed, err := w.findRecorded(ctx, request.Target, digest, request.Key)
	if err != nil && !fault.CodeOf(err).IsRefusal() {
		return Merged{}, err
	}
	if !landed.Repeated {
		return Merged{}, missing
	}
	return Merged{Landed: landed, SourceDeleted: request.SecondDigest != ""}, nil
}

func (w *Writer) mayDeleteSource(source mergeSource, target string) error {
	switch {
	case source.branch == "":
		return invalid(`"delete_source" needs a source that is the name of a branch`)
	case source.Reader == w.Reader && (source.branch == target || source.branch == w.Head):
		return invalid(`"delete_source" deletes neither the target nor the default branch, and the source is %s`, source.branch)
	}
	return w.caller.MayChange(source.name, source.branch)
}

// deleteSource deletes the source's branch, unless it has moved on from the commit that landed.
func (w *Writer) deleteSource(ctx context.Context, source mergeSource) error {
	inSource := &Writer{source.Reader, source.name, w.caller}
	return inSource.push(ctx, protocol.Command{Ref: source.branch, Old: source.commit}, nil)
}
