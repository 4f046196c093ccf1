package doctor

import (
	"context"
	"time"

	"github.com/refkeeper/refkeeper/internal/store"
)

// maxSkew is a third of what Amazon S3 and MinIO allow before they refuse a request.
const maxSkew = 5 * time.Minute

func clock(ctx context.Context, bucket store.Store) Finding {
	now, err := bucket.Now(ctx)
	if err != nil {
		return clockCheck.found(Warning, "cannot compare this machine's clock with the bucket's: %v", err)
	}
	const cure = "set whichever is wrong, since sweeps and the expiry of tokens go by the time"
	switch ahead := time.Since(now); {
	case ahead > maxSkew:
		return clockCheck.found(Warning, "this machine's clock is %s ahead of the bucket's: %s", ahead.Round(time.Second), cure)
	case ahead < -maxSkew:
		return clockCheck.found(Warning, "this machine's clock is %s behind the bucket's: %s", -ahead.Round(time.Second), cure)
	}
	return clockCheck.found(OK, "this machine's clock is within %.0f minutes of the bucket's", maxSkew.Minutes())
}
