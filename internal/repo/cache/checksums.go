package cache

import (
	"hash/crc32"

	"github.com/refkeeper/refkeeper/internal/repo/format/blocktable"
)

// checksums has a CRC for each block of a file. They are taken while the whole file is verified
// against its digest, and are kept in memory, so they show any later damage to a block.
type checksums struct {
	size   int64
	blocks []uint32
}

func extendCRC(crc uint32, data []byte) uint32 {
	return crc32.Update(crc, crc32.MakeTable(crc32.Castagnoli), data) // The table is made only once.
}

// Write takes the next bytes of the file.
func (c *checksums) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		filled := int(c.size % blocktable.BlockSize)
		if filled == 0 {
			c.blocks = append(c.blocks, 0)
		}
		n := min(len(rest), blocktable.BlockSize-filled)
		last := &c.blocks[len(c.blocks)-1]
		*last = extendCRC(*last, rest[:n])
		c.size += int64(n)
		rest = rest[n:]
	}
	return len(p), nil
}

// Find returns the file of a whole value if that is Readable, and otherwise nil. It does no I/O.
func (d *Disk) Find(key Key) *File {
	if found, ok := d.files.Get(key); ok && found.checksums.Load() != nil {
		return &File{Path: found.path(), disk: d, entry: d.files.Pin(key, found)}
	}
	if d.fallback != nil {
		return d.fallback.Find(key)
	}
	return nil
}

// Readable reports whether this process has verified the file, and has found no damage since.
func (f *File) Readable() bool { return f.entry.checksums.Load() != nil }

// ReadBlock returns a verified block of the file. It reports false if the file is not Readable, or
// turns out to be damaged. The next Get then repairs it.
func (f *File) ReadBlock(block int64) ([]byte, bool) {
	sums := f.entry.checksums.Load()
	if sums == nil || block >= int64(len(sums.blocks)) {
		return nil, false
	}
	offset := block * blocktable.BlockSize
	data := readRange(f.Path, offset, min(blocktable.BlockSize, sums.size-offset))
	if len(data) == 0 || extendCRC(0, data) != sums.blocks[block] {
		f.entry.checksums.CompareAndSwap(sums, nil)
		return nil, false
	}
	f.disk.hits.Add(1)
	return data, true
}
