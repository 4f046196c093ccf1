package pack

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// maxSmallObject is the size up to which a sender builds an object without calling WithMemory, and tries a
// new delta for it.
const maxSmallObject = 16 << 20

// similarTo returns the older and the newer version of a planned object. Either may be NoNumber.
func (s *sender) similarTo(n Number) Pair {
	if len(s.plan.Similar) == 0 {
		return Pair{NoNumber, NoNumber}
	}
	planned := &s.plan.Objects
	if s.similar == nil {
		s.similar = make([]Pair, planned.Len())
		for i := range s.similar {
			s.similar[i] = Pair{NoNumber, NoNumber}
		}
		for _, pair := range s.plan.Similar {
			if planned.Has(pair.New) {
				s.similar[planned.rank(pair.New)].Old = pair.Old
			}
			if planned.Has(pair.Old) {
				s.similar[planned.rank(pair.Old)].New = pair.New
			}
		}
	}
	return s.similar[planned.rank(n)]
}

// maxVersionSteps is how many versions back, or forward, a sender looks for a base.
const maxVersionSteps = 64

// nearestVersions returns the nearest older and newer versions of a planned object that may be its base, the
// nearer first. Either may be NoNumber.
func (s *sender) nearestVersions(n Number) [2]Number {
	older, stepsBack := s.nearestVersion(n, func(p Pair) Number { return p.Old })
	newer, stepsForward := s.nearestVersion(n, func(p Pair) Number { return p.New })
	if stepsForward < stepsBack {
		return [2]Number{newer, older}
	}
	return [2]Number{older, newer}
}

func (s *sender) nearestVersion(n Number, next func(Pair) Number) (_ Number, steps int) {
	for ; steps < maxVersionSteps && s.plan.Objects.Has(n); steps++ {
		n = next(s.similarTo(n))
		if s.mayBeBase(n) {
			return n, steps
		}
	}
	return NoNumber, maxVersionSteps
}

// sendNewDelta writes an object as a delta against another version of it, and returns that version. If no
// such delta is possible or worth it, it writes nothing and returns NoNumber.
func (s *sender) sendNewDelta(ctx context.Context, entry *sourceEntry) (Number, error) {
	for _, base := range s.nearestVersions(entry.number) {
		if base == NoNumber {
			continue
		}
		delta, err := s.deflatedDelta(ctx, entry, base)
		if err != nil {
			return NoNumber, err
		}
		if len(delta) == 0 {
			continue
		}
		size, prefix := binary.Uvarint(delta)
		if err := s.writeDeltaHeader(ctx, int64(size), base); err != nil {
			return NoNumber, err
		}
		return base, s.write(delta[prefix:])
	}
	return NoNumber, nil
}

// deflatedDelta returns the size of a delta against base as a varint, and then that delta, deflated. It
// returns nothing if the delta is not worth sending.
func (s *sender) deflatedDelta(ctx context.Context, entry *sourceEntry, base Number) ([]byte, error) {
	basePack, baseEntry, err := s.entryOf(ctx, base)
	if err != nil || baseEntry.typ != entry.typ {
		return nil, err
	}
	baseID, err := basePack.idInRow(ctx, baseEntry.row)
	if err != nil {
		return nil, err
	}
	key := CacheKey{kind: cachedDelta, offset: entry.offset, base: object.ID(baseID)}
	if deflated, ok := entry.pack.Cached(key); ok {
		return deflated, nil
	}
	target, err := s.build(ctx, entry.pack, entry.offset, maxSmallObject)
	var baseData []byte
	if err == nil {
		baseData, err = s.build(ctx, basePack, baseEntry.offset, maxSmallObject)
	}
	if errors.Is(err, ErrDeclined) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var deflated bytes.Buffer
	// A delta deflates less well than a whole object does, and names its base.
	if delta, ok := encodeDelta(baseData, target, len(target)*3/4-len(baseID)); ok {
		deflated.Write(binary.AppendUvarint(nil, uint64(len(delta))))
		if err := deflateWith(&deflaters, &deflated, delta); err != nil {
			return nil, err
		}
	}
	cacheIfSmall(entry.pack, key, deflated.Bytes())
	return deflated.Bytes(), nil
}

// build returns the object whose entry is at an offset of a pack.
func (s *sender) build(ctx context.Context, p *member, offset, limit int64) ([]byte, error) {
	data, err := p.content(ctx, offset, limit)
	if err == nil && s.options.AfterBuilding != nil {
		err = s.options.AfterBuilding(len(data))
	}
	return data, err
}

// sendWhole writes the whole object of an entry that is a delta.
func (s *sender) sendWhole(ctx context.Context, entry *sourceEntry) error {
	key := CacheKey{kind: cachedWhole, offset: entry.offset}
	if whole, ok := entry.pack.Cached(key); ok {
		return s.write(whole)
	}
	data, err := s.build(ctx, entry.pack, entry.offset, maxSmallObject)
	if errors.Is(err, ErrDeclined) {
		return s.options.WithMemory(ctx, func() error { return s.sendLarge(ctx, entry) })
	}
	if err != nil {
		return err
	}
	var whole bytes.Buffer
	whole.Grow(len(data) / usualDeflateRatio)
	if err := writeWholeWith(&fastDeflaters, &whole, object.Object{Type: entry.typ, Data: data}); err != nil {
		return err
	}
	cacheIfSmall(entry.pack, key, bytes.Clone(whole.Bytes())) // The buffer is often twice as large.
	return s.write(whole.Bytes())
}

// sendLarge is sendWhole for an object that is too large to cache.
func (s *sender) sendLarge(ctx context.Context, entry *sourceEntry) error {
	data, err := entry.pack.content(ctx, entry.offset, NoLimit)
	if err != nil {
		return err
	}
	return writeWholeWith(&fastDeflaters, s, object.Object{Type: entry.typ, Data: data})
}
