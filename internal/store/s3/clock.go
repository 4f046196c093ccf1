package s3

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/middleware"
)

var errNoDate = errors.New("the service's answer has no Date header: let that header through any proxy in front of it")

// Now is the Date of the service's answer to a listing of one object. A service
// that refuses the listing because the clocks are far apart has told its time too.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	now, err := s.date(ctx)
	return now, readError(ctx, "read the bucket's clock", err)
}

func (s *Store) date(ctx context.Context) (time.Time, error) {
	page, err := s.page(ctx, s.smallestListing())
	if err != nil {
		refusal := failureOf(err)
		now, dateErr := http.ParseTime(refusal.header.Get("Date"))
		if refusal.code == "RequestTimeTooSkewed" && dateErr == nil {
			return now, nil
		}
		return time.Time{}, err
	}
	now, ok := middleware.GetServerTime(page.ResultMetadata)
	if !ok {
		return time.Time{}, errNoDate
	}
	return now, nil
}
