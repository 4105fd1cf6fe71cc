// The tail of a job's log.
import { ask, jobPath } from '../api.js'
import { clock, moment, whole } from '../format.js'
import { Choice, matches, Search } from '../parts/blocks.js'
import { Empty, Loaded, NeedsFullToken } from '../parts/states.js'
import { usePoll } from '../poll.js'
import { html, useLayoutEffect, useMemo, useRef, useState } from '../preact.js'

const linesKept = 2000

// A page with fewer is taken to be the last.
const fewEntries = 50

const levels = ['debug', 'info', 'warn', 'error']
const thresholds = [['debug', 'All'], ['info', 'Info'], ['warn', 'Warnings'], ['error', 'Errors']]

const fieldsText = (fields) =>
  Object.entries(fields ?? {}).map(([name, value]) => `${name}=${typeof value === 'string' ? value : JSON.stringify(value)}`).join(' ')

// readOn reads until it has caught up. If it is further behind than it keeps lines, it starts again from the tail.
async function readOn(path, signal, { lines = [], next } = {}) {
  const first = (lines.at(-1)?.number ?? 0) + 1
  const numbered = (entries) => entries.map((entry, i) => ({ ...entry, fields: fieldsText(entry.fields), number: first + i }))
  for (const added = []; next !== undefined && added.length < linesKept; ) {
    const page = await ask(`${path}?after=${encodeURIComponent(next)}`, { signal })
    added.push(...page.entries)
    next = page.next
    if (page.entries.length < fewEntries) return { lines: added.length ? [...lines, ...numbered(added)].slice(-linesKept) : lines, next }
  }
  const tail = await ask(path, { signal })
  return { lines: numbered(tail.entries), next: tail.next }
}

const line = ({ number, time, level, message, fields }) => html`
  <div key=${number} class="line ${level}">
    <time title=${moment(time)}>${clock(time)}</time> <b>${level}</b> <span>${message} <span class="note">${fields}</span></span>
  </div>`

// While the reader is scrolled up or has text selected, the lines stay as they are.
function Tail({ lines }) {
  const [least, setLeast] = useState('debug')
  const [search, setSearch] = useState('')
  const [held, hold] = useState(null)
  const pane = useRef()
  const source = held ?? lines
  const rows = useMemo(
    () => source.filter((l) => levels.indexOf(l.level) >= levels.indexOf(least) && matches(search, l.message, l.fields)).map(line),
    [source, least, search],
  )
  useLayoutEffect(() => {
    if (!held) pane.current.scrollTop = pane.current.scrollHeight
  }, [rows, held])
  function reconsider() {
    const { scrollHeight, scrollTop, clientHeight } = pane.current
    const selecting = !getSelection().isCollapsed && pane.current.contains(getSelection().anchorNode)
    hold(selecting || scrollHeight - scrollTop - clientHeight > 8 ? source : null)
  }
  useLayoutEffect(() => {
    document.addEventListener('selectionchange', reconsider)
    return () => document.removeEventListener('selectionchange', reconsider)
  })
  function follow() {
    getSelection().removeAllRanges()
    hold(null)
  }
  return html`
    <section class="card">
      <header>
        <${Choice} label="Least level" options=${thresholds} value=${least} onChange=${setLeast} />
        <div class="tools">
          <button type="button" aria-disabled=${!held} onClick=${follow}>
            ${held ? `Follow (${whole((lines.at(-1)?.number ?? 0) - (held.at(-1)?.number ?? 0))} new)` : 'Following'}
          </button>
          <${Search} label="Filter lines" value=${search} onChange=${setSearch} />
        </div>
      </header>
      <div class="log" ref=${pane} role="log" aria-live="off" aria-label="Log" tabindex="0" onScroll=${reconsider}>
        ${rows.length ? rows : html`<${Empty} title=${lines.length ? 'No line matches' : 'The log is empty'} />`}
      </div>
    </section>`
}

export function Log({ server, job }) {
  const path = jobPath(job.id, '/log')
  const poll = usePoll(server.read_only ? null : path, 1000, (signal, last) => readOn(path, signal, last))
  if (server.read_only) return html`<${NeedsFullToken} what="the log" />`
  return html`<${Loaded} poll=${poll}>${({ lines }) => html`<${Tail} lines=${lines} />`}<//>`
}
