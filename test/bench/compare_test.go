package bench

import (
	"flag"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
)

var chart = flag.String("chart", "", "draw the comparison into this SVG file")

// row holds the median rates of Refkeeper, stock git and, if it is installed, Gitea.
type row struct {
	work
	rates []float64
}

func (r row) ratio(gitServer int) float64 { return r.rates[gitServer] / r.rates[stock] }

func BenchmarkCompare(b *testing.B) {
	servers, source := []gitServer{refkeeper(b), stockGit(b)}, history(b)
	if c, ok := gitea(b); ok {
		servers = append(servers, c)
	}
	stages := testbeds(source, servers...)
	var differing []differingRow
	b.Run("differing", func(b *testing.B) { differing = compareDiffering(b, stages) })
	var rows []row
	for _, w := range works {
		b.Run(w.name, func(b *testing.B) {
			var measures []func() float64
			for _, s := range stages {
				measures = append(measures, w.prepare(b, s))
			}
			r := row{w, alternatingMedians(measures...)}
			rows = append(rows, r)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(r.ratio(ours), "times-stock-git")
		})
	}
	fmt.Print(differingTable("Requests that differ", servers, differing), table(servers, rows))
	if *chart != "" {
		must(b, os.WriteFile(*chart, []byte(draw(servers, chartRows(differing, rows))), 0o644))
	}
}

// chartRows puts the requests that differ first and the repeated ones last, and labels both.
func chartRows(differing []differingRow, rows []row) []row {
	var first, cached []row
	for _, r := range differing {
		r.name += ", no two alike"
		first = append(first, r.row)
	}
	for _, r := range rows {
		if r.repeated {
			r.name += " (cached)"
			cached = append(cached, r)
		} else {
			first = append(first, r)
		}
	}
	return append(first, cached...)
}

// table returns the results in Markdown. It lists first-time work and repeated work separately.
func table(servers []gitServer, rows []row) string {
	var out strings.Builder
	for _, repeated := range []bool{false, true} {
		var lines [][]string
		for _, r := range rows {
			if r.repeated == repeated {
				lines = append(lines, r.cells())
			}
		}
		title := map[bool]string{false: "First-time work", true: "Repeated work (cached)"}[repeated]
		out.WriteString(markdown(headings(title, servers), lines))
	}
	return out.String()
}

// headings names the columns that cells fills.
func headings(title string, servers []gitServer) []string {
	names := []string{title}
	for _, server := range servers {
		names = append(names, server.name)
	}
	return append(names, "Times stock git", "Goal")
}

func (r row) cells() []string {
	cells := []string{r.name}
	for _, rate := range r.rates {
		cells = append(cells, r.format(rate))
	}
	goal := ""
	if r.needed > 0 {
		goal = fmt.Sprint(r.needed)
	}
	return append(cells, fmt.Sprintf("%.3g", r.ratio(ours)), goal)
}

// markdown formats a table, or returns nothing if it has no lines.
func markdown(headings []string, lines [][]string) string {
	if len(lines) == 0 {
		return ""
	}
	var out strings.Builder
	fmt.Fprintf(&out, "\n| %s |\n|%s\n", strings.Join(headings, " | "), strings.Repeat("---|", len(headings)))
	for _, cells := range lines {
		fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | "))
	}
	return out.String()
}

// format shows a stock client's workload as a time, and any other as a rate.
func (w work) format(rate float64) string {
	switch {
	case strings.Contains(w.name, "git "):
		return fmt.Sprintf("%.0f ms", 1000/rate)
	case rate < 100:
		return fmt.Sprintf("%.1f/s", rate)
	}
	return fmt.Sprintf("%.0f/s", rate)
}

// draw makes a bar for each server's speed against stock git's, on a logarithmic scale.
func draw(servers []gitServer, rows []row) string {
	const width, axis, decade, top, rowHeight, barHeight = 900, 470, 150, 56, 36, 13
	x := func(ratio float64) float64 { return axis + decade*math.Log10(ratio) }
	height := top + rowHeight*len(rows) + 10
	var out strings.Builder
	text := func(x float64, y int, anchor, color, content string) {
		fmt.Fprintf(&out, `<text x="%.0f" y="%d" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y, anchor, color, content)
	}
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13">`+"\n", width, height)
	fmt.Fprintln(&out, `<title>Speed as a multiple of stock git's</title><rect width="100%" height="100%" fill="#fff"/>`)
	text(10, 20, "start", "#222", "Speed as a multiple of stock git's")
	for _, ratio := range []float64{0.1, 1, 10, 100} {
		fmt.Fprintf(&out, `<path d="M%.0f %dV%d" stroke="#ccc"/>`+"\n", x(ratio), top-6, height-10)
		text(x(ratio), top-12, "middle", "#666", fmt.Sprint(ratio, "×"))
	}
	for i, r := range rows {
		text(10, top+i*rowHeight+18, "start", "#222", r.name)
	}
	for lane, color := range []string{"#0b62a4", "#a85b00"}[:len(servers)-1] {
		c := 2 * lane // Stock git is the axis.
		text(float64(axis+100*lane), 20, "start", color, "■ "+servers[c].name)
		for i, r := range rows {
			y, end := top+i*rowHeight+lane*(barHeight+1), x(r.ratio(c))
			fmt.Fprintf(&out, `<rect x="%.0f" y="%d" width="%.0f" height="%d" fill="%s"/>`+"\n", min(axis, end), y, max(1, math.Abs(end-axis)), barHeight, color)
			text(max(axis, end)+5, y+11, "start", color, fmt.Sprintf("%.3g×", r.ratio(c)))
		}
	}
	return out.String() + "</svg>\n"
}
