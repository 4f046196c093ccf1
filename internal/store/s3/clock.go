package s3

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/middleware"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
)

var errNoDate = errors.New("the answer has no Date header")

// Now is the Date of the service's answer to a listing of one object.
func (s *Store) Now(ctx context.Context) (now time.Time, err error) {
	input := &sdk.ListObjectsV2Input{Bucket: &s.bucket, Prefix: &s.prefix, MaxKeys: new(int32(1))}
	err = s.repeat(ctx, func(ctx context.Context) error {
		answer, err := s.client.ListObjectsV2(ctx, input)
		if err == nil {
			now, _ = middleware.GetServerTime(answer.ResultMetadata)
		}
		return err
	})
	if err == nil && now.IsZero() {
		err = errNoDate
	}
	return now, readError(ctx, "read the bucket's clock", err)
}
