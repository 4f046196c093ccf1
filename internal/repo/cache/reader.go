package cache

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/refkeeper/refkeeper/internal/base/keepalive"
	"github.com/refkeeper/refkeeper/internal/base/share"
)

// reader is one request's position in a stream.
type reader struct {
	*stream
	caller share.Caller
	offset int64 // Guarded by the stream's mutex.
	// buf is nil until the reader reads the file.
	buf *[readSize]byte
}

var readBuffers = sync.Pool{New: func() any { return new([readSize]byte) }}

func (r *reader) leave() {
	if r.buf != nil {
		readBuffers.Put(r.buf)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.readers, r)
	r.wakeAndCleanUp()
}

// copyTo writes the whole stream to w, and flushes whenever it has to wait for more.
func (r *reader) copyTo(ctx context.Context, w keepalive.Flusher) error {
	defer context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.changed.Broadcast()
	})()
	for {
		data, caughtUp, err := r.next(ctx)
		if data == nil {
			return err
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
		if caughtUp {
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}
}

// next waits for the next bytes of the stream. At the end it returns nil data, with the producer's
// error if there was one.
func (r *reader) next(ctx context.Context) (data []byte, caughtUp bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.offset == r.size && !r.done && ctx.Err() == nil {
		if err := r.waitForChange(ctx); err != nil {
			return nil, false, err
		}
	}
	fileOffset := r.offset - int64(len(r.head))
	switch {
	case ctx.Err() != nil:
		return nil, false, ctx.Err()
	case r.offset == r.size:
		return nil, false, r.err
	case fileOffset < 0:
		data = r.head[r.offset:]
	case fileOffset < r.fileSize:
		data, err = r.readFile(fileOffset, min(r.fileSize-fileOffset, readSize))
		if err != nil {
			r.retired = true
			return nil, false, err
		}
	default:
		data = r.unbuffered
	}
	r.offset += int64(len(data))
	if r.retired {
		r.changed.Broadcast() // The producer may be waiting for this reader to catch up.
	}
	return data, r.offset == r.size && !r.done, nil
}

// readFile releases the stream's mutex while it reads.
func (r *reader) readFile(offset, size int64) ([]byte, error) {
	file := r.file
	r.mu.Unlock()
	defer r.mu.Lock()
	if r.buf == nil {
		r.buf = readBuffers.Get().(*[readSize]byte)
	}
	_, err := file.ReadAt(r.buf[:size], offset)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return r.buf[:size], err
}
