package protocol

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
)

// maxOptionBytes bounds a push's options, which the history keeps.
const maxOptionBytes = 1 << 20

// Push is the part of a receive-pack request that comes before the pack.
type Push struct {
	Format   object.Format
	Commands []Command
	Options  []string
	// Shallow says that the client's history is cut off.
	Shallow bool

	// The capabilities that the client chose.
	Report, Sideband, Atomic, Quiet bool
	hasOptions, reportsOptions      bool
}

// Command asks to move a ref from Old to New. If Old is None it creates the ref, and if New is None
// it deletes the ref.
type Command struct {
	Ref      string
	Old, New object.ID
}

// ReadPush reads up to the first byte of the pack. Even with an error it returns
// the capabilities read so far, which say how to report that error to the client.
func ReadPush(r io.Reader, maxCommands int) (*Push, error) {
	p := &Push{Format: object.SHA1}
	packets := pktline.NewReader(r)
	err := readToFlush(packets, func(line string) error {
		if strings.HasPrefix(line, "shallow ") {
			p.Shallow = true
			return nil
		}
		if err := p.addCommand(line); err != nil {
			return err
		}
		if len(p.Commands) > maxCommands {
			return fmt.Errorf("%w: it has more than %d commands", ErrTooLarge, maxCommands)
		}
		return nil
	})
	if err != nil || !p.hasOptions {
		return p, err
	}
	return p, p.readOptions(packets)
}

func (p *Push) addCommand(line string) error {
	line, capabilities, _ := strings.Cut(line, "\x00")
	if len(p.Commands) == 0 {
		if err := p.parseCapabilities(capabilities); err != nil {
			return err
		}
	}
	oldText, rest, _ := strings.Cut(line, " ")
	newText, ref, _ := strings.Cut(rest, " ")
	oldID, oldErr := p.Format.ParseID(oldText)
	newID, newErr := p.Format.ParseID(newText)
	if oldErr != nil || newErr != nil || ref == "" {
		return malformed("expected two "+string(p.Format)+" ids and a ref, got", line)
	}
	p.Commands = append(p.Commands, Command{Ref: strings.Clone(ref), Old: oldID, New: newID})
	return nil
}

func (p *Push) parseCapabilities(capabilities string) (err error) {
	for capability := range strings.FieldsSeq(capabilities) {
		switch name, value, _ := strings.Cut(capability, "="); name {
		case "report-status":
			p.Report = true
		case "report-status-v2":
			p.Report = true
			p.reportsOptions = true
		case "side-band-64k":
			p.Sideband = true
		case "atomic":
			p.Atomic = true
		case "quiet":
			p.Quiet = true
		case "push-options":
			p.hasOptions = true
		case "object-format":
			if p.Format, err = object.ParseFormat(value); err != nil {
				return fmt.Errorf("%w: %w", ErrMalformed, err)
			}
		}
	}
	return nil
}

func (p *Push) readOptions(packets *pktline.Reader) error {
	size := 0
	return readToFlush(packets, func(option string) error {
		size += len(option) + 1
		if size > maxOptionBytes {
			return fmt.Errorf("%w: the push options take more than %d bytes", ErrMalformed, maxOptionBytes)
		}
		p.Options = append(p.Options, option)
		return nil
	})
}

// HasPack reports whether a pack follows, which it does unless every command deletes a ref.
func (p *Push) HasPack() bool {
	return slices.ContainsFunc(p.Commands, func(c Command) bool { return c.New != object.None })
}

// WriteReport writes the status report, before any sideband framing. unpackError is empty if the
// pack was good. refusal gives the reason for each command, and "" for one that was applied. rewritten gives those
// fields of an applied command in which the server did something else than was asked, for a client that can be told.
func (p *Push) WriteReport(w io.Writer, unpackError string, refusal func(command int) string, rewritten func(command int) Command) error {
	out := packetWriter{w: w}
	option := func(name, value string) {
		if p.reportsOptions && value != "" {
			out.line("option ", name, " ", value)
		}
	}
	out.line("unpack ", cmp.Or(unpackError, "ok"))
	for i, command := range p.Commands {
		if reason := refusal(i); reason != "" {
			out.line("ng ", command.Ref, " ", reason)
			continue
		}
		out.line("ok ", command.Ref)
		done := rewritten(i)
		option("refname", done.Ref)
		option("old-oid", done.Old.String())
		option("new-oid", done.New.String())
	}
	return out.finish()
}
