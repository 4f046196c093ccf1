package api

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/service/contents"
)

// describeMode returns a mode in octal, or "" for a missing file.
func describeMode(m object.Mode) string {
	if m == 0 {
		return ""
	}
	return fmt.Sprintf("%06o", m)
}

func describeEntry(e contents.Entry) api.TreeEntry {
	return api.TreeEntry{Name: e.Name, Type: e.Type().String(), Mode: describeMode(e.Mode), ID: e.ID.String(), Size: e.Size}
}

func listTree(c *call) (result api.Tree, err error) {
	revision, page, err := c.pageAt(c.reader.Resolve)
	if err != nil {
		return result, err
	}
	recursive, err := c.boolean("recursive")
	if err != nil {
		return result, err
	}
	list := c.reader.List
	if recursive {
		list = c.reader.ListRecursive
	}
	dir, err := c.reader.Stat(c.Ctx, revision, c.path)
	if err != nil {
		return result, err
	}
	entries, more, err := list(c.Ctx, dir, page)
	return api.Tree{
		ID: dir.ID.String(), Entries: describeEach(entries, describeEntry), Next: nextCursor(more, page.Skip+len(entries), revision),
	}, err
}

func getRaw(c *call) error {
	path, err := contents.ParsePath(c.Request.PathValue("path"))
	if err != nil {
		return err
	}
	revision, err := c.reader.Resolve(c.Ctx, c.Query("rev"))
	if err != nil {
		return err
	}
	file, err := c.reader.File(c.Ctx, revision, path)
	if err != nil {
		return err
	}
	download := httpio.Download{Name: file.Name, Size: file.Size, ETag: `"` + file.ID.String() + `"`}
	return download.Send(c.Exchange, func(w io.Writer) error { return c.reader.WriteFile(c.Ctx, file, w) })
}

func getFiles(c *call) (result api.Files, err error) {
	texts := c.Request.URL.Query()["path"]
	if len(texts) == 0 || len(texts) > api.MaxFiles {
		return result, fmt.Errorf(`%w: give "path" once for each of 1 to %d files`, httpio.ErrBadRequest, api.MaxFiles)
	}
	paths := make([]contents.Path, len(texts))
	for i, text := range texts {
		if paths[i], err = contents.ParsePath(text); err != nil {
			return result, err
		}
	}
	revision, page, err := c.pageAt(c.reader.Resolve)
	if err != nil {
		return result, err
	}
	if page.Skip >= len(paths) {
		return result, errBadCursor
	}
	c.MarkDownload()
	files, err := c.reader.ReadFiles(c.Ctx, revision, paths[page.Skip:])
	done := page.Skip + len(files)
	return api.Files{Rev: revision.String(), Files: describeEach(files, describeFile), Next: nextCursor(done < len(paths), done, revision)}, err
}

func describeFile(f contents.FileContent) api.File {
	file := api.File{Path: f.Path.String(), Mode: describeMode(f.Mode), ID: f.ID.String(), Size: f.Size}
	switch {
	case f.Err != nil:
		file.Error = httpio.Classify(f.Err).Code
		file.Message = f.Err.Error()
	case utf8.Valid(f.Content) && !slices.Contains(f.Content, 0):
		file.Content = new(string(f.Content))
	default:
		file.ContentBase64 = f.Content
	}
	return file
}

func getArchive(c *call) (err error) {
	archive := contents.Archive{Path: c.path}
	revision := c.Query("rev")
	if archive.Format, err = contents.ParseArchiveFormat(c.Query("format")); err != nil {
		return err
	}
	if archive.Prefix, err = contents.ParsePath(c.Query("prefix")); err != nil {
		return err
	}
	if archive.LFS, err = c.boolean("lfs"); err != nil {
		return err
	}
	if archive.Commit, err = c.reader.ResolveCommit(c.Ctx, revision); err != nil {
		return err
	}
	download := httpio.Download{Name: archiveName(c.reader, revision) + "." + string(archive.Format), Type: archive.Format.MediaType()}
	return download.Send(c.Exchange, func(w io.Writer) error { return c.reader.WriteArchive(c.Ctx, archive, w) })
}

// archiveName returns a name such as "app-feature-x", for the branch feature/x of team/app.
func archiveName(r *contents.Reader, revision string) string {
	revision = refname.Trim(revision)
	if revision == "" || revision == "HEAD" {
		revision = r.Head
	}
	_, name, _ := strings.Cut(r.Name, "/")
	short := strings.TrimPrefix(strings.TrimPrefix(revision, refname.Branches), refname.Tags)
	return name + "-" + strings.ReplaceAll(short, "/", "-")
}
