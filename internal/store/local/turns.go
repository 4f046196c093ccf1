package local

import (
	"context"
	"sync"
)

// turns is a lock for each key, which takes memory only while it is held.
type turns struct {
	held sync.Map // From a key to a channel that is closed when its turn ends.
}

func (t *turns) take(ctx context.Context, key string) error {
	mine := make(chan struct{})
	for {
		theirs, taken := t.held.LoadOrStore(key, mine)
		if !taken {
			return nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *turns) end(key string) {
	mine, _ := t.held.LoadAndDelete(key)
	close(mine.(chan struct{}))
}
