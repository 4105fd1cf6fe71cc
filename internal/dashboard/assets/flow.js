// Turns a job's cumulative counts into rates, and finds what holds it back.
import { most, sum } from './format.js'

// Workers report on a clock of their own, so a rate over one poll would flicker.
const smoothing = 5500

// pressed is the share of its time from which a vertex counts as backpressured.
export const pressed = 0.3

// plannedPhase names what a job is doing at someone's request, and is undefined for one that runs, starts, recovers or has ended.
export const plannedPhase = (job) => ({ upgrading: 'Upgrading', rescaling: 'Rescaling', rolling_back: 'Rolling back', moving: 'Moving' })[job.phase]

export const hasEnded = (job) => ['FINISHED', 'CANCELED', 'FAILED', 'SUSPENDED'].includes(job.state)

// sampleOf is what a trail keeps of a job. Its counts can be compared only within one attempt.
export const sampleOf = (job) => ({
  attempt: `${job.version}/${job.restarts}/${job.state}/${job.vertices?.length}`,
  running: job.state === 'RUNNING',
  read: job.records_in,
  vertices: job.vertices,
})

// recent returns the samples, up to the one at an index, that a rate can be taken over.
function recent(trail, last) {
  const now = trail[last]
  if (!now?.running) return []
  const comparable = (s) => s.attempt === now.attempt && s.read <= now.read
  let first = last
  while (first > 0 && comparable(trail[first - 1]) && (first === last || now.time - trail[first - 1].time <= smoothing)) first--
  return trail.slice(first, last + 1)
}

// rateOf returns how much a count grows in a second, or null until that is known.
export function rateOf(trail, count, index = trail.length - 1) {
  const samples = recent(trail, index)
  const [first, last] = [samples[0], samples.at(-1)]
  if (samples.length < 2 || last.time - first.time < 500) return null
  const growth = count(last) - count(first)
  return growth >= 0 ? (growth * 1000) / (last.time - first.time) : null
}

export const readRates = (trail) => trail.map((_, index) => rateOf(trail, (s) => s.read, index))

// liveVertices gives each vertex and subtask its rates, and its load averaged over the same few seconds.
export function liveVertices(job, trail) {
  const samples = recent(trail, trail.length - 1)
  const mean = (share) => (samples.length ? sum(samples.map((s) => share(s) ?? 0)) / samples.length : null)
  const measure = (find) => ({
    rateIn: rateOf(trail, (s) => find(s)?.records_in),
    rateOut: rateOf(trail, (s) => find(s)?.records_out),
    busy: mean((s) => find(s)?.busy),
    backpressure: mean((s) => find(s)?.backpressure),
  })
  return job.vertices.map((vertex, index) => {
    const isSink = !job.vertices.some((other) => other.inputs.includes(index))
    const subtasks = vertex.subtasks.map((subtask, i) => ({ ...subtask, isSink, ...measure((s) => s.vertices[index].subtasks[i]) }))
    return { ...vertex, ...measure((s) => s.vertices[index]), index, isSink, subtasks }
  })
}

// findBottleneck returns the busiest vertex at which backpressure starts: its inputs wait for it, and it waits for
// nobody. A source has no inputs to show that, so it must be busy nearly all the time.
export function findBottleneck(vertices) {
  const waited = (vertex) => most(vertex.inputs.map((input) => vertices[input].backpressure))
  const free = vertices.filter((v) => v.backpressure < 0.5).sort((a, b) => b.busy - a.busy)
  const found = free.find((v) => v.busy >= 0.4 && waited(v) >= pressed) ?? free.find((v) => v.busy >= 0.9 && v.inputs.length === 0)
  return found && { vertex: found, waited: waited(found) }
}
