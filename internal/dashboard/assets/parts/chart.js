// A chart over time, drawn by uPlot.
import { clock, moment } from '../format.js'
import { html, useLayoutEffect, useRef, useState } from '../preact.js'
import { theme } from '../theme.js'
import { useWidth } from './blocks.js'

const height = 150
const binarySteps = Array.from({ length: 50 }, (_, power) => 2 ** power)

// A canvas cannot use the style sheet's colours until an element has resolved them.
function resolve(element, colour) {
  element.style.color = `var(--${colour})`
  return getComputedStyle(element).color
}

function options(element, { series, format, binary, points }, onHover) {
  const line = { stroke: resolve(element, 'line'), width: 1 }
  const axis = { stroke: resolve(element, 'muted'), font: '11px Inter, system-ui, sans-serif', ticks: { show: false } }
  const strokes = [{ stroke: resolve(element, 'accent'), fill: resolve(element, 'accent-wash') }, { stroke: resolve(element, 'second'), dash: [5, 3] }]
  return {
    width: element.clientWidth,
    height,
    ms: 1,
    padding: [10, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: { range: (_, first, last) => [Math.min(first, last - 10_000), last] },
      y: { range: (_, __, top) => [0, top * 1.15 || 1] },
    },
    axes: [
      { ...axis, size: 26, space: 85, grid: { show: false }, values: (_, times) => times.map(clock) },
      { ...axis, size: 66, space: 28, grid: line, values: (_, values) => values.map(format), ...(binary && { incrs: binarySteps }) },
    ],
    series: [{}, ...series.map((_, i) => ({ ...strokes[i], width: 1.5, points: { show: Boolean(points), size: 4, fill: strokes[i].stroke } }))],
    hooks: { setCursor: [(plot) => onHover(plot.cursor.idx)] },
  }
}

// A Chart has one or two series of { label, values }. Its legend gives the values under the pointer, or else the last.
export function Chart(props) {
  const { times, series, format } = props
  const element = useRef()
  const plot = useRef()
  const width = useWidth(element)
  const scheme = theme.use()
  const [hovered, setHovered] = useState(null)
  const data = [times, ...series.map((s) => s.values)]
  useLayoutEffect(() => {
    plot.current = new uPlot(options(element.current, props, setHovered), data, element.current)
    return () => plot.current.destroy()
  }, [scheme])
  useLayoutEffect(() => {
    if (width) plot.current.setSize({ width, height })
  }, [width])
  useLayoutEffect(() => plot.current.setData(data), [times.length, times.at(-1)])
  const shown = hovered ?? times.length - 1
  return html`
    <figure class="chart">
      <figcaption>
        ${series.map((s, i) => html`<span><i class="key key-${i}" />${s.label} <b>${format(s.values[shown])}</b></span>`)}
        ${hovered !== null && html`<span class="note">${moment(times[hovered])}</span>`}
      </figcaption>
      <div class="plot" ref=${element} aria-hidden="true" />
    </figure>`
}
