package s3

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/refkeeper/refkeeper/internal/store"
)

var errNoListing = errors.New("the answer is not a whole listing")

// List implements store.Immutable.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[store.Entry, error] {
	return s.list(ctx, immutableSpace, prefix)
}

// Keys implements store.Mutable.
func (s *Store) Keys(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return store.KeysOf(s.list(ctx, mutableSpace, prefix))
}

// ListPage implements store.Immutable.
func (s *Store) ListPage(ctx context.Context, prefix, after string, limit int) ([]store.Entry, error) {
	return s.page(ctx, immutableSpace, prefix, after, limit)
}

// KeysPage implements store.Mutable.
func (s *Store) KeysPage(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	return store.KeysOfPage(s.page(ctx, mutableSpace, prefix, after, limit))
}

// page reads the whole listing of a directory bucket, which lists in no order and does not take StartAfter.
func (s *Store) page(ctx context.Context, space, prefix, after string, limit int) ([]store.Entry, error) {
	if s.directoryBucket() {
		return store.SelectPage(s.list(ctx, space, prefix), after, limit)
	}
	input := sdk.ListObjectsV2Input{MaxKeys: new(int32(limit))}
	if after >= prefix && after != "" {
		if !strings.HasPrefix(after, prefix) { // Every key with the prefix sorts before it.
			return nil, ctx.Err()
		}
		input.StartAfter = new(s.prefix + space + after)
	}
	return store.TakePage(s.listWith(ctx, space, prefix, input), limit)
}

func (s *Store) list(ctx context.Context, space, prefix string) iter.Seq2[store.Entry, error] {
	return s.listWith(ctx, space, prefix, sdk.ListObjectsV2Input{})
}

// listWith yields keys in the bucket's own order. It skips objects that no key could name, such as the
// folder markers that storage consoles make.
func (s *Store) listWith(ctx context.Context, space, prefix string, options sdk.ListObjectsV2Input) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		input := new(options)
		input.Bucket = &s.bucket
		input.Prefix = new(s.listPrefix(space + prefix))
		for more := true; more; {
			page, err := s.listPage(ctx, input)
			if err != nil {
				yield(store.Entry{}, readError(ctx, "list "+space+prefix, err))
				return
			}
			for _, object := range page.Contents {
				key, ours := strings.CutPrefix(aws.ToString(object.Key), s.prefix+space)
				wanted := ours && strings.HasPrefix(key, prefix) && store.CheckKey(key) == nil
				if wanted && !yield(store.Entry{Key: key, Size: aws.ToInt64(object.Size)}, nil) {
					return
				}
			}
			more = aws.ToBool(page.IsTruncated)
			input.ContinuationToken = page.NextContinuationToken
		}
	}
}

// listPrefix returns the prefix to request. A directory bucket lists only whole directories.
func (l location) listPrefix(prefix string) string {
	if l.directoryBucket() {
		prefix = prefix[:strings.LastIndex(prefix, "/")+1]
	}
	return l.prefix + prefix
}

// smallestListing asks for one object, under a prefix that is a whole directory.
func (l location) smallestListing() *sdk.ListObjectsV2Input {
	return &sdk.ListObjectsV2Input{Bucket: &l.bucket, Prefix: new(l.prefix + mutableSpace), MaxKeys: new(int32(1))}
}

func (s *Store) listPage(ctx context.Context, input *sdk.ListObjectsV2Input) (page *sdk.ListObjectsV2Output, err error) {
	err = s.retry(ctx, func(ctx context.Context) (err error) {
		page, err = s.client.ListObjectsV2(ctx, input)
		if err != nil {
			return err
		}
		// The SDK reads an empty body, or any web page, as an empty bucket.
		if page.IsTruncated == nil || (*page.IsTruncated && aws.ToString(page.NextContinuationToken) == "") {
			return errNoListing
		}
		return nil
	})
	return page, err
}
