package pack

import (
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// maxDepth is the longest chain of deltas in a joined pack, and git's default.
const maxDepth = 50

// Join writes one pack that holds each object of packs once, and returns its index.
//
// An object's first copy wins. Entries are copied as they are compressed, and
// checked against their CRCs. Each delta becomes an offset delta on the winning
// copy of its base, written before it, so no cycle can form. One that would be
// deeper than 50 is written whole. After an error, w may hold part of a pack.
func Join(w io.Writer, f object.Format, packs []Pack) (*Index, error) {
	j, err := planJoin(f, packs)
	if err != nil {
		return nil, err
	}
	j.out = newWriter(w, f)
	defer j.out.release()
	if _, err := j.out.Write(appendHeader(nil, len(j.rows))); err != nil {
		return nil, err
	}
	for i, p := range packs {
		if err := j.add(p, j.places[i]); err != nil {
			return nil, err
		}
	}
	sum, err := j.out.finish()
	if err != nil {
		return nil, err
	}
	return buildIndex(f, j.rows, sum)
}

type joiner struct {
	out    *writer
	rows   []indexRow // an offset of zero means not yet written
	depths []uint8    // by place in rows
	places [][]uint32 // for each row of each input's index, its object's place in rows
}

// planJoin numbers the distinct objects, whose count the header needs.
func planJoin(f object.Format, packs []Pack) (*joiner, error) {
	total := 0
	for _, p := range packs {
		if p.Index.format != f {
			return nil, fmt.Errorf("cannot join a %s pack into a %s pack", p.Index.format, f)
		}
		total += p.Index.Len()
	}
	if total > math.MaxUint32 {
		return nil, fmt.Errorf("%w: it would hold %d objects", ErrPackTooLarge, total)
	}
	j := &joiner{rows: make([]indexRow, 0, total), depths: make([]uint8, total), places: make([][]uint32, len(packs))}
	placeOf := make(map[object.ID]uint32, total)
	for i, p := range packs {
		j.places[i] = make([]uint32, 0, p.Index.Len())
		for id, t := range p.Index.All() {
			place, seen := placeOf[id]
			if !seen {
				place = uint32(len(j.rows))
				placeOf[id] = place
				j.rows = append(j.rows, indexRow{id: id, typ: t})
			}
			j.places[i] = append(j.places[i], place)
		}
	}
	return j, nil
}

// add writes the objects of p that no earlier pack had.
func (j *joiner) add(p Pack, places []uint32) error {
	r := newReader(p)
	defer r.release()
	r.bases = newBaseCache()
	entries, err := r.survey(func(row int) bool { return j.rows[places[row]].offset == 0 })
	if err != nil {
		return err
	}
	return entries.basesFirst(func(e *slot) error {
		place := places[e.row]
		offset := j.out.startEntry()
		var err error
		if !e.kind.isDelta() {
			err = j.copyEntry(r, e, 0)
		} else if base := places[entries[e.base].row]; j.depths[base] < maxDepth {
			j.depths[place] = j.depths[base] + 1
			err = j.copyEntry(r, e, offset-j.rows[base].offset)
		} else {
			err = j.expandEntry(r, e)
		}
		j.rows[place].offset, j.rows[place].crc = offset, j.out.crc
		return err
	})
}

// copyEntry copies e under a new header. If it is a delta, its base is distance bytes back.
func (j *joiner) copyEntry(r *reader, e *slot, distance int64) error {
	if err := j.out.writeEntryHeader(e.kind, e.size, distance); err != nil {
		return err
	}
	crc, oldHeader := uint32(0), int(e.headerSize)
	for chunk, err := range r.in.chunks(e.offset, e.end) {
		if err != nil {
			return err
		}
		crc = crc32.Update(crc, crc32.IEEETable, chunk)
		skip := min(oldHeader, len(chunk))
		oldHeader -= skip
		if _, err := j.out.Write(chunk[skip:]); err != nil {
			return err
		}
	}
	if crc != r.Index.crcAt(e.row) {
		return errDamaged(object.ID(r.Index.idAt(e.row)))
	}
	return nil
}

func (j *joiner) expandEntry(r *reader, e *slot) error {
	o, err := r.object(e.row, func(int64) error { return nil })
	if err != nil {
		return err
	}
	return writeWhole(j.out, o)
}
