package snapshot

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/refkeeper/refkeeper/internal/blobs"
	"github.com/refkeeper/refkeeper/internal/manifest"
)

// maxWindow is how many manifests History reads ahead.
const maxWindow = 1024

// ErrNotRetained means that a point in history is before the horizon, or is yet to come.
var ErrNotRetained = errors.New("outside the retained history")

// LinkTo returns the link to manifest seq, without reading that manifest itself.
func (s *Snapshot) LinkTo(ctx context.Context, seq uint64) (manifest.Link, error) {
	if seq == 0 || seq > s.Seq {
		return manifest.Link{}, s.notRetained(fmt.Sprint("change ", seq))
	}
	link, m := s.Link, s.Manifest
	for link.Seq != seq {
		if link = m.Toward(seq); link.Seq != seq {
			var err error
			if m, err = s.blobs.Manifest(ctx, s.Repo, link); err != nil {
				return link, err
			}
		}
	}
	return link, nil
}

// At returns the retained snapshot with the given sequence number.
func (s *Snapshot) At(ctx context.Context, seq uint64) (*Snapshot, error) {
	if seq < s.Horizon {
		return nil, s.notRetained(fmt.Sprint("change ", seq))
	}
	link, err := s.LinkTo(ctx, seq)
	if err != nil || link == s.Link {
		return s, err
	}
	return Load(ctx, s.blobs, s.Repo, link)
}

// AsOf returns the snapshot that was current at time t.
func (s *Snapshot) AsOf(ctx context.Context, t manifest.Time) (*Snapshot, error) {
	if s.Time <= t {
		return s, nil
	}
	// The answer lies before later and after the last of its ancestors found to be old enough.
	later, best := s, (*Snapshot)(nil)
	for floor := s.Horizon; floor < later.Seq; {
		probe, err := Load(ctx, s.blobs, s.Repo, later.Toward(floor))
		if err != nil {
			return nil, err
		}
		if probe.Time <= t {
			best, floor = probe, probe.Seq+1
		} else {
			later = probe
		}
	}
	if best == nil {
		return nil, s.notRetained(t.UTC().Format("2006-01-02T15:04:05Z07:00"))
	}
	return best, nil
}

func (s *Snapshot) notRetained(what string) error {
	return fmt.Errorf("%s is %w, which runs from change %d to %d", what, ErrNotRetained, s.Horizon, s.Seq)
}

// History yields s and then its ancestors down to the one numbered oldest, newest
// first. It ends at the first error. It reads ever larger windows, each in a few
// rounds of parallel requests.
func (s *Snapshot) History(ctx context.Context, oldest uint64) iter.Seq2[*Snapshot, error] {
	return func(yield func(*Snapshot, error) bool) {
		if !yield(s, nil) {
			return
		}
		for last, size := s, uint64(32); last.Seq > max(oldest, 1); size = min(2*size, maxWindow) {
			window, err := last.before(ctx, min(size, last.Seq-max(oldest, 1)))
			if err != nil {
				yield(nil, err)
				return
			}
			for _, last = range window {
				if !yield(last, nil) {
					return
				}
			}
		}
	}
}

// before returns the n snapshots before s, newest first. Each round reads the
// ancestors that those of the last round named.
func (s *Snapshot) before(ctx context.Context, n uint64) ([]*Snapshot, error) {
	window, links := make([]*Snapshot, n), make([]manifest.Link, n)
	for round := []*Snapshot{s}; len(round) > 0; {
		var wanted []uint64
		for _, child := range round {
			for _, link := range child.Ancestors {
				switch i := s.Seq - 1 - link.Seq; {
				case i >= n || links[i] == link:
				case links[i].Seq != 0:
					return nil, blobs.Damaged(child.Link.Key(s.Repo), fmt.Errorf("the chain forks at manifest %d", link.Seq))
				default:
					links[i], wanted = link, append(wanted, i)
				}
			}
		}
		err := blobs.Each(ctx, wanted, func(ctx context.Context, i uint64) (err error) {
			window[i], err = Load(ctx, s.blobs, s.Repo, links[i])
			return err
		})
		if err != nil {
			return nil, err
		}
		round = round[:0]
		for _, i := range wanted {
			round = append(round, window[i])
		}
	}
	return window, nil
}
