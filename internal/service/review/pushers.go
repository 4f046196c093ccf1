package review

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/gate"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/service/contents"
)

// These bound one search for pushers.
const (
	// maxOriginals is how many commits are examined because the server copied them, on top of those asked about.
	maxOriginals = 5000
	// maxLogSearches is how often the log is searched. Each search may show a landing, whose originals need another.
	maxLogSearches = 8
)

// pushers maps each commit whose origin is known to the users who pushed it. A commit that the server created
// from others may have no user.
type pushers map[object.ID][]string

func (p pushers) add(commit object.ID, users ...string) {
	p[commit] = slices.Compact(slices.Sorted(slices.Values(append(p[commit], users...))))
}

func (p pushers) commitsOf(user string) (commits []object.ID) {
	for commit, users := range p {
		if slices.Contains(users, user) {
			commits = append(commits, commit)
		}
	}
	return commits
}

func setOf(commits []contents.Commit) commitSet {
	set := commitSet{}
	for _, commit := range commits {
		set[commit.ID] = commit.Parents
	}
	return set
}

// pusherSearch is one call of findPushers.
type pusherSearch struct {
	reader   *contents.Reader
	records  annotation.Reader
	reviewer string
	pushers  pushers

	// commits has all that are examined, and pending those whose records are still to be read.
	commits commitSet
	pending []object.ID
	// followed has the originals that were added to commits, and room is how many more commits may be added.
	followed map[gate.Originals]bool
	room     int
}

// findPushers returns what one repository's records and log show about who pushed some commits. Where the server
// created a commit from others, it adds those originals to commits, and examines them too. The reviewer, who
// may be empty, is the user whose very large pushes are followed further than others.
func findPushers(ctx context.Context, r *contents.Reader, commits commitSet, reviewer string) (pushers, error) {
	records, err := r.Annotations(ctx)
	if err != nil {
		return nil, err
	}
	s := &pusherSearch{
		reader: r, records: records, reviewer: reviewer, pushers: pushers{},
		commits: commits, followed: map[gate.Originals]bool{}, room: maxOriginals,
	}
	for id := range commits {
		s.pending = append(s.pending, id)
	}
	for searches := 0; ; searches++ {
		unexplained, err := s.readRecords(ctx)
		if err != nil || len(unexplained) == 0 || searches == maxLogSearches {
			return s.pushers, err
		}
		found, err := s.searchLog(ctx, unexplained)
		if err != nil {
			return nil, err
		}
		for _, originals := range found {
			if err := s.follow(ctx, originals); err != nil {
				return nil, err
			}
		}
	}
}

// readRecords notes the recorded pushers of the pending commits, and follows their recorded originals. It returns
// the commits whose arrival no record explains. A push does not explain a commit that the repository had before.
func (s *pusherSearch) readRecords(ctx context.Context) (commitSet, error) {
	unexplained := commitSet{}
	byBase := map[uint64][]object.ID{}
	for ; len(s.pending) > 0; s.pending = s.pending[1:] {
		id := s.pending[0]
		users := gate.Pushers(s.records, id)
		copied := slices.Collect(gate.OriginalsOf(s.records, id))
		if len(users) > 0 || len(copied) > 0 {
			s.pushers.add(id, users...)
		}
		for _, originals := range copied {
			if err := s.follow(ctx, originals); err != nil {
				return nil, err
			}
		}
		switch base, wasPushed := gate.FirstPushBase(s.records, id); {
		case len(copied) > 0:
		case !wasPushed:
			unexplained[id] = s.commits[id]
		case base >= s.reader.Horizon: // Otherwise the log has nothing older than the record.
			byBase[base] = append(byBase[base], id)
		}
	}
	for base, ids := range byBase {
		held, err := heldAt(ctx, s.reader.Snapshot, base, ids)
		if err != nil {
			return nil, err
		}
		for id := range held {
			unexplained[id] = s.commits[id]
		}
	}
	return unexplained, nil
}

// follow adds some originals to the commits that are examined.
func (s *pusherSearch) follow(ctx context.Context, originals gate.Originals) error {
	if s.followed[originals] || s.room <= 0 {
		return nil
	}
	s.followed[originals] = true
	commits, err := listOriginals(ctx, s.reader, originals, min(s.room, maxIncoming))
	for _, commit := range commits {
		if !s.commits.has(commit.ID) {
			s.commits[commit.ID] = commit.Parents
			s.pending = append(s.pending, commit.ID)
			s.room--
		}
	}
	return err
}

// listOriginals returns only the id of the tip if a repack has dropped that commit.
func listOriginals(ctx context.Context, r *contents.Reader, originals gate.Originals, limit int) ([]contents.Commit, error) {
	_, err := r.ResolveCommit(ctx, originals.Tip.String())
	if isNoCommit(err) {
		return []contents.Commit{{ID: originals.Tip}}, nil
	}
	if err != nil {
		return nil, err
	}
	base := object.None
	if originals.Base != object.None {
		base, err = r.ResolveCommit(ctx, originals.Base.String())
		if err != nil && !isNoCommit(err) {
			return nil, err
		}
	}
	return commitsBetween(ctx, r, base, originals.Tip, limit)
}

// commitsBetween lists the newest commits that tip reaches and base does not. base may be object.None.
func commitsBetween(ctx context.Context, r *contents.Reader, base, tip object.ID, limit int) (commits []contents.Commit, err error) {
	if base == object.None {
		commits, _, err = r.History(ctx, tip, contents.Path{}, contents.Page{Limit: limit})
	} else {
		commits, _, err = r.CommitsBetween(ctx, base, tip, limit)
	}
	return commits, err
}

// heldAt returns those of some objects that a repository had after the change seq.
func heldAt(ctx context.Context, newest *snapshot.Snapshot, seq uint64, ids []object.ID) (map[object.ID]bool, error) {
	state, err := newest.At(ctx, seq)
	if err != nil {
		return nil, err
	}
	objects := state.Objects()
	defer objects.Close()
	held := map[object.ID]bool{}
	for _, id := range ids {
		_, found, err := objects.Type(ctx, id)
		if err != nil {
			return nil, err
		}
		if found {
			held[id] = true
		}
	}
	return held, nil
}
