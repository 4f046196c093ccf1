package load

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"

	"github.com/klauspost/compress/zlib"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
)

const (
	receivePack = "git-receive-pack"
	blobSize    = 1 << 10
)

// Pusher pushes to a branch of its own. It is not safe for concurrent use.
type Pusher struct {
	Remote
	Ref string
	// Tip is the last commit that the server acknowledged.
	Tip object.ID
	// Blind skips the request for the ref advertisement.
	Blind bool

	random  *rand.ChaCha8
	pack    bytes.Buffer
	deflate *zlib.Writer
}

// Pusher returns a Pusher for a branch that does not exist yet.
func (r Remote) Pusher(branch string) *Pusher {
	deflate, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed) // The level is valid.
	return &Pusher{Remote: r, Ref: "refs/heads/" + branch, random: rand.NewChaCha8(sha256.Sum256([]byte(branch))), deflate: deflate}
}

// Push reads the advertisement, and then pushes one new commit, tree and 1 KiB blob.
func (p *Pusher) Push(ctx context.Context) error {
	if !p.Blind {
		if err := p.expectTip(ctx); err != nil {
			return err
		}
	}
	commit := p.nextPack()
	command := fmt.Sprintf("%s %s %s\x00 report-status side-band-64k quiet", object.SHA1.AppendID(nil, p.Tip), commit, p.Ref)
	body := append(append(pktline.AppendLine(nil, command), pktline.Flush...), p.pack.Bytes()...)
	var report []byte
	err := p.exchange(ctx, receivePack, body, func(payload []byte) error {
		report = append(report, payload[1:]...)
		return nil
	})
	if err == nil && !bytes.Contains(report, []byte("ok "+p.Ref+"\n")) {
		err = fmt.Errorf("the push to %s was not accepted: %q", p.Ref, report)
	}
	if err == nil {
		p.Tip = commit
	}
	return err
}

func (p *Pusher) expectTip(ctx context.Context) error {
	want, seen := fmt.Appendf(nil, "%s %s", p.Tip, p.Ref), p.Tip == object.None
	err := p.exchange(ctx, receivePack, nil, func(payload []byte) error {
		seen = seen || bytes.HasPrefix(payload, want)
		return nil
	})
	if err == nil && !seen {
		return fmt.Errorf("the advertisement lacks %q, which was acknowledged", want)
	}
	return err
}

func (p *Pusher) nextPack() (commit object.ID) {
	var noise [blobSize / 2]byte
	_, _ = p.random.Read(noise[:]) // It cannot fail.
	p.pack.Reset()
	p.pack.WriteString("PACK\x00\x00\x00\x02\x00\x00\x00\x03")
	blob := p.add(object.Blob, hex.AppendEncode(nil, noise[:]))
	text := fmt.Appendf(nil, "tree %s\n", p.add(object.Tree, []byte("100644 file\x00"+blob)))
	if p.Tip != object.None {
		text = fmt.Appendf(text, "parent %s\n", p.Tip)
	}
	const ident = "Load <load@example.com> 1700000000 +0000"
	commit = p.add(object.Commit, append(text, "author "+ident+"\ncommitter "+ident+"\n\nChange the file\n"...))
	sum := sha1.Sum(p.pack.Bytes())
	p.pack.Write(sum[:])
	return commit
}

func (p *Pusher) add(t object.Type, data []byte) object.ID {
	appendHeader(&p.pack, byte(t), len(data))
	appendDeflated(&p.pack, p.deflate, data)
	return hash(t, data)
}
