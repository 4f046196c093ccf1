package contents

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/keepalive"
	"github.com/refkeeper/refkeeper/internal/git/merge"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
	"github.com/refkeeper/refkeeper/internal/repo/quarantine"
)

const (
	// trialTimeout limits a trial merge. One that was given up is not tried again for trialPause.
	trialTimeout = 8 * time.Second
	trialPause   = time.Minute
	// maxEarlierLandings is how many of a commit's latest landings are looked for on the branch.
	maxEarlierLandings = 16
)

// Preview says what would come of landing a commit on a branch, if no rule stood in the way.
type Preview struct {
	// Contained says that the branch has the commit itself. Otherwise LandedAs, if it is set, is its squashed
	// or rebased copy on the branch. In both cases the other fields are zero.
	Contained bool
	LandedAs  object.ID
	// FastForward says that the commit descends from the branch's tip.
	FastForward bool
	Trial
}

// Trial is the result of merging a commit's files into a branch's, as a squash does. So it leaves out the
// changes of earlier commits that a squash or a rebase has landed. It is zero if the files merge cleanly.
type Trial struct {
	Conflict *merge.Conflict
	// Refusal is why the commit cannot land, if that is not a conflict.
	Refusal string
	// NoChange says that the branch's files would stay as they are.
	NoChange bool
	// GivenUp is why the result is unknown, and RetryAt is when the merge may be tried again.
	GivenUp string
	RetryAt time.Time
}

// PreviewLanding needs no write access, and changes nothing. branch must exist.
func (r *Reader) PreviewLanding(ctx context.Context, branch object.Ref, commit object.ID) (p Preview, err error) {
	base, err := r.mergeBase(ctx, branch.ID, commit)
	if err != nil || base == commit {
		return Preview{Contained: err == nil}, err
	}
	p.LandedAs, err = r.findLanding(ctx, branch, commit)
	if err != nil || p.LandedAs != object.None {
		return p, err
	}
	p.FastForward = base == branch.ID
	if !p.FastForward {
		p.Trial, err = r.cachedTrial(ctx, branch, commit)
	}
	return p, err
}

// findLanding returns the result of a recorded landing of a commit, if the branch still has it, or object.None.
func (r *Reader) findLanding(ctx context.Context, branch object.Ref, commit object.ID) (object.ID, error) {
	annotations, err := r.Annotations(ctx)
	if err != nil {
		return object.None, err
	}
	latestFirst := func(a, b annotation.Landing) int { return cmp.Compare(b.Seq, a.Seq) }
	all := slices.SortedFunc(annotation.Landings(annotations, branch.Name, string(commit)), latestFirst)
	for _, earlier := range all[:min(len(all), maxEarlierLandings)] {
		exists, err := r.objects.Has(ctx, earlier.New)
		if err != nil {
			return object.None, err
		}
		if !exists {
			continue
		}
		base, err := r.mergeBase(ctx, branch.ID, earlier.New)
		if err != nil || base == earlier.New {
			return base, err
		}
	}
	return object.None, nil
}

// cachedTrial lets all callers share one trial for each tip and commit. It does not use serve, because a
// landing takes a slot by itself, and only if it needs one.
func (r *Reader) cachedTrial(ctx context.Context, branch object.Ref, commit object.ID) (trial Trial, _ error) {
	key := r.answerKey(fmt.Sprintf("trial merge %q %s %s", branch.Name, branch.ID, commit))
	var answer bytes.Buffer
	err := r.service.Responses.Serve(ctx, key, keepalive.Unbuffered(&answer), func(ctx context.Context, w cache.Output) error {
		found, err := r.tryMerge(ctx, branch.Name, commit)
		if err != nil {
			return err
		}
		return gob.NewEncoder(w).Encode(found)
	})
	if err == nil {
		err = gob.NewDecoder(&answer).Decode(&trial)
	}
	if err == nil && trial.GivenUp != "" && time.Now().After(trial.RetryAt) {
		r.service.Responses.DropIn(r.Repo, func(other cache.Key) bool { return other == key })
		return r.cachedTrial(ctx, branch, commit)
	}
	return trial, err
}

// tryMerge may outlive the Reader, and so has objects of its own. It returns an error only for a failure that
// must not be cached, such as that of a caller who is over its share of the server.
func (r *Reader) tryMerge(ctx context.Context, branch string, commit object.ID) (Trial, error) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	objects := r.Objects()
	defer objects.Close()
	request := &landing.Request{Target: branch, Strategy: landing.Squash, Source: commit, Committer: object.Person{Name: "preview"}}
	input := landing.Input{Base: r.Snapshot, Objects: quarantine.Union{Base: objects}, Slots: r.service.Git.Queries, MayRunGit: true}
	result, err := r.service.Receive.Pusher.Landings.Begin(request).Prepare(ctx, input)
	conflict, isConflict := errors.AsType[*merge.Conflict](err)
	switch {
	case err == nil:
		return Trial{NoChange: !result.Moves()}, nil
	case isConflict:
		return Trial{Conflict: conflict}, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return Trial{GivenUp: fmt.Sprint("a trial merge took more than ", trialTimeout), RetryAt: time.Now().Add(trialPause)}, nil
	case fault.Is(err, fault.TooLarge):
		return Trial{GivenUp: err.Error(), RetryAt: time.Now().Add(trialPause)}, nil
	case fault.Is(err, fault.Conflict, fault.Rejected):
		return Trial{Refusal: err.Error()}, nil
	}
	return Trial{}, err
}
