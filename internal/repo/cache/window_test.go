package cache_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/cache"
)

// pacedClient takes a while for each write, and looks at the bytes only afterwards.
type pacedClient struct {
	client
	delay func(received, size int) time.Duration
}

func (c *pacedClient) Write(p []byte) (int, error) {
	time.Sleep(c.delay(c.got.Len(), len(p)))
	return c.client.Write(p)
}

func perMiB(delay time.Duration) func(received, size int) time.Duration {
	return func(_, size int) time.Duration { return delay * time.Duration(size) / (1 << 20) }
}

// serveCheap serves 8 MiB in pieces of random sizes. It returns how long the producer ran, and whether it did.
func serveCheap(t *testing.T, responses *cache.Responses, delay func(received, size int) time.Duration) (took time.Duration, ran bool) {
	t.Helper()
	content := make([]byte, 8<<20)
	source := rand.NewChaCha8([32]byte{})
	_, _ = source.Read(content)
	sizes := rand.New(source)
	c := &pacedClient{delay: delay}
	began := time.Now()
	err := responses.Serve(t.Context(), cache.Key{}, c, func(_ context.Context, w cache.Output) (err error) {
		w.KeepOnlyIfRepeated()
		for rest := content; len(rest) > 0 && err == nil; {
			n := min(len(rest), sizes.IntN(1<<(8+sizes.IntN(13))))
			_, err = w.Write(rest[:n])
			rest = rest[n:]
		}
		took = time.Since(began)
		ran = true
		return err
	})
	if err != nil || !bytes.Equal(c.got.Bytes(), content) {
		t.Errorf("got %d bytes and %v, want the %d that were written", c.got.Len(), err, len(content))
	}
	synctest.Wait()
	return took, ran
}

func TestACheapResponseReachesTheDiskOnlyOnceItRepeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		responses := cache.NewResponses(open(t, dir, 0), 64<<20)
		defer responses.Close()
		for i, want := range []struct{ ran, usedDisk bool }{{true, false}, {true, true}, {false, true}} {
			_, ran := serveCheap(t, responses, perMiB(5*time.Millisecond))
			_, err := os.Stat(filepath.Join(dir, "refkeeper-0", "scratch"))
			if ran != want.ran || (err == nil) != want.usedDisk {
				t.Errorf("request %d: the producer ran: %t, and the scratch directory gives %v, want %+v", i+1, ran, err, want)
			}
		}
	})
}

func TestASlowReaderOfACheapResponseDelaysItsProducerOnlyBriefly(t *testing.T) {
	stallAt := func(offset int) func(received, size int) time.Duration {
		return func(received, size int) time.Duration {
			if received <= offset && offset < received+size {
				return time.Hour
			}
			return 0
		}
	}
	for name, delay := range map[string]func(received, size int) time.Duration{
		"slow throughout":       perMiB(time.Second),
		"a little too slow":     perMiB(30 * time.Millisecond),
		"stalled at the start":  stallAt(0),
		"stalled in the middle": stallAt(3 << 20),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				responses := cache.NewResponses(open(t, t.TempDir(), 0), 64<<20)
				defer responses.Close()
				const limit = 50*time.Millisecond + 8*10*time.Millisecond // The clock is synctest's.
				if took, _ := serveCheap(t, responses, delay); took > limit {
					t.Errorf("the producer waited for %v, want at most %v", took, limit)
				}
				if _, ran := serveCheap(t, responses, perMiB(0)); !ran {
					t.Error("a response whose start was not stored was served again")
				}
			})
		})
	}
}

func TestWithoutADiskACheapResponseFollowsItsSlowReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		responses := cache.NewResponses(withoutScratch(t, t.TempDir()), 64<<20)
		defer responses.Close()
		if took, _ := serveCheap(t, responses, perMiB(10*time.Second)); took < time.Minute {
			t.Errorf("the producer ended after %v, so it kept the response somewhere", took)
		}
	})
}
