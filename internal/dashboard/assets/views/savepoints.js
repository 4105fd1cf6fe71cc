// The savepoints that jobs have taken, with where each came from and went to.
import { moment, unknown } from '../format.js'
import { Card, Heading, matches, Search, Table } from '../parts/blocks.js'
import { Empty, Loaded, NeedsFullToken } from '../parts/states.js'
import { SnapshotLink } from '../parts/values.js'
import { usePoll } from '../poll.js'
import { html, useState } from '../preact.js'
import { href } from '../router.js'

export const useSavepoints = (server) => usePoll(server.read_only ? null : '/savepoints', 3000)

export const VersionLink = ({ of }) => html`<a href=${href('jobs', of.job_id, 'versions')}>${of.job_name} <span class="note">v${of.version}</span></a>`

export const Heirs = ({ of }) => html`<div class="links">${of.used_by.map((heir) => html`<${VersionLink} of=${heir} />`)}</div>`

const columns = [
  ['Savepoint', (s) => html`<${SnapshotLink} path=${s.path} />`, 'wraps'],
  ['Taken', (s) => moment(s.time), 'extra'],
  ['From', (s) => html`<${VersionLink} of=${s} />`, 'wraps'],
  ['Jobs started from it', (s) => (s.used_by.length ? html`<${Heirs} of=${s} />` : unknown), 'wraps'],
]

export function SavepointList({ title, savepoints }) {
  const [search, setSearch] = useState('')
  const shown = savepoints.filter((s) => matches(search, s.path, s.job_name))
  const tools = savepoints.length > 0 && html`<${Search} label="Filter by job or path" value=${search} onChange=${setSearch} />`
  const none = savepoints.length
    ? html`<${Empty} title="No savepoint matches" />`
    : html`<${Empty} title="No savepoints yet">Take one on a running job's page, or with <code>weir savepoint ID</code>.<//>`
  return html`
    <${Card} title=${title} tools=${tools}>
      ${shown.length ? html`<${Table} label="Savepoints" columns=${columns} rows=${shown} rowKey=${(s) => s.path} />` : none}
    <//>`
}

export function Savepoints({ server }) {
  const poll = useSavepoints(server)
  return html`
    <${Heading} title="Savepoints" />
    ${server.read_only
      ? html`<${NeedsFullToken} what="savepoints" />`
      : html`<${Loaded} poll=${poll}>${(data) => html`<${SavepointList} title="Of all jobs" savepoints=${data.savepoints} />`}<//>`}`
}
