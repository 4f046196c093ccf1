package publish

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/repo/blobs"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/format/reftable"
	"github.com/refkeeper/refkeeper/internal/repo/format/sorted"
)

// These limit the recent ref updates and annotations that a manifest holds itself. Beyond them, they
// move to a stored table. The limits for annotations are low because every manifest repeats them, even
// those of pushes that never read them.
const (
	maxRecentRefs            = 128
	maxRecentRefsSize        = 16 << 10
	maxRecentAnnotations     = 32
	maxRecentAnnotationsSize = 2 << 10
)

func (d *Draft) sealRefs(uploads *blobs.Batch) error {
	if d.refs == nil {
		return nil
	}
	stack, err := d.refs.Stack(d.Format)
	if err != nil {
		return err
	}
	if d.rewriteRefs {
		d.Tables = nil
	}
	d.Tables, d.Recent, err = sealer{
		maxRecords: maxRecentRefs,
		maxSize:    maxRecentRefsSize,
		merge: func(s sorted.Stack, from int) (sorted.Table, error) {
			return reftable.Stack(s).Merge(d.Format, from)
		},
	}.seal(uploads, sorted.Stack(stack), d.Tables)
	return err
}

func (d *Draft) sealAnnotations(ctx context.Context, uploads *blobs.Batch) error {
	isShared := func(table manifest.Blob) bool { return table.Repo != d.Base.Repo }
	switch {
	case d.rewriteRefs && slices.ContainsFunc(d.AnnotationTables, isShared):
		if _, err := d.Annotations(ctx); err != nil {
			return err
		}
		d.AnnotationTables = nil
	case d.annotations == nil || !d.annotations.Changed():
		return nil
	}
	stack, err := d.annotations.Stack()
	if err != nil {
		return err
	}
	d.AnnotationTables, d.RecentAnnotations, err = sealer{
		maxRecords: maxRecentAnnotations,
		maxSize:    maxRecentAnnotationsSize,
		merge: func(s sorted.Stack, from int) (sorted.Table, error) {
			return annotation.Stack(s).Merge(from, d.Horizon)
		},
	}.seal(uploads, sorted.Stack(stack), d.AnnotationTables)
	return err
}

// sealer turns an edited stack of tables into the fields of a manifest.
type sealer struct {
	// maxRecords and maxSize limit the table that the manifest holds itself.
	maxRecords, maxSize int
	// merge returns one table that can replace s[from:].
	merge func(s sorted.Stack, from int) (sorted.Table, error)
}

// seal is given a stack whose first tables are stored. It keeps the rest in the manifest while they
// are small. Otherwise it merges them into a new table, together with enough of the newest stored
// tables to keep the stack short.
func (s sealer) seal(uploads *blobs.Batch, stack sorted.Stack, stored []manifest.Blob) (tables []manifest.Blob, recent string, err error) {
	from := len(stored)
	top, err := s.merge(stack, from)
	if err != nil {
		return nil, "", err
	}
	if top.Len() <= s.maxRecords && len(top.Raw()) <= s.maxSize {
		return stored, top.Raw(), nil
	}
	stack = append(stack[:from], top)
	if lower := stack.MergeStart(); lower < from {
		from = lower
		top, err = s.merge(stack, from)
		if err != nil {
			return nil, "", err
		}
	}
	tables = stored[:from:from]
	if top.Len() > 0 {
		tables = append(tables, uploads.Table(top))
	}
	return tables, "", nil
}
