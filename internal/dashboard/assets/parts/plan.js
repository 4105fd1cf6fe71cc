// A restore plan: what becomes of each state and setting.
import { plural } from '../format.js'
import { html } from '../preact.js'
import { Table } from './blocks.js'
import { Notice } from './states.js'
import { Badge } from './values.js'

const tones = { restored: ['good', 'done'], migrated: ['info'], new: ['info'], changed: ['info'], dropped: ['warn'], incompatible: ['bad'] }

const subject = (c) => [c.operator, c.setting, c.state, c.topic, c.split].filter(Boolean).join(' · ')

const columns = [
  ['What', (c) => html`${subject(c)}${c.details?.map((detail) => html`<div class="note">${detail}</div>`)}`, 'main'],
  ['Fate', (c) => html`<${Badge} tone=${tones[c.fate]?.[0] ?? 'info'} icon=${tones[c.fate]?.[1]}>${c.fate}<//>`],
  ['Detail', (c) => (c.fate === 'changed' ? `${c.from} → ${c.to}` : c.state ? plural(c.entries, 'entry', 'entries') : ''), 'number'],
]

export const Plan = ({ plan }) => html`
  ${plan.refusals.map((text) => html`<${Notice} tone="bad" role="alert" title="Refused.">${text}<//>`)}
  ${plan.warnings.map((text) => html`<${Notice} tone="warn" title="Warning.">${text}<//>`)}
  ${plan.loses_data && html`<${Notice} tone="warn" title="This drops state." />`}
  ${plan.ok && !plan.loses_data && html`<${Notice} tone="done" role="status" title="Every stored state has a place in the job." />`}
  ${plan.changes.length > 0 && html`<div class="card plan"><${Table} label="Plan" columns=${columns} rows=${plan.changes} /></div>`}`
