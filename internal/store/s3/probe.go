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

// All nodes share one probe object, outside both key spaces, and never delete it.
// Its text says which form of If-Match last replaced it, so each write below has
// the same meaning however many nodes race and however often it is repeated.
const (
	probeObject           = "refkeeper-probe"
	probeCreated          = "Refkeeper is checking that this bucket honours conditional writes.\n"
	probeReplaced         = "Refkeeper checks with this object that the bucket honours conditional writes.\n"
	probeReplacedUnquoted = "Refkeeper checks with this object that the bucket honours conditional writes with unquoted ETags.\n"
	wrongETag             = `"00000000000000000000000000000000"`
)

var errUnfit = errors.New("use a service with conditional writes, such as Amazon S3 or MinIO")

// probe checks the bucket, and sets s.conditions. It works through a view of the
// store that is quick to call a request stalled, so that a lost reply leaves time
// for another attempt.
func (s *Store) probe(ctx context.Context) error {
	hasty := *s
	hasty.transport.stall = s.startup / 3
	hasty.client = sdk.New(s.client.Options(), hasty.configure)

	checks := []request{hasty.probeList, hasty.probeIfNoneMatch, hasty.probeIfMatch, hasty.probeRead}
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
	s.conditions = hasty.conditions
	return nil
}

func (s *Store) probeList(ctx context.Context) error {
	_, err := s.page(ctx, s.smallestListing())
	return err
}

// probeRead looks for the form of ETag that a read is answered "not modified" for.
// Without one, or without a probe object, reads are still right: they carry the value.
func (s *Store) probeRead(ctx context.Context) error {
	object := s.prefix + probeObject
	value, err := s.load(ctx, object, store.Absent)
	if noSuchKey(err) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, form := range etagForms() {
		s.conditions.ifNoneMatch = form
		again, err := s.load(ctx, object, value.Version)
		switch {
		case hasStatus(err, http.StatusBadRequest):
			continue // The service cannot parse this form.
		case err != nil, again.Data == nil:
			return err
		}
		value = again
	}
	s.conditions.ifNoneMatch = asGiven
	return nil
}

// probeIfNoneMatch expects a refusal no later than its second write.
func (s *Store) probeIfNoneMatch(ctx context.Context) error {
	for range 2 {
		if stored, err := s.probeWrite(ctx, (*failure).passing, nil, probeCreated); !stored {
			return err
		}
	}
	return fmt.Errorf("the service ignores If-None-Match on writes, so it would lose pushes: %w", errUnfit)
}

// probeIfMatch looks for a form in which a wrong ETag is refused and the right one is accepted.
func (s *Store) probeIfMatch(ctx context.Context) error {
	for _, form := range etagForms() {
		s.conditions.ifMatch = form
		stored, err := s.probeWrite(ctx, (*failure).passing, new(wrongETag), probeCreated)
		if stored {
			return fmt.Errorf("the service ignores If-Match on writes, so it would lose pushes: %w", errUnfit)
		}
		if err != nil {
			return err
		}
		if works, err := s.probeSwap(ctx); works || err != nil {
			return err
		}
	}
	return fmt.Errorf("the service refuses If-Match with the ETag that it gave, with or without quotes, so no push would succeed: %w", errUnfit)
}

// probeSwap reports whether If-Match can succeed in the current form.
//
// It writes even if the text is already there, which may have been copied from another
// service. But a write that another node has just made in this form will do as well, so
// nodes that start together need not each win a race, or wait out a limit for each key.
func (s *Store) probeSwap(ctx context.Context) (works bool, err error) {
	object := s.prefix + probeObject
	text := probeReplaced
	if s.conditions.ifMatch == unquoted {
		text = probeReplacedUnquoted
	}
	before, err := s.load(ctx, object, store.Absent)
	if err != nil {
		return false, err
	}
	justWritten := func(f *failure) bool {
		return f.status == http.StatusTooManyRequests && string(before.Data) == text
	}
	again := func(f *failure) bool { return f.passing() && !justWritten(f) }
	stored, err := s.probeWrite(ctx, again, s.etag(object, before.Version), text)
	if stored || justWritten(failureOf(err)) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	after, err := s.load(ctx, object, store.Absent)
	return after.Version != before.Version && string(after.Data) == text, err
}

func (s *Store) probeWrite(ctx context.Context, again func(*failure) bool, etag *string, text string) (stored bool, err error) {
	err = s.repeatWhile(ctx, again, func(ctx context.Context) error {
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
