package upkeep

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/repo/blobs"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/format/reftable"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/stockview"
)

// A full repack is due when a repository has grown by half in bytes or a quarter
// in objects since the last, and by at least this much.
const (
	minGrowthBytes   = 8 << 20
	minGrowthObjects = 10_000
)

// repackDue reports whether a full repack is due. The packs that a fork shares with its source do not count as growth.
func repackDue(state *manifest.Manifest, repo manifest.RepoID) bool {
	var size, objects, newSize, newObjects int64
	for i, pack := range state.Packs {
		isLastRepack := i == 0 && pack.Repacked
		if isLastRepack || pack.Data.Repo != repo {
			size += pack.Data.Size
			objects += int64(pack.Objects)
		} else {
			newSize += pack.Data.Size
			newObjects += int64(pack.Objects)
		}
	}
	grown := newSize >= max(minGrowthBytes, size/2) || newObjects >= max(minGrowthObjects, objects/4)
	return grown && !state.Deleted() && !hasActiveClaim(state)
}

// Repack replaces the repository's packs with a single pack and its commit graph, now. It is the only job that drops
// objects: those that were unreachable when it began, and that nothing has referred to since.
func (u *Upkeep) Repack(ctx context.Context, r *publish.Repo, request Request) error {
	return u.runRequested(ctx, func() error { return u.repack(ctx, r, request, always) })
}

// repack runs a full repack, if wanted reports true for the current manifest.
func (u *Upkeep) repack(ctx context.Context, repo *publish.Repo, request Request, wanted func(*manifest.Manifest) bool) (err error) {
	key := jobKey{repo.ID, "repack"}
	if err := u.running.Lock(ctx, key); err != nil {
		return err
	}
	defer u.running.Unlock(key)
	job := &repackJob{Upkeep: u, Request: request, repo: repo, checked: map[manifest.Pack]bool{}}
	defer job.close()
	if err := job.claimPacks(ctx, wanted); err != nil || job.claim.Packs == 0 {
		return err
	}
	defer func(began time.Time) { u.observe(taskRepack, began, 0, err) }(time.Now())
	return overtakenBySweep(ctx, repo, job.start, job.runWithClaim(ctx))
}

// repackJob is the state of one full repack.
type repackJob struct {
	*Upkeep
	Request
	repo  *publish.Repo
	claim manifest.Claim

	// start is the snapshot whose packs are the inputs, and refs are its refs.
	start *snapshot.Snapshot
	refs  reftable.Stack
	// built are the new packs on local disk, and outputs are those of them that are stored.
	built   []*stock.Pack
	outputs []manifest.Pack
	// repacked is the first of built, unless there were no refs. graph is its commit graph, if it has one.
	repacked *stock.Pack
	graph    []byte
	// newer are the packs that were published since start. checked has those of them that are known to need only
	// the outputs and each other.
	newer   []manifest.Pack
	checked map[manifest.Pack]bool
}

func (j *repackJob) run(ctx context.Context) (err error) {
	if j.refs, err = j.start.Refs(ctx); err != nil {
		return err
	}
	if err := j.build(ctx); err != nil {
		return err
	}
	for range 2 * maxTries {
		if err := j.tryToPublish(ctx); !errors.Is(err, errOutputStale) {
			return err
		}
	}
	return ErrOvertaken
}

func (j *repackJob) build(ctx context.Context) error {
	if reftable.NewEdit(j.refs).First("") == "" {
		return nil
	}
	var joined []int
	for i, input := range j.start.Packs {
		if input.Joined {
			joined = append(joined, i)
		}
	}
	fmt.Fprintf(j.progress(), "Repacking %s\n", units.Count(len(j.start.Packs), "pack"))
	err := j.buildPack(ctx, j.start, j.refs.Scan(""), func(view *stock.View) (*stock.Pack, error) {
		return j.git.Repack(ctx, view, joined, j.Progress)
	})
	if err != nil {
		return err
	}
	j.repacked = j.built[0]
	j.graph, err = buildGraph(ctx, j.registry.Version(), j.start.Format, j.repacked.Pack, j.refs.Get(j.start.Head).ID)
	return err
}

// buildPack has git build one more pack, in a view of s.
func (j *repackJob) buildPack(ctx context.Context, s *snapshot.Snapshot, refs iter.Seq[object.Ref], build func(*stock.View) (*stock.Pack, error)) error {
	var built *stock.Pack
	err := stockview.With(ctx, s, refs, func(view *stock.View) (err error) {
		built.Close()
		built, err = build(view)
		return err
	})
	if err != nil {
		built.Close()
		return err
	}
	j.built = append(j.built, built)
	return nil
}

// storeOutputs makes sure that all the new packs are stored under epoch.
func (j *repackJob) storeOutputs(ctx context.Context, epoch uint64) error {
	if !j.storedUnder(epoch) {
		j.outputs = nil
	}
	values := j.registry.Blobs.Batch(j.repo.ID, epoch, j.registry.Version())
	for _, built := range j.built[len(j.outputs):] {
		output, err := j.addOutput(values, built)
		if err != nil {
			return err
		}
		j.outputs = append(j.outputs, output)
	}
	return values.Store(ctx)
}

func (j *repackJob) addOutput(values *blobs.Batch, built *stock.Pack) (manifest.Pack, error) {
	if built == j.repacked {
		return values.RepackedPack(built.Pack, j.graph)
	}
	// A pack from packRevived may hold objects that a fork hides, so it must not look like a pushed pack.
	output, err := values.Pack(built.Pack)
	output.Joined = true
	return output, err
}

func (j *repackJob) storedUnder(epoch uint64) bool {
	return len(j.outputs) == 0 || j.outputs[0].Data.Epoch == epoch
}

func (j *repackJob) close() {
	for _, built := range j.built {
		built.Close()
	}
}
