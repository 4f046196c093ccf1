package s3

import (
	"errors"
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/internal/store"
)

// maxPrefixSize lets the longest key fit S3's 1,024 bytes for a name.
const maxPrefixSize = 1024 - len("/"+immutableSpace) - store.MaxKeySize

// location is the part of a bucket that a store occupies.
type location struct {
	bucket string
	// prefix is empty or ends with a slash.
	prefix string
}

func parseLocation(url string) (location, error) {
	const nameRule = "use only letters, digits, '.', '_' and '-'"
	scheme, path, _ := strings.Cut(strings.TrimSpace(url), "://")
	bucket, prefix, _ := strings.Cut(strings.TrimRight(path, "/"), "/")
	switch {
	case strings.Contains(url, "@"): // It may hold a secret, so it is not quoted.
		return location{}, errors.New("a bucket URL cannot hold '@': put credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case strings.ContainsAny(url, "?#"):
		return location{}, errors.New("a bucket URL takes no options: set AWS_ENDPOINT_URL and AWS_REGION instead")
	case !strings.EqualFold(scheme, "s3") || bucket == "":
		return location{}, fmt.Errorf("%q names no bucket: write s3://BUCKET or s3://BUCKET/PREFIX", url)
	case strings.Contains(bucket, ":"):
		return location{}, fmt.Errorf("%q names a host: write s3://BUCKET/PREFIX and put the address in AWS_ENDPOINT_URL", url)
	case !store.ValidPart(bucket):
		return location{}, fmt.Errorf("bad bucket name %q: %s", bucket, nameRule)
	case prefix == "":
		return location{bucket: bucket}, nil
	case len(prefix) > maxPrefixSize:
		return location{}, fmt.Errorf("the bucket prefix has %d bytes: use at most %d", len(prefix), maxPrefixSize)
	case store.CheckKey(prefix) != nil:
		return location{}, fmt.Errorf("bad bucket prefix %q: between single slashes, %s", prefix, nameRule)
	}
	return location{bucket, prefix + "/"}, nil
}

// directoryBucket reports whether the bucket is one of S3 Express, whose names have a fixed suffix.
func (l location) directoryBucket() bool { return strings.HasSuffix(l.bucket, "--x-s3") }

func (l location) String() string {
	return strings.TrimSuffix("s3://"+l.bucket+"/"+l.prefix, "/")
}
