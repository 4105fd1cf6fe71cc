// A job's live graph and figures.
import { findBottleneck, liveVertices, pressed, rateOf, readRates } from '../flow.js'
import { compact, decimal, lags, moment, percent, plural, rate, span, unknown, vertexName, watermark, whole } from '../format.js'
import { Card, Facts, Stat, Stats, Table } from '../parts/blocks.js'
import { Chart } from '../parts/chart.js'
import { Dialog } from '../parts/dialog.js'
import { Graph } from '../parts/graph.js'
import { Empty, Notice } from '../parts/states.js'
import { Ago, Copyable, Meter, SnapshotLink } from '../parts/values.js'
import { html, useState } from '../preact.js'

const loadColumns = [
  ['In', (v) => rate(v.rateIn), 'number'],
  ['Out', (v) => rate(v.isSink ? null : v.rateOut), 'number extra'],
  ['Busy', (v) => html`<${Meter} kind="busy" share=${v.busy} />`, 'number'],
  ['Backpressure', (v) => html`<${Meter} kind="backpressure" share=${v.backpressure} />`, 'number'],
  ['Records in', (v) => whole(v.records_in), 'number extra'],
  ['Watermark', (v) => watermark(v.watermark_ms), 'number extra'],
]

const metricColumns = [
  ['Metric', (m) => html`${m.name} <span class="note">${m.kind}</span>`, 'wraps'],
  ['Value', (m) => decimal(m.value), 'number'],
]

function Subtasks({ vertex, vertices, onClose }) {
  const columns = [['Subtask', (s, index) => html`${index} <span class="note extra">${s.node}</span>`], ...loadColumns]
  const facts = [
    ['UID', vertex.uid && html`<code>${vertex.uid}</code>`],
    ['Inputs', vertex.inputs.map((input) => vertexName(vertices[input])).join(', ')],
    ['Lag', lags(vertex.lag).join(', ')],
    ['Late records', vertex.records_late > 0 && whole(vertex.records_late)],
    ['Skipped records', vertex.records_skipped > 0 && whole(vertex.records_skipped)],
  ]
  return html`
    <${Dialog} wide title=${vertexName(vertex)} onClose=${onClose}>
      <${Facts} of=${facts} />
      ${vertex.subtasks.length
        ? html`<div class="card"><${Table} label="Subtasks" columns=${columns} rows=${vertex.subtasks} /></div>`
        : html`<${Empty} title="No subtask is running" />`}
    <//>`
}

function Bottleneck({ found: { vertex, waited }, onOpen }) {
  const action = html`<button type="button" onClick=${() => onOpen(vertex.index)}>See its subtasks</button>`
  return html`
    <${Notice} tone="warn" title="${vertexName(vertex)} is the bottleneck." action=${action}>
      It is busy ${percent(vertex.busy)} of the time${waited > 0 && `, and its input is held back ${percent(waited)} of the time`}.
    <//>`
}

function Figures({ job, trail }) {
  const marks = job.vertices.map((v) => v.watermark_ms).filter((ms) => ms != null)
  const slowest = marks.length ? Math.min(...marks) : null
  const behind = span(Date.now() - new Date(slowest).getTime())
  const dropped = `${compact(job.records_late)} late, ${compact(job.records_skipped)} skipped`
  return html`
    <${Stats}>
      <${Stat} label="Reading" note="parallelism ${job.parallelism}">${rate(rateOf(trail, (s) => s.read))}<//>
      <${Stat} label="Records read" note=${dropped}>${job.records_in < 1e9 ? whole(job.records_in) : compact(job.records_in)}<//>
      <${Stat} label="Watermark" note=${slowest === null ? 'no event time' : behind !== unknown && `${behind} behind the clock`}>${watermark(slowest)}<//>
      <${Stat} label="Last checkpoint" note="${whole(job.checkpoints_completed)} done, ${whole(job.checkpoints_failed)} failed">
        <${Ago} time=${job.last_checkpoint?.time} />
      <//>
      <${Stat} label="Run time" note=${plural(job.restarts, 'restart')}>${span(new Date(job.ended ?? Date.now()) - new Date(job.started))}<//>
    <//>`
}

const factsOf = (job) => [
  ['Id', html`<${Copyable} text=${job.id} />`],
  ['Version', `${job.version}, on ${job.backend}, with ${plural(job.key_groups, 'key group')}`],
  ['Started', moment(job.started)],
  ['Ended', job.ended && moment(job.ended)],
  ['Nodes', job.nodes.join(', ')],
  ['Checkpoints', job.checkpoints && html`<${Copyable} text=${job.checkpoints} />`],
  ['Last savepoint', job.last_savepoint && html`<${SnapshotLink} path=${job.last_savepoint} />`],
]

export function Overview({ job, trail }) {
  const [opened, open] = useState(null)
  const vertices = liveVertices(job, trail)
  const found = findBottleneck(vertices)
  const rates = readRates(trail)
  const columns = [
    ['Operators', (v) => html`<button type="button" class="link" onClick=${() => open(v.index)}>${vertexName(v)}</button> <span class="note">×${v.parallelism}</span>`, 'main'],
    ...loadColumns,
    ['Lag', (v) => lags(v.lag).join(', ') || unknown, 'number extra'],
  ]
  const legend = vertices.some((v) => v.backpressure >= pressed) && html`<i class="key key-waits" />held back by backpressure`
  return html`
    <${Figures} job=${job} trail=${trail} />
    <${Card} title="Graph" note=${legend}>
      ${found && html`<${Bottleneck} found=${found} onOpen=${open} />`}
      ${job.vertices.map((v) => v.watermark_held_by && html`<${Notice} tone="warn" title="Event time has stalled.">${v.watermark_held_by.message}<//>`)}
      ${vertices.length
        ? html`<${Graph} vertices=${vertices} bottleneck=${found?.vertex.index} onOpen=${open} />`
        : html`<${Empty} title="No graph">This server has not seen the job run.<//>`}
    <//>
    ${vertices.length > 0 && html`<div class="card"><${Table} label="Operators" columns=${columns} rows=${vertices} /></div>`}
    <div class="columns">
      <${Card} title="Throughput" note="while this page is open">
        ${rates.some((r) => r !== null)
          ? html`<${Chart} times=${trail.map((s) => s.time)} series=${[{ label: 'Records read', values: rates }]} format=${rate} />`
          : html`<${Empty} title=${job.state === 'RUNNING' ? 'Measuring…' : 'The job is not running'} />`}
      <//>
      <${Card} title="Details"><${Facts} of=${factsOf(job)} /><//>
    </div>
    ${job.metrics.length > 0 && html`<${Card} title="The job's own metrics"><${Table} label="Metrics" columns=${metricColumns} rows=${job.metrics} /><//>`}
    ${vertices[opened] && html`<${Subtasks} vertex=${vertices[opened]} vertices=${vertices} onClose=${() => open(null)} />`}`
}
