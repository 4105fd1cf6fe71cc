// One job: its heading and actions, above a tab.
import { jobPath } from '../api.js'
import { hasEnded, plannedPhase, sampleOf } from '../flow.js'
import { Heading } from '../parts/blocks.js'
import { Empty, Loaded, Notice } from '../parts/states.js'
import { Badge, Copyable, JobState } from '../parts/values.js'
import { usePoll, useTrail } from '../poll.js'
import { html, useMemo } from '../preact.js'
import { href } from '../router.js'
import { Actions } from './actions.js'
import { Checkpoints } from './checkpoints.js'
import { Comparison } from './comparison.js'
import { Log } from './log.js'
import { Overview } from './overview.js'
import { Restarts } from './restarts.js'
import { farewell } from './shell.js'
import { State } from './state.js'
import { Versions } from './versions.js'

// Five minutes of polls.
const trailLength = 300

const tabs = [
  ['overview', 'Overview', Overview],
  ['checkpoints', 'Checkpoints', Checkpoints],
  ['state', 'State', State],
  ['versions', 'Versions', Versions],
  ['comparison', 'Comparison', Comparison],
  ['restarts', 'Restarts', Restarts],
  ['log', 'Log', Log],
]

const troubles = { FAILED: ['bad', 'The job failed.'], recovering: ['warn', 'The job is restarting.'], SUSPENDED: ['warn', 'The job is suspended.'] }

function Trouble({ job }) {
  const [tone, title] = troubles[job.phase === 'ended' ? job.state : job.phase] ?? []
  return html`
    ${tone && html`<${Notice} tone=${tone} title=${title}>${job.error}<//>`}
    ${job.checkpoint_error && !hasEnded(job) && html`<${Notice} tone="warn" title="Checkpoints are failing.">${job.checkpoint_error}<//>`}`
}

function Page({ server, job, tab }) {
  const trail = useTrail(job, trailLength, sampleOf)
  const Tab = tabs.find(([name]) => name === tab)?.[2]
  return html`
    <${Heading} title=${job.name}>
      <span role="status" aria-label="State"><${JobState} state=${job.state} /></span>
      ${plannedPhase(job) && html`<span role="status" aria-label="Phase"><${Badge} tone="info">${plannedPhase(job)}<//></span>`}
      ${job.probation && html`<${Badge} tone="warn">On probation<//>`}
      <span class="note extra"><${Copyable} text=${job.id} /></span>
      <${Actions} server=${server} job=${job} />
    <//>
    <nav class="tabs" aria-label="Job">
      ${tabs.map(([name, title]) => html`
        <a href=${href('jobs', job.id, name)} aria-current=${name === tab ? 'page' : null}>
          ${title}${name === 'restarts' && job.restarts > 0 && html` <span class="count">${job.restarts}</span>`}
        </a>`)}
    </nav>
    <${Trouble} job=${job} />
    ${Tab ? html`<${Tab} server=${server} job=${job} trail=${trail} />` : html`<${Empty} title="There is no such tab" />`}`
}

export function Job({ server, id, tab = 'overview' }) {
  const { data, error } = usePoll(jobPath(id), 1000)
  const ending = farewell.use()
  const job = useMemo(() => (data && ending ? { ...data, state: ending, ended: new Date().toISOString() } : data), [data, ending])
  return html`<${Loaded} poll=${{ data: job, error }}>${() => html`<${Page} server=${server} job=${job} tab=${tab} />`}<//>`
}
