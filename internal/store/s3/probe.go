package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/refkeeper/refkeeper/internal/store"
)

// All nodes share one probe object, outside both key spaces. It is created,
// replaced once and never deleted, so each write below has the same meaning
// however many nodes race and however often it is repeated.
const (
	probeObject   = "refkeeper-probe"
	probeCreated  = "Refkeeper is checking that this bucket honours conditional writes.\n"
	probeReplaced = "Refkeeper checks with this object that the bucket honours conditional writes.\n"
	wrongETag     = `"00000000000000000000000000000000"`
)

var errUnfit = errors.New("use a service with conditional writes, such as Amazon S3 or MinIO")

// probe checks the bucket through a view of the store that is quick to call a
// request stalled, so that a lost reply leaves time for another attempt.
func (s *Store) probe(ctx context.Context) error {
	hasty := *s
	hasty.transport.stall = s.startup / 3
	hasty.client = sdk.New(s.client.Options(), hasty.configure)

	checks := []request{hasty.probeList, hasty.probeIfNoneMatch, hasty.probeIfMatch, hasty.probeSwap}
	if s.readOnly {
		checks = []request{hasty.probeList, hasty.probeRead}
	}
	bounded, cancel := context.WithTimeout(ctx, s.startup)
	defer cancel()
	for _, check := range checks {
		if err := check(bounded); err != nil {
			return cmp.Or(ctx.Err(), s.diagnose(err))
		}
	}
	return nil
}

func (s *Store) probeList(ctx context.Context) error {
	_, err := s.page(ctx, s.smallestListing())
	return err
}

func (s *Store) probeRead(ctx context.Context) error {
	if _, err := s.load(ctx, s.prefix+probeObject, store.Absent); !noSuchKey(err) {
		return err
	}
	return nil
}

// probeIfNoneMatch expects a refusal no later than its second write.
func (s *Store) probeIfNoneMatch(ctx context.Context) error {
	for range 2 {
		if stored, err := s.probeWrite(ctx, nil, probeCreated); !stored {
			return err
		}
	}
	return fmt.Errorf("the service ignores If-None-Match on writes, so it would lose pushes: %w", errUnfit)
}

func (s *Store) probeIfMatch(ctx context.Context) error {
	if stored, err := s.probeWrite(ctx, new(wrongETag), probeCreated); !stored {
		return err
	}
	return fmt.Errorf("the service ignores If-Match on writes, so it would lose pushes: %w", errUnfit)
}

// probeSwap checks that If-Match can succeed. Any node's success will do, so a
// bucket in use sees no write that a limit for each key could throttle.
func (s *Store) probeSwap(ctx context.Context) error {
	object := s.prefix + probeObject
	for tried := false; ; tried = true {
		value, err := s.load(ctx, object, store.Absent)
		if err != nil || string(value.Data) == probeReplaced {
			return err
		}
		if tried {
			return fmt.Errorf("the service refuses If-Match with the ETag that it gave, so no push would succeed: %w", errUnfit)
		}
		if _, err := s.probeWrite(ctx, s.etag(object, value.Version), probeReplaced); err != nil {
			return err
		}
	}
}

func (s *Store) probeWrite(ctx context.Context, etag *string, text string) (stored bool, err error) {
	err = s.repeat(ctx, func(ctx context.Context) error {
		_, err := s.put(ctx, s.prefix+probeObject, etag, strings.NewReader(text))
		return err
	})
	switch {
	case conditionFailed(err):
		return false, nil
	case hasStatus(err, http.StatusNotImplemented):
		return false, fmt.Errorf("the service does not implement If-None-Match and If-Match on writes: %w", errUnfit)
	}
	return err == nil, err
}
