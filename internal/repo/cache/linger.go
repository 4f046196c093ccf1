package cache

import "time"

// A file of more than minLingeringSize bytes stays pinned for lingerTime after its release, so that
// a series of requests downloads it once even if it does not fit in the cache. At most maxLingering
// files do so at a time.
const (
	minLingeringSize = 1 << 20
	lingerTime       = 5 * time.Second
	maxLingering     = 16
)

type lingeringFile struct {
	key   Key
	timer *time.Timer
}

// Release ends the use of f.
func (f *File) Release() {
	d, key := f.disk, f.entry.key
	if f.entry.size <= minLingeringSize || d.limit == 0 {
		d.files.Unpin(key)
		return
	}
	d.lingering.Put(key, lingeringFile{key, time.AfterFunc(lingerTime, func() { d.lingering.Remove(key) })})
	if d.files.Removing(key) {
		d.lingering.Remove(key) // It was dropped while it was in use.
	}
}

func (d *Disk) stopLingering(file lingeringFile) {
	file.timer.Stop()
	d.files.Unpin(file.key)
}
