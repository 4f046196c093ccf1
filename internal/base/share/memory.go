package share

import "io"

// ChunkSize is the unit in which Memory is charged. The first chunk of each request is free.
const ChunkSize = 1 << 20

// Memory is the budget for requests that are buffered in full. It is charged as a body is read, because a
// small gzipped body can expand greatly.
type Memory struct{ chunks *Gate }

// NewMemory returns a budget of which a lone caller can hold size bytes.
func NewMemory(size int64) Memory {
	return Memory{NewGate("large requests", 2*int(max(1, size/ChunkSize)), 0)}
}

// Reader charges the budget for all that is read through it, until it is closed.
type Reader struct {
	r        io.Reader
	chunks   *Gate
	caller   Caller
	read     int64
	releases []func()
}

// Reader returns a reader of r that fails with ErrOverShare or ErrBusy when c may hold no more.
func (m Memory) Reader(c Caller, r io.Reader) *Reader {
	return &Reader{r: r, chunks: m.chunks, caller: c}
}

func (r *Reader) Read(p []byte) (int, error) {
	n, err := r.r.Read(p[:min(len(p), ChunkSize)])
	if err := r.Charge(int64(n)); err != nil {
		return 0, err
	}
	return n, err
}

// Charge counts bytes as if they had been read. A request calls it for what it holds besides its body.
func (r *Reader) Charge(size int64) error {
	r.read += size
	for r.read > int64(1+len(r.releases))*ChunkSize {
		if err := r.takeChunk(); err != nil {
			return err
		}
	}
	return nil
}

// ChargeAtLeastOneChunk charges a chunk even if the request is small enough to be free. Long-lived
// requests must call it.
func (r *Reader) ChargeAtLeastOneChunk() error {
	if len(r.releases) > 0 {
		return nil
	}
	return r.takeChunk()
}

func (r *Reader) takeChunk() error {
	release, err := r.chunks.TryEnter(r.caller)
	if err == nil {
		r.releases = append(r.releases, release)
	}
	return err
}

// Close releases all that was charged.
func (r *Reader) Close() {
	for _, release := range r.releases {
		release()
	}
	r.releases = nil
}
