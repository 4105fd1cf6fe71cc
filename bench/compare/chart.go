package main

import (
	"fmt"
	"html"
	"math"
	"slices"
)

// drawChart gives each ratio to a peer that counts a bar from 1, on a logarithmic scale, with its range and its target.
func drawChart(results []result) []byte {
	const width, left, top, step, perDoubling = 860, 300, 44, 26, 64
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool { return !r.isPeer || r.tooShort })
	x := func(ratio float64) float64 { return left + perDoubling*math.Log2(min(max(ratio, 0.5), 128)) }
	bottom := top + step*len(results)
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="24" font-weight="bold">How many times better weir is. Thin lines are ranges, and red marks are targets.</text>
`, width, bottom+30)
	for ratio := 1.0; ratio <= 128; ratio *= 2 {
		svg = fmt.Appendf(svg, `<path d="M%.0f %dV%d" stroke="#ddd"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle">%v×</text>`+"\n", x(ratio), top, bottom, bottom+18, ratio)
	}
	for i, r := range results {
		y := top + step*i + step/2
		svg = fmt.Appendf(svg, `<text x="12" y="%d">%s</text><path d="M%d %dH%.0f" stroke="#8fb8de" stroke-width="16"/><path d="M%.0f %[4]dH%.0[7]f" stroke="#123"/>`,
			y+4, html.EscapeString(r.label), left, y, x(r.ratio.median), x(r.ratio.least), x(r.ratio.most))
		if r.target > 0 {
			svg = fmt.Appendf(svg, `<path d="M%.0f %dv20" stroke="#c22" stroke-width="2"/>`, x(r.target), y-10)
		}
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s×</text>`+"\n", width-12, y+4, digits(r.ratio.median))
	}
	return append(svg, "</svg>\n"...)
}
