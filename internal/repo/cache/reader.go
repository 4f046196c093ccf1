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
	// offset is where the bytes begin that the reader has not yet passed on. The stream's mutex guards it.
	offset int64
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
	defer context.AfterFunc(ctx, r.wake)()
	for sent := 0; ; {
		data, caughtUp, err := r.next(ctx, sent)
		if data == nil {
			return err
		}
		sent = len(data)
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

// next advances the reader by sent, the length of its previous result, which the window may now overwrite. It then
// waits for more data. At the end it returns nil data, with the producer's error if there was one.
func (r *reader) next(ctx context.Context, sent int) (data []byte, caughtUp bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.offset += int64(sent)
	if r.retired {
		r.changed.Broadcast() // The producer may be waiting for room in the window.
	}
	for r.offset == r.size && !r.done && ctx.Err() == nil {
		if err := r.waitForChange(ctx); err != nil {
			return nil, false, err
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil, false, ctx.Err()
	case r.offset == r.size:
		return nil, false, r.err
	case r.offset < int64(len(r.head)):
		data = r.head[r.offset:]
	case r.offset < r.fileStart:
		data = r.window.from(r.offset, min(r.fileStart-r.offset, readSize))
	case r.offset < r.fileStart+r.fileSize:
		data, err = r.readFile(r.offset-r.fileStart, min(r.fileStart+r.fileSize-r.offset, readSize))
		if err != nil {
			r.retired = true
			return nil, false, err
		}
	default:
		data = r.window.from(r.offset, min(r.size-r.offset, readSize))
	}
	return data, r.offset+int64(len(data)) == r.size && !r.done, nil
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
