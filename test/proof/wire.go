package proof

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
	"github.com/refkeeper/refkeeper/test/proof/refdb"
)

// push is what a client sends.
type push struct {
	commands []refdb.Command
	pack     []gittest.Entry
	option   string
	// user, if it is set, replaces the usual one.
	user string

	atomic, unauthorized, noReport, noSideband bool
}

func (p push) encode() (body []byte) {
	capabilities := "\x00"
	for name, chosen := range map[string]bool{"atomic": p.atomic, "report-status": !p.noReport, "side-band-64k": !p.noSideband, "push-options": p.option != ""} {
		if chosen {
			capabilities += " " + name
		}
	}
	for _, c := range p.commands {
		body = pktline.AppendLine(body, fmt.Sprintf("%s %s %s%s", format.AppendID(nil, c.Old), format.AppendID(nil, c.New), c.Ref, capabilities))
		capabilities = ""
	}
	body = append(body, pktline.Flush...)
	if p.option != "" {
		body = append(pktline.AppendLine(body, p.option), pktline.Flush...)
	}
	if slices.ContainsFunc(p.commands, func(c refdb.Command) bool { return c.New != object.None }) {
		body = append(body, gittest.RawPack(format, p.pack...)...)
	}
	return body
}

// response is what a node writes.
type response struct{ bytes.Buffer }

func (*response) Flush() error { return nil }

// lines reads packets of text up to a flush.
func lines(r io.Reader) (all []string, err error) {
	for packets := pktline.NewReader(r); ; {
		kind, line, err := packets.Line()
		if err != nil || kind == pktline.KindFlush {
			return all, err
		}
		all = append(all, line)
	}
}

// dataBand reads a sideband up to a flush. A fatal message is an error.
func dataBand(packets *pktline.Reader) (*bytes.Buffer, error) {
	for data := new(bytes.Buffer); ; {
		switch kind, payload, err := packets.Next(); {
		case err != nil || kind == pktline.KindFlush:
			return data, err
		case bytes.HasPrefix(payload, []byte{byte(pktline.Data)}):
			data.Write(payload[1:])
		case !bytes.HasPrefix(payload, []byte{byte(pktline.Progress)}):
			return nil, errors.New(string(payload))
		}
	}
}

// verdicts maps a ref to "ok", or to the reason that its ng gave.
type verdicts map[string]string

// decode returns no verdicts, and no error, for a push that asked for no report.
func (p push) decode(r io.Reader) (results verdicts, err error) {
	if !p.noSideband {
		r, err = dataBand(pktline.NewReader(r))
	}
	if err != nil || p.noReport {
		return nil, err
	}
	report, err := lines(r)
	if err != nil {
		return nil, err
	}
	results = verdicts{}
	for _, line := range report {
		word, rest, _ := strings.Cut(line, " ")
		ref, reason, _ := strings.Cut(rest, " ")
		switch word {
		case "ok":
			results[ref] = word
		case "ng":
			results[ref] = reason
		}
	}
	return results, nil
}

// decodeRefs reads the answer to ls-refs with symrefs and unborn.
func decodeRefs(r io.Reader) (refdb.State, error) {
	state := refdb.State{Refs: refdb.Refs{}}
	listed, err := lines(r)
	for _, line := range listed {
		id, name, _ := strings.Cut(line, " ")
		if head, ok := strings.CutPrefix(name, "HEAD symref-target:"); ok {
			state.Head = head
			continue
		}
		state.Refs[name], err = format.ParseID(id)
		if err != nil {
			break
		}
	}
	return state, err
}

// decodePack reads the answer to a fetch that said done.
func decodePack(r io.Reader) ([]byte, error) {
	packets := pktline.NewReader(r)
	if _, line, err := packets.Line(); line != "packfile" {
		return nil, errors.Join(err, fmt.Errorf("no pack, but %q", line))
	}
	data, err := dataBand(packets)
	if err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}
