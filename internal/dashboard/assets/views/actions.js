// What can be done to a job. Each action opens a dialog, which asks first and then shows the outcome.
import { ask, askForSteps, isOutage, jobPath } from '../api.js'
import { hasEnded } from '../flow.js'
import { Dialog } from '../parts/dialog.js'
import { Plan } from '../parts/plan.js'
import { Notice } from '../parts/states.js'
import { Copyable } from '../parts/values.js'
import { outage, paused } from '../poll.js'
import { html, useState } from '../preact.js'
import { useTask } from '../task.js'
import { farewell } from './shell.js'

// ending does work that ends a job. "weir run" then exits, which is no outage, so its polls stop first.
async function ending(server, state, work) {
  if (server.cluster) return work()
  paused.set(true)
  try {
    const result = await work()
    farewell.set(state)
    return result
  } catch (error) {
    paused.set(false)
    throw error
  }
}

function Action({ title, verb, danger, blocked, task, outcome, onSubmit, onClose, children }) {
  const submit = html`<button class=${danger ? 'danger' : 'primary'} disabled=${blocked} aria-disabled=${task.busy}>${task.busy ? 'Working…' : verb}</button>`
  const doubt = task.error?.code === 'unreachable' ? ' The request may have been carried out.' : ''
  return html`
    <${Dialog} title=${title} busy=${task.busy} dismiss=${task.result ? 'Close' : 'Back'} submit=${!task.result && submit}
      onSubmit=${() => blocked || onSubmit()} onClose=${onClose}>
      ${task.result ? outcome(task.result) : children}
      ${task.error && html`<${Notice} tone="bad" role="alert" title=${isOutage(task.error) ? 'There was no answer.' : 'That failed.'}>${task.error.message}${doubt}<//>`}
    <//>`
}

function Save({ server, job, stop, onClose }) {
  const [request, setRequest] = useState({ folder: '', format: 'canonical', drain: false })
  const task = useTask()
  const change = (name, property = 'value') => (event) => setRequest({ ...request, [name]: event.target[property] })
  const save = () => ask(jobPath(job.id, '/savepoint'), { body: { ...request, folder: request.folder.trim() || undefined, stop } })
  const outcome = ({ path }) => html`
    <${Notice} tone="done" role="status" title=${stop ? 'The job has stopped, with this savepoint:' : 'The savepoint is taken:'}><${Copyable} text=${path} /><//>`
  return html`
    <${Action} title=${stop ? `Stop ${job.name}?` : `Take a savepoint of ${job.name}`} verb=${stop ? 'Stop the job' : 'Take the savepoint'} danger=${stop}
      task=${task} outcome=${outcome} onSubmit=${() => task.run(stop ? () => ending(server, 'FINISHED', save) : save)} onClose=${onClose}>
      <p>${stop ? 'It takes a savepoint, commits its output and ends. If the savepoint fails, it runs on.' : 'The job runs on meanwhile.'}</p>
      <label class="field">Folder<input value=${request.folder} onInput=${change('folder')} placeholder="The job's savepoint folder" spellcheck=${false} /></label>
      <label class="field">Format
        <select value=${request.format} onChange=${change('format')}>
          <option value="canonical">Canonical: merged and compact</option>
          <option value="native">Native: quicker to take</option>
        </select>
      </label>
      ${stop && html`
        <label class="check">
          <input type="checkbox" checked=${request.drain} onChange=${change('drain', 'checked')} />
          <span>Drain first <span class="note">Every window fires. Choose this only if the job is not to go on.</span></span>
        </label>`}
    <//>`
}

const Stop = (props) => html`<${Save} stop ...${props} />`

function Cancel({ server, job, onClose }) {
  const task = useTask()
  const cancel = () => ending(server, 'CANCELED', () => ask(jobPath(job.id, '/cancel'), { body: {} }))
  return html`
    <${Action} title="Cancel ${job.name}?" verb="Cancel the job" danger task=${task} onSubmit=${() => task.run(cancel)} onClose=${onClose}
      outcome=${() => html`<${Notice} tone="done" role="status" title="The job is cancelled." />`}>
      <p>It ends at once, with no savepoint. Its checkpoints are kept, but its work since the last one is lost.</p>
    <//>`
}

// A rescale can be confirmed only once the plan for that very parallelism has been shown.
function Rescale({ job, onClose }) {
  const [wanted, setWanted] = useState(String(job.parallelism))
  const [notes, setNotes] = useState([])
  const [preview, task] = [useTask(), useTask()]
  const [path, parallelism] = [jobPath(job.id, '/rescale'), Number(wanted)]
  const plan = preview.result?.plan
  function edit(event) {
    setWanted(event.target.value)
    preview.reset()
    task.reset()
  }
  function submit() {
    setNotes([])
    if (plan) task.run(() => askForSteps(path, { parallelism }, (note) => setNotes((earlier) => [...earlier, note])))
    else preview.run(() => ask(path, { body: { parallelism, dry_run: true } }))
  }
  const outcome = ({ version }) => html`<${Notice} tone="done" role="status" title="The job runs at parallelism ${parallelism},">as version ${version}.<//>`
  return html`
    <${Action} title="Rescale ${job.name}" verb=${plan ? `Rescale to ${parallelism}` : 'Preview the plan'} blocked=${plan?.ok === false}
      task=${plan ? task : preview} outcome=${outcome} onSubmit=${submit} onClose=${onClose}>
      <p>Its parallelism is ${job.parallelism}. The job pauses while its ${job.key_groups} key groups are dealt out again, and keeps its id.</p>
      <label class="field">Parallelism<input type="number" min="1" required value=${wanted} readonly=${preview.busy || task.busy} onInput=${edit} /></label>
      ${plan && !task.busy && html`<${Plan} plan=${plan} />`}
      ${task.busy && html`<ol class="steps" role="status">${notes.map((note) => html`<li class="prose">${note}</li>`)}</ol>`}
    <//>`
}

const dialogs = { Savepoint: Save, Rescale, Stop, Cancel }

function obstacle(name, server, job, lost) {
  if (server.read_only) return 'Unavailable with a read-only token'
  if (lost) return 'Unavailable while disconnected'
  if (hasEnded(job)) return 'The job has ended'
  if (name !== 'Cancel' && job.state !== 'RUNNING') return 'The job is not running'
  return job.probation && (name === 'Savepoint' || name === 'Rescale') ? 'Unavailable while new code is on probation' : null
}

// An unavailable button can still be focused, so that its reason can be read and a change of state steals no focus.
export function Actions({ server, job }) {
  const [opened, open] = useState(null)
  const lost = outage.use()
  const button = (name) => {
    const why = obstacle(name, server, job, lost)
    return html`<button type="button" aria-haspopup="dialog" aria-disabled=${Boolean(why)} title=${why} onClick=${() => why || open(name)}>${name}</button>`
  }
  return html`
    <div class="tools" role="group" aria-label="Actions">${Object.keys(dialogs).map(button)}</div>
    ${opened && html`<${dialogs[opened]} server=${server} job=${job} onClose=${() => open(null)} />`}`
}
