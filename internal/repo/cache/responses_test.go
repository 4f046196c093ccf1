package cache_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/share/sharetest"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
)

// client takes a response, once ready is closed.
type client struct {
	got   bytes.Buffer
	ready <-chan struct{}
}

func (c *client) Write(p []byte) (int, error) {
	if c.ready != nil {
		<-c.ready
	}
	return c.got.Write(p)
}

func (*client) Flush() error { return nil }

// producer writes 2 MiB in pieces, once start is closed.
type producer struct {
	t         *testing.T
	responses *cache.Responses
	content   []byte
	start     chan struct{}
	err       error
	runs      atomic.Int32
}

func newProducer(t *testing.T, d *cache.Disk, limit int64) *producer {
	p := &producer{t: t, responses: cache.NewResponses(d, limit), content: make([]byte, 2<<20), start: make(chan struct{})}
	_, _ = rand.NewChaCha8([32]byte{}).Read(p.content)
	t.Cleanup(p.responses.Close)
	return p
}

func (p *producer) serve(c *client) {
	err := p.responses.Serve(p.t.Context(), cache.Key{}, c, func(_ context.Context, w cache.Output) error {
		p.runs.Add(1)
		<-p.start
		_, err := io.CopyBuffer(w, struct{ io.Reader }{bytes.NewReader(p.content)}, make([]byte, 50_000))
		return errors.Join(err, p.err)
	})
	if !errors.Is(err, p.err) || !bytes.Equal(c.got.Bytes(), p.content) {
		p.t.Errorf("got %d bytes and %v, want all %d and %v", c.got.Len(), err, len(p.content), p.err)
	}
}

// serveTogether has all the clients waiting before the producer starts.
func (p *producer) serveTogether(n int) {
	var clients sync.WaitGroup
	for range n {
		clients.Go(func() { p.serve(&client{}) })
	}
	synctest.Wait()
	close(p.start)
	clients.Wait()
}

func (p *producer) expectRuns(want int32) {
	p.t.Helper()
	if got := p.runs.Load(); got != want {
		p.t.Errorf("the producer ran %d times, want %d", got, want)
	}
}

func TestIdenticalRequestsShareOneRunAndASlowOneHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ready := newProducer(t, open(t, t.TempDir(), 0), 4<<20), make(chan struct{})
		var slow sync.WaitGroup
		slow.Go(func() { p.serve(&client{ready: ready}) })
		p.serveTogether(8)
		p.serve(&client{})
		close(ready)
		slow.Wait()
		p.expectRuns(1)
	})
}

func TestWhatIsSharedButNotKept(t *testing.T) {
	for name, arrange := range map[string]func(t *testing.T, dir string) *producer{
		"a response over the limit": func(t *testing.T, dir string) *producer { return newProducer(t, open(t, dir, 0), 1<<20) },
		"a failure": func(t *testing.T, dir string) *producer {
			p := newProducer(t, open(t, dir, 0), 4<<20)
			p.err = io.ErrClosedPipe
			return p
		},
		"a response that the disk cannot take": func(t *testing.T, dir string) *producer {
			return newProducer(t, withoutScratch(t, dir), 4<<20)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := arrange(t, t.TempDir())
				p.serveTogether(4)
				p.expectRuns(1)
				p.serve(&client{})
				p.expectRuns(2)
			})
		})
	}
}

func withoutScratch(t *testing.T, dir string) *cache.Disk {
	d := open(t, dir, 0)
	if err := os.WriteFile(filepath.Join(dir, "refkeeper-0", "scratch"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestWithoutADiskOnlyTwoProducersOfACallerWaitLongForTheirReaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		responses := cache.NewResponses(withoutScratch(t, t.TempDir()), 4<<20)
		defer responses.Close()
		for range 2 { // The second round shows that the first gave its slots back.
			var running, tooSlow atomic.Int32
			var clients sync.WaitGroup
			ready := make(chan struct{})
			for i, user := range []string{"", "", "", "", "", "ann"} {
				synctest.Wait()
				key := cache.Key{}
				key.Digest[0] = byte(i)
				clients.Go(func() {
					err := responses.Serve(sharetest.As(t.Context(), user), key, &client{ready: ready}, func(_ context.Context, w cache.Output) (err error) {
						running.Add(1)
						defer running.Add(-1)
						for i := 0; i < 4 && err == nil; i++ {
							_, err = w.Write(make([]byte, 1<<20))
						}
						return err
					})
					if errors.Is(err, cache.ErrTooSlow) {
						tooSlow.Add(1)
					}
				})
			}
			time.Sleep(time.Hour)
			waiting := running.Load()
			close(ready)
			clients.Wait()
			if waiting != 3 || tooSlow.Load() != 3 {
				t.Errorf("%d producers waited and %d readers were told that they are too slow, want 3 of each", waiting, tooSlow.Load())
			}
		}
	})
}

func TestTheProducerStopsWithItsLastReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		responses := cache.NewResponses(open(t, t.TempDir(), 0), 1<<20)
		var stopped atomic.Bool
		var hangUps []context.CancelFunc
		for range 2 {
			ctx, hangUp := context.WithCancel(t.Context())
			hangUps = append(hangUps, hangUp)
			go func() {
				_ = responses.Serve(ctx, cache.Key{}, &client{}, func(ctx context.Context, _ cache.Output) error {
					<-ctx.Done()
					stopped.Store(true)
					return ctx.Err()
				})
			}()
			synctest.Wait()
		}
		for i, hangUp := range hangUps {
			hangUp()
			synctest.Wait()
			if stopped.Load() != (i == 1) {
				t.Fatalf("after %d of 2 readers left, stopped is %t", i+1, stopped.Load())
			}
		}
	})
}

func TestAProducersWritesFailOnceItsLastReaderHasLeft(t *testing.T) {
	responses := cache.NewResponses(open(t, t.TempDir(), 0), 0)
	ctx, leave := context.WithCancel(t.Context())
	var writeErr error
	err := responses.Serve(ctx, cache.Key{}, &client{}, func(ctx context.Context, w cache.Output) error {
		leave()
		<-ctx.Done()
		_, writeErr = w.Write([]byte("more"))
		return writeErr
	})
	responses.Close()
	if !errors.Is(err, context.Canceled) || !errors.Is(writeErr, context.Canceled) {
		t.Errorf("the reader got %v and the producer %v, want both to be cancelled", err, writeErr)
	}
}
