package s3

import (
	"context"
	"fmt"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/refkeeper/refkeeper/internal/store"
)

const unknownSize = -1

// stream reads the bytes of an object from at up to end with one GET, and with
// another from where it stands whenever the answer breaks off.
type stream struct {
	store   *Store
	ctx     context.Context
	object  string
	at, end int64
	// size is that of the whole object. The first answer settles it.
	size int64
	body io.ReadCloser
}

func (r *stream) connect(ctx context.Context) error {
	answer, err := r.store.client.GetObject(ctx, &sdk.GetObjectInput{
		Bucket: &r.store.bucket, Key: &r.object, Range: new(fmt.Sprintf("bytes=%d-%d", r.at, r.end-1)),
	})
	if err != nil {
		return err
	}
	first, size, err := placeOf(answer)
	if err == nil && (first != r.at && size > 0 || r.size != unknownSize && size != r.size) {
		err = fmt.Errorf("%w: asked for byte %d on, and got byte %d on of an object of %d", store.ErrCorrupt, r.at, first, size)
	}
	if err != nil {
		answer.Body.Close()
		return err
	}
	r.body, r.size, r.end = answer.Body, size, min(r.end, size)
	return nil
}

// placeOf returns where an answer begins in its object, and the object's size.
func placeOf(answer *sdk.GetObjectOutput) (first, size int64, err error) {
	if answer.ContentRange == nil && answer.ContentLength != nil {
		return 0, *answer.ContentLength, nil
	}
	header := aws.ToString(answer.ContentRange)
	if _, err := fmt.Sscanf(header, "bytes %d-%d/%d", &first, new(int64), &size); err != nil {
		return 0, 0, fmt.Errorf("bad Content-Range %q: %w", header, err)
	}
	return first, size, nil
}

// Read starts with a full set of attempts, so only breaks without progress add up.
func (r *stream) Read(p []byte) (n int, err error) {
	if r.at >= r.end {
		return 0, io.EOF
	}
	err = r.store.repeat(r.ctx, func(ctx context.Context) (err error) {
		n, err = r.readOnce(ctx, p[:min(int64(len(p)), r.end-r.at)])
		return err
	})
	return n, err
}

func (r *stream) readOnce(ctx context.Context, p []byte) (int, error) {
	if r.body == nil {
		if err := r.connect(ctx); err != nil {
			return 0, err
		}
	}
	n, err := r.body.Read(p)
	r.at += int64(n)
	if err != nil {
		r.Close()
	}
	switch {
	case n > 0:
		return n, nil
	case err == io.EOF:
		return 0, io.ErrUnexpectedEOF
	}
	return 0, err
}

func (r *stream) Close() error {
	if r.body != nil {
		r.body.Close()
		r.body = nil
	}
	return nil
}
