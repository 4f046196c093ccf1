package cache

import (
	"errors"
	"io/fs"
	"os"
)

// Has reports whether the cache knows of a file for key. It does no I/O, and is only a hint.
func (d *Disk) Has(key Key) bool {
	_, ok := d.files.Get(key)
	return ok
}

// ReadUnverified returns up to size bytes from an offset of key's file, or nil if it cannot be read.
// The bytes may be damaged, so the caller must verify them.
func (d *Disk) ReadUnverified(key Key, offset, size int64) []byte {
	data := readRange(d.path(key), offset, size)
	if data != nil {
		d.hits.Add(1)
		d.files.Get(key) // This makes the file the most recently used.
	}
	return data
}

func readRange(path string, offset, size int64) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data := make([]byte, size)
	n, _ := file.ReadAt(data, offset) // A short result fails its verification.
	return data[:n]
}

// PutPart keeps a part of a value, if the disk allows. The file is written in place, because a reader
// that meets half of it treats that as any other damage.
func (d *Disk) PutPart(key Key, data []byte) {
	d.misses.Add(1)
	if int64(len(data)) > d.limit {
		return
	}
	path := d.files.Pin(key, d.newEntry(key, int64(len(data)))).path()
	defer d.files.Unpin(key)
	err := os.WriteFile(path, data, 0o600)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(d.filesDir(), 0o700) == nil {
		err = os.WriteFile(path, data, 0o600)
	}
	if err != nil {
		d.files.Remove(key)
	}
}
