// A picture of key groups: one panel for each subtask and one bar for each group, all on one scale.
import { compact, most, percent, plural, sum, whole } from '../format.js'
import { html } from '../preact.js'
import { imbalance, rangesOf } from '../skew.js'

// With more groups than this, a bar stands for the fullest of several.
const mostBars = 512

const naming = (first, count) => (count === 1 ? `Group ${first}` : `Groups ${first}–${first + count - 1}`)

function Range({ range, top, total, step, hot }) {
  const bars = Array.from({ length: Math.ceil(range.counts.length / step) }, (_, i) => {
    const [first, counts] = [range.first + i * step, range.counts.slice(i * step, (i + 1) * step)]
    return { name: naming(first, counts.length), count: most(counts), hot: hot.find((h) => h.group >= first && h.group < first + counts.length) }
  })
  const heightOf = (bar) => (bar.count ? Math.max(2, (bar.count / top) * 100) : 0)
  return html`
    <li class=${bars.some((bar) => bar.hot) ? 'hot' : ''}>
      <div class="bars" aria-hidden="true">
        ${bars.map((bar) => html`<span class=${bar.hot ? 'hot' : ''} title="${bar.name}: ${whole(bar.count)}"><i style=${{ height: `${heightOf(bar)}%` }} /></span>`)}
      </div>
      <div><span>Subtask ${range.subtask}</span> <b>${percent(sum(range.counts) / total)}</b></div>
      <div class="note">${naming(range.first, range.counts.length)}</div>
    </li>`
}

export function KeyGroups({ title, groups, counts, hot, whenEmpty }) {
  const ranges = rangesOf(groups, counts)
  const [total, top, step] = [sum(counts), most(counts), Math.ceil(counts.length / mostBars)]
  const balance = ranges.length > 1 ? `; the fullest subtask has ${imbalance(ranges).toFixed(1)}× the average` : ''
  return html`
    <figure class="keygroups" aria-label=${title}>
      <figcaption>
        <b>${title}</b>
        <span class="note">${total ? `Up to ${compact(top)} in a group, of ${plural(counts.length, 'group')}${balance}` : whenEmpty}</span>
      </figcaption>
      ${total > 0 && html`<ol>${ranges.map((range) => html`<${Range} range=${range} top=${top} total=${total} step=${step} hot=${hot} />`)}</ol>`}
    </figure>`
}
