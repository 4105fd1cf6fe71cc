// A job's last comparison with other code.
import { jobPath } from '../api.js'
import { ago, baseName, moment, plural, unknown, whole } from '../format.js'
import { Card, Stat, Stats, Table } from '../parts/blocks.js'
import { Empty, Loaded, NeedsFullToken, Notice } from '../parts/states.js'
import { Badge } from '../parts/values.js'
import { usePoll } from '../poll.js'
import { html } from '../preact.js'

const presences = { added: ['info', 'New'], incomparable: ['warn', 'Not compared'] }
const sinkPresences = { ...presences, removed: ['bad', 'Removed'] }
const statePresences = { ...presences, removed: ['warn', 'Dropped'] }

function Outcome({ special, differences }) {
  const [tone, text, icon] = special ?? (differences > 0 ? ['bad', 'Differs'] : ['good', 'The same', 'done'])
  return html`<${Badge} tone=${tone} icon=${icon}>${text}<//>`
}

const Fields = ({ of }) =>
  [['Added', of.added_fields], ['Removed', of.removed_fields], ['Renamed', of.renamed_fields]]
    .map(([what, fields]) => fields && html`<div class="note">${what} fields: ${fields.join(', ')}</div>`)

const sinkColumns = [
  ['Sink', (s) => html`${s.uid}<${Fields} of=${s} />`, 'main'],
  ['The same', (s) => whole(s.same), 'number'],
  ['Only old', (s) => whole(s.only_old), 'number'],
  ['Only new', (s) => whole(s.added_results ?? s.only_new), 'number'],
  ['Outcome', (s) => html`<${Outcome} special=${sinkPresences[s.presence]} differences=${s.only_old + s.only_new} />`],
]

const stateName = (s) => `${s.uid} · ${s.state}`

const stateColumns = [
  ['State', (s) => html`${stateName(s)}<${Fields} of=${s} />`, 'main'],
  ['Keys that differ', (s) => (s.presence === 'both' ? whole(s.differing_keys) : unknown), 'number'],
  ['Outcome', (s) => html`<${Outcome} special=${statePresences[s.presence]} differences=${s.differing_keys} />`],
]

// A side that lacks a result or an entry has no value at all, which is not the same as null.
const Value = ({ of }) => (of === undefined ? unknown : html`<code class="prose">${JSON.stringify(of)}</code>`)

const keyColumn = ['Key', (s) => html`<${Value} of=${s.key} /> ${s.subkey !== undefined && html`<${Value} of=${s.subkey} />`}`]

const sampleColumns = [
  ['Old', (s) => html`<${Value} of=${s.old} />`],
  ['New', (s) => html`<${Value} of=${s.new} />`],
  ['Fields that differ', (s) => s.fields?.map((f) => html`<div>${f.field}: <${Value} of=${f.old} /> → <${Value} of=${f.new} /></div>`)],
]

function Samples({ title, samples }) {
  if (samples.length === 0) return null
  const columns = samples[0].key === undefined ? sampleColumns : [keyColumn, ...sampleColumns]
  return html`<${Card} title=${title}><${Table} label=${title} columns=${columns} rows=${samples} /><//>`
}

const Last = ({ comparison: c }) => html`
  <${Notice} tone=${c.same ? 'done' : 'bad'} role="status" title=${c.same ? 'Nothing differs.' : 'The two versions differ.'}>
    ${[`Old: ${c.old}`, `new: ${c.new}`, ...c.changes].join('; ')}
  <//>
  ${c.notes.map((note) => html`<${Notice} tone="warn" title="Note.">${note}<//>`)}
  <${Stats}>
    <${Stat} label="Compared" note=${moment(c.time)}>${ago(c.time)}<//>
    <${Stat} label="Input" note="after ${c.from ? baseName(c.from) : 'empty state'}">${plural(c.records, 'record')}<//>
  <//>
  <${Card} title="Results"><${Table} label="Results" columns=${sinkColumns} rows=${c.sinks} /><//>
  ${c.sinks.map((s) => html`<${Samples} title="Samples of ${s.uid}" samples=${s.samples} />`)}
  ${c.states.length > 0 && html`<${Card} title="States"><${Table} label="States" columns=${stateColumns} rows=${c.states} /><//>`}
  ${c.states.map((s) => html`<${Samples} title="Samples of ${stateName(s)}" samples=${s.samples} />`)}`

const none = html`<${Empty} title="No comparison yet"><code>weir compare</code> shows how new code would differ from the job's, before it is deployed.<//>`

export function Comparison({ server, job }) {
  const history = usePoll(server.read_only ? null : jobPath(job.id, '/history'), 3000)
  if (server.read_only) return html`<${NeedsFullToken} what="the comparison, which holds samples of the job's results" />`
  return html`<${Loaded} poll=${history}>${({ last_comparison: last }) => (last ? html`<${Last} comparison=${last} />` : none)}<//>`
}
