// A job's state: its size for each operator, and how it falls on key groups.
import { jobPath } from '../api.js'
import { bytes, most, percent, plural, span, sum, whole } from '../format.js'
import { Card, Table } from '../parts/blocks.js'
import { KeyGroups } from '../parts/keygroups.js'
import { Empty, Loaded, Notice } from '../parts/states.js'
import { Badge } from '../parts/values.js'
import { usePoll, useTrail } from '../poll.js'
import { html, useMemo, useState } from '../preact.js'
import { findHotGroups, judgeRecords } from '../skew.js'

// A minute of polls.
const trailLength = 30

const nameOf = (operator) => operator.name || operator.uid
const recordsOf = (operator) => operator.groups.map((group) => group.records)

function judge(operator, trail) {
  const { records, isRecent, hot } = judgeRecords(recordsOf(operator), trail[0].records.get(operator.uid))
  const entries = operator.groups.map((group) => group.entries)
  const period = isRecent ? `in the last ${span(trail.at(-1).time - trail[0].time)}` : 'in this attempt'
  return { ...operator, period, records, groupEntries: entries, hot, heavy: findHotGroups(entries) }
}

const shares = (found, operator, what) =>
  found.map(({ group, share }) => `Key group ${group}, on subtask ${operator.groups[group].subtask}, has ${percent(share)} of the ${what}.`).join(' ')

const Distribution = ({ operator: o }) => html`
  <${Card} title="Key groups of ${nameOf(o)}">
    ${o.hot.length > 0 && html`
      <${Notice} tone="warn" title="A key is hot.">${shares(o.hot, o, 'records')} A group is never split, so more parallelism will not spread it.<//>`}
    ${o.heavy.length > 0 && html`<${Notice} tone="warn" title="State is skewed.">${shares(o.heavy, o, 'entries')}<//>`}
    <${KeyGroups} title="Records ${o.period}" groups=${o.groups} counts=${o.records} hot=${o.hot} whenEmpty="None have been sampled" />
    <${KeyGroups} title="Entries at the last checkpoint" groups=${o.groups} counts=${o.groupEntries} hot=${o.heavy} whenEmpty="None" />
  <//>`

function Operators({ state }) {
  const trail = useTrail(state, trailLength, ({ operators }) => ({ records: new Map(operators.map((o) => [o.uid, recordsOf(o)])) }))
  const operators = useMemo(() => state.operators.map((o) => judge(o, trail)), [state])
  const [chosen, choose] = useState(null)
  const keyed = operators.filter((o) => o.groups.length > 0)
  const shown = keyed.find((o) => o.uid === chosen) ?? keyed.find((o) => o.hot.length + o.heavy.length > 0) ?? keyed[0]
  const largest = most(operators.map((o) => o.bytes)) || 1
  const Name = (o) => html`
    ${o.groups.length ? html`<button type="button" class="link" aria-pressed=${o === shown} onClick=${() => choose(o.uid)}>${nameOf(o)}</button>` : nameOf(o)}
    ${' '}<span class="note">×${o.parallelism}</span> ${o.hot.length > 0 && html`<${Badge} tone="warn">Hot key<//>`}
    ${o.heavy.length > 0 && html` <${Badge} tone="warn">Skewed<//>`}`
  const columns = [
    ['Operator', Name, 'wraps'],
    ['States', (o) => o.states.map((s) => html`<div>${s.name} <span class="note">${s.kind !== s.name && `${s.kind}, `}${plural(s.entries, 'entry', 'entries')}</span></div>`), 'wraps extra'],
    ['Entries', (o) => whole(o.entries), 'number'],
    ['Size', (o) => html`<span class="meter size"><span class="track"><i style=${{ width: percent(o.bytes / largest) }} /></span><span>${bytes(o.bytes)}</span></span>`, 'number'],
  ]
  const totals = `${bytes(sum(operators.map((o) => o.bytes)))} and ${plural(sum(operators.map((o) => o.entries)), 'entry', 'entries')}`
  if (operators.length === 0) return html`<${Empty} title="No state to show">It appears once the job has run.<//>`
  return html`
    ${shown && html`<${Distribution} operator=${shown} />`}
    <${Card} title="Size by operator" note=${state.checkpoint ? `${totals} at checkpoint ${state.checkpoint}` : 'known after the first checkpoint'}>
      <${Table} label="State" columns=${columns} rows=${operators} rowKey=${(o) => o.uid} />
    <//>`
}

export function State({ job }) {
  const poll = usePoll(jobPath(job.id, '/state'), 2000)
  return html`<${Loaded} poll=${poll}>${(state) => html`<${Operators} state=${state} />`}<//>`
}
