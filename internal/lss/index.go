package lss

import "github.com/google/btree"

// entry says where a key's value is: in the record at offset, or in a file.
type entry struct {
	key    string
	size   int64
	offset int64
	file   fileID
}

func (e entry) inFile() bool { return e.file != 0 }

func (e entry) recordSize() int64 { return recordHeaderSize + int64(len(e.key)) + e.size }

// recordIn returns the entry's record if data, read from its offset, holds it intact.
func (e entry) recordIn(data []byte) (record, bool) {
	r, ok := parseRecord(data)
	return r, ok && r.kind() == kindPut && r.entry(e.offset) == e
}

// segment is what is known of one segment. The zero value is a free one.
type segment struct {
	// last is the newest unit in the segment.
	last uint64
	// live is the size of the records here that the index names.
	live int64
	// shrunk is the last unit that lowered live. Until that is synced, a crash
	// can bring those records back to life.
	shrunk uint64
	// warm says that the segment was written in this run. A sync is slower where
	// the file system has only set space aside.
	warm bool
	// stuck says that the disk had no room to set a damaged record here aside.
	stuck bool
}

func (s segment) free() bool { return s.last == 0 }

// contents is the state that replaying the log rebuilds.
type contents struct {
	layout
	index    *btree.BTreeG[entry]
	segments []segment

	liveBytes int64 // The sum of live over all segments.
	keyBytes  int64 // The sum of the lengths of all keys.
}

func newContents(l layout) contents {
	return contents{layout: l, index: btree.NewG(16, func(a, b entry) bool { return a.key < b.key })}
}

// change is what it takes to undo a record.
type change struct {
	before  entry // Only the key is set, unless existed.
	existed bool
}

// apply updates the index for a put or delete in unit seq.
func (c *contents) apply(r placed, seq uint64) change {
	if r.kind() == kindDelete {
		return c.remove(r.key(), seq)
	}
	return c.insert(r.entry(r.offset), seq)
}

func (c *contents) insert(e entry, seq uint64) change {
	c.account(e, +1)
	before, existed := c.index.ReplaceOrInsert(e)
	return c.displace(e.key, change{before, existed}, seq)
}

func (c *contents) remove(key string, seq uint64) change {
	before, existed := c.index.Delete(entry{key: key})
	return c.displace(key, change{before, existed}, seq)
}

func (c *contents) displace(key string, ch change, seq uint64) change {
	ch.before.key = key
	if ch.existed {
		c.account(ch.before, -1)
		if !ch.before.inFile() {
			c.segments[c.segmentAt(ch.before.offset)].shrunk = seq
		}
	}
	return ch
}

func (c *contents) undo(ch change) {
	if ch.existed {
		c.insert(ch.before, 0)
	} else {
		c.remove(ch.before.key, 0)
	}
}

func (c *contents) account(e entry, sign int64) {
	c.keyBytes += sign * int64(len(e.key))
	if !e.inFile() {
		c.liveBytes += sign * e.recordSize()
		c.segments[c.segmentAt(e.offset)].live += sign * e.recordSize()
	}
}

// occupy notes that the unit at p is part of the log.
func (c *contents) occupy(p position) {
	i := c.segmentAt(p.Offset)
	c.extendTable(i + 1)
	c.segments[i].last = p.Seq
}

func (c *contents) extendTable(count int) {
	c.segments = append(c.segments, make([]segment, max(0, count-len(c.segments)))...)
}
