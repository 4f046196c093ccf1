package status

import (
	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/topk"
	"github.com/refkeeper/refkeeper/internal/server/reqlog"
)

// busiestRows is how many names each table of the busiest shows.
const busiestRows = 10

func busiestTables(busiest *reqlog.Busiest) []figureTable {
	if busiest == nil {
		return nil
	}
	return []figureTable{
		rankingTable("Repositories by requests", []string{"Repository", "Requests"}, busiest.Repositories.Requests, formatInteger),
		rankingTable("Repositories by bytes", []string{"Repository", "Sent"}, busiest.Repositories.Bytes, formatBytes),
		rankingTable("Callers by requests", []string{"Caller", "Requests"}, busiest.Callers.Requests, formatInteger),
		rankingTable("Callers by bytes", []string{"Caller", "Sent"}, busiest.Callers.Bytes, formatBytes),
	}
}

func rankingTable(title string, headings []string, window *topk.Window, format func(float64) string) figureTable {
	table := figureTable{Title: title, Headings: headings}
	for _, item := range window.Top(busiestRows) {
		table.Rows = append(table.Rows, []string{access.Redact(item.Name), format(float64(item.Total))})
	}
	return table
}
