package load

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
)

const uploadPack = "git-upload-pack"

// Poll reads the capabilities and then the refs under a prefix. It returns the refs' ids by name.
func (r Remote) Poll(ctx context.Context, prefix string) (map[string]string, error) {
	if err := r.exchange(ctx, uploadPack, nil, func([]byte) error { return nil }); err != nil {
		return nil, err
	}
	refs := map[string]string{}
	err := r.exchange(ctx, uploadPack, gittest.Command("ls-refs", "peel", "symrefs", "ref-prefix "+prefix), func(payload []byte) error {
		if fields := strings.Fields(string(payload)); len(fields) >= 2 {
			refs[fields[1]] = fields[0]
		}
		return nil
	})
	if err == nil && len(refs) == 0 {
		err = fmt.Errorf("there is no ref under %s", prefix)
	}
	return refs, err
}

// Fetch calls Poll, and fetches every ref that it found, adding arguments such as "have" lines. It returns the
// object count from the pack's header.
func (r Remote) Fetch(ctx context.Context, prefix string, arguments ...string) (objects int, err error) {
	refs, err := r.Poll(ctx, prefix)
	if err != nil {
		return 0, err
	}
	var wants []string
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		wants = append(wants, "want "+refs[name])
	}
	pack, err := r.FetchPack(ctx, append(wants, arguments...)...)
	return pack.Objects, err
}

// Pack describes a pack that was fetched.
type Pack struct {
	// Objects is the count in the pack's header.
	Objects int
	Bytes   int64
}

// FetchPack sends one fetch command, whose arguments include the "want" lines. It does not unpack the answer.
func (r Remote) FetchPack(ctx context.Context, arguments ...string) (Pack, error) {
	const headerSize = 12
	lines := slices.Concat([]string{"thin-pack", "no-progress", "include-tag", "ofs-delta"}, arguments, []string{"done"})
	var header []byte
	var size int64
	err := r.exchange(ctx, uploadPack, gittest.Command("fetch", lines...), func(payload []byte) error {
		if data, ok := bytes.CutPrefix(payload, []byte{byte(pktline.Data)}); ok {
			header = append(header, data[:min(len(data), headerSize-len(header))]...)
			size += int64(len(data))
			if r.Packs != nil {
				r.Packs.Write(data)
			}
		}
		return nil
	})
	if err != nil || len(header) < headerSize || !bytes.HasPrefix(header, []byte("PACK")) {
		return Pack{}, errors.Join(err, errors.New("the fetch brought no whole pack"))
	}
	return Pack{Objects: int(binary.BigEndian.Uint32(header[8:])), Bytes: size}, nil
}
