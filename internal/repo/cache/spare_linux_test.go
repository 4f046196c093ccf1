package cache_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/refkeeper/refkeeper/internal/repo/cache"
)

// openFilesHold reports whether any file under dir that the process has open holds a text.
func openFilesHold(dir, text string) bool {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, descriptor := range descriptors {
		if path, _ := os.Readlink(descriptor); strings.HasPrefix(path, dir) {
			if data, _ := os.ReadFile(descriptor); bytes.Contains(data, []byte(text)) {
				return true
			}
		}
	}
	return false
}

func TestACheapResponseIsKeptOnceItRepeatsAndLeavesNothingInOtherFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		responses := cache.NewResponses(open(t, dir, 0), 64<<20)
		defer responses.Close()
		runs := 0
		serve := func(key cache.Key, content []byte) {
			var c client
			err := responses.Serve(t.Context(), key, &c, func(_ context.Context, w cache.Output) error {
				runs++
				w.KeepOnlyIfRepeated()
				_, err := w.Write(content)
				return err
			})
			if err != nil || !bytes.Equal(c.got.Bytes(), content) {
				t.Errorf("got %d bytes and %v, want the %d that were written", c.got.Len(), err, len(content))
			}
			synctest.Wait()
		}
		var secret, other cache.Key
		secret.Digest[0] = 1

		serve(secret, bytes.Repeat([]byte("secret"), 1<<18))
		if !openFilesHold(dir, "secret") {
			t.Error("the file of a response that was asked for once was not kept as a spare")
		}
		for range 3 {
			serve(other, make([]byte, 300<<10))
		}
		responses.Drop(func(key cache.Key) bool { return key == secret })

		if runs != 3 {
			t.Errorf("the producers ran %d times, want once for the first response and twice for the other", runs)
		}
		if openFilesHold(dir, "secret") {
			t.Error("an open file still holds the response that was dropped")
		}
	})
}
