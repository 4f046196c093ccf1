package harness

import (
	"flag"
	"testing"
	"time"
)

// hangTimeout turns a hang into a failure. No test should come near it.
const hangTimeout = time.Minute

// workTimeout limits one command or request. A benchmark may work on a repository that takes many minutes.
func workTimeout() time.Duration {
	if bench := flag.Lookup("test.bench"); bench != nil && bench.Value.String() != "" {
		return time.Hour
	}
	return hangTimeout
}

// Eventually calls check until it returns nil, and fails the test with its last
// error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	if err := poll(check); err != nil {
		t.Fatal(err)
	}
}

func poll(check func() error) error {
	deadline := time.Now().Add(hangTimeout)
	for {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
