package share

import "io"

// Part is the unit in which Memory is taken. The first of each request is free.
const Part = 1 << 20

// Memory is the room for requests that are held whole, where a little gzip can take a lot.
type Memory struct{ parts *Pool }

// NewMemory returns room in which a caller that is alone can hold size bytes.
func NewMemory(size int64) Memory {
	return Memory{NewPool("large requests", 2*int(max(1, size/Part)))}
}

// Reader takes room for all that is read through it, until it is closed.
type Reader struct {
	r        io.Reader
	parts    *Pool
	caller   Caller
	read     int64
	releases []func()
}

// Reader returns a reader of r that fails with ErrOverShare or ErrBusy when c gets no more room.
func (m Memory) Reader(c Caller, r io.Reader) *Reader {
	return &Reader{r: r, parts: m.parts, caller: c}
}

func (r *Reader) Read(p []byte) (int, error) {
	n, err := r.r.Read(p[:min(len(p), Part)])
	r.read += int64(n)
	if r.read > int64(1+len(r.releases))*Part {
		if err := r.takePart(); err != nil {
			return 0, err
		}
	}
	return n, err
}

// Keep takes room for the first part too, as a request must that stays for long.
func (r *Reader) Keep() error {
	if len(r.releases) > 0 {
		return nil
	}
	return r.takePart()
}

func (r *Reader) takePart() error {
	release, err := r.parts.Take(r.caller)
	if err == nil {
		r.releases = append(r.releases, release)
	}
	return err
}

// Close gives the room back.
func (r *Reader) Close() {
	for _, release := range r.releases {
		release()
	}
	r.releases = nil
}
