package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/internal/git/protocol"
)

const jsonFlag = "json"

func addJSONFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().Bool(jsonFlag, false, "print JSON")
}

func asJSON(cmd *cobra.Command) bool {
	asked, _ := cmd.Flags().GetBool(jsonFlag)
	return asked
}

// show prints value as JSON if that was asked for, and otherwise what text writes.
func show[T any](cmd *cobra.Command, value T, text func(t *table)) error {
	if asJSON(cmd) {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	t := newTable(cmd.OutOrStdout())
	text(t)
	return t.Flush()
}

// table aligns rows. Whatever users typed stays in its cell.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) *table { return &table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (t *table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = protocol.OneLine(cell)
	}
	_, _ = io.WriteString(t, strings.TrimRight(strings.Join(cells, "\t"), " ")+"\n") // Flush reports it.
}

func (t *table) linef(format string, args ...any) { t.row(fmt.Sprintf(format, args...)) }

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
