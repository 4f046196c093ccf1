// Package formats opens and upgrades stores that earlier versions wrote, runs the first release beside the
// current program, and checks that newer formats are refused. See docs/understand/formats.md.
//
// A fixture is a zip file, testdata/SET/KIND.zip, that holds:
//
//	expected.json   what the version that wrote it answered, and its credentials
//	store/          an embedded store, or
//	bucket/         a file for each object of a bucket, and with the ledger tier
//	bookies/N/      the directory of each bookie
package formats

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.MainWithoutRaceDetector(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// succeeds returns a command's output, trimmed.
func succeeds(t *testing.T, result harness.Result) string {
	t.Helper()
	return strings.TrimSpace(harness.Succeeds(t, result))
}

func fixtures(t *testing.T) []string {
	paths, err := filepath.Glob("testdata/*/*.zip")
	if err != nil || len(paths) == 0 {
		t.Fatal("there are no fixtures", err)
	}
	return paths
}

func kindOf(fixture string) kind { return kind(strings.TrimSuffix(filepath.Base(fixture), ".zip")) }

func openFixture(t *testing.T, path string) (fs.FS, expected) {
	archive, err := zip.OpenReader(path)
	must(t, err)
	t.Cleanup(func() { archive.Close() })
	data, err := fs.ReadFile(archive, "expected.json")
	must(t, err)
	return archive, harness.Decode[expected](t, data)
}

// saveFixture never replaces one.
func saveFixture(t *testing.T, dir, path string) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	archive := zip.NewWriter(file)
	must(t, archive.AddFS(os.DirFS(dir)))
	must(t, archive.Close())
	must(t, file.Close())
}

func filesIn(t *testing.T, files fs.FS) (names []string) {
	must(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func upload(t *testing.T, dir string, bucket s3test.Bucket) {
	client := bucket.Client()
	for _, name := range filesIn(t, os.DirFS(dir)) {
		data, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		_, err = client.PutObject(t.Context(), &sdk.PutObjectInput{Bucket: &bucket.Name, Key: &name, Body: bytes.NewReader(data)})
		must(t, err)
	}
}

func download(t *testing.T, bucket s3test.Bucket, dir string) {
	client := bucket.Client()
	for pages := sdk.NewListObjectsV2Paginator(client, &sdk.ListObjectsV2Input{Bucket: &bucket.Name}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		must(t, err)
		for _, o := range page.Contents {
			object, err := client.GetObject(t.Context(), &sdk.GetObjectInput{Bucket: &bucket.Name, Key: o.Key})
			must(t, err)
			data, err := io.ReadAll(object.Body)
			must(t, err)
			must(t, object.Body.Close())
			path := filepath.Join(dir, *o.Key)
			must(t, os.MkdirAll(filepath.Dir(path), 0o755))
			must(t, os.WriteFile(path, data, 0o644))
		}
	}
}
