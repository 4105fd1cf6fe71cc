// Keeps a view's data fresh. A poll has one request in flight at most, and rests while its tab is hidden.
import { ask, isOutage } from './api.js'
import { useLayoutEffect, useMemo, useRef, useState } from './preact.js'
import { shared } from './values.js'

// A node takes 10 s to say that it has no leader.
const patience = 15_000
const retryAfter = 2000

// outage is null, or { since, message } while any poll gets no answer.
export const outage = shared(null)

// paused stops all polls, for a server that is about to go away.
export const paused = shared(false)

const unanswered = new Set()

function report(poll, error) {
  if (isOutage(error)) {
    unanswered.add(poll)
    outage.set({ since: outage.get()?.since ?? Date.now(), message: error.message })
  } else if (unanswered.delete(poll) && unanswered.size === 0) {
    outage.set(null)
  }
}

function startPoll(load, every, show) {
  let timer, request, data, answered
  async function turn() {
    const mine = (request = new AbortController())
    let error
    try {
      data = await load(AbortSignal.any([mine.signal, AbortSignal.timeout(patience)]), data)
    } catch (failure) {
      error = failure
    }
    if (mine.signal.aborted) return
    report(turn, error)
    show({ data, error })
    answered = !every && !isOutage(error)
    if (!answered) timer = setTimeout(turn, error ? retryAfter : every)
  }
  function rest() {
    clearTimeout(timer)
    request?.abort()
  }
  function reconsider() {
    rest()
    if (!answered && !document.hidden && !paused.get()) turn()
  }
  const unwatch = paused.watch(reconsider)
  document.addEventListener('visibilitychange', reconsider)
  reconsider()
  return () => {
    rest()
    unwatch()
    document.removeEventListener('visibilitychange', reconsider)
    report(turn, null)
  }
}

// usePoll returns { data, error }, and keeps the last data through an error. With an interval of 0 it stops at the first
// answer. Its load is given the last data. It starts afresh when the key changes, and does nothing while the key is null.
export function usePoll(key, every, load = (signal) => ask(key, { signal })) {
  const [result, setResult] = useState({})
  useLayoutEffect(() => (key === null ? undefined : startPoll(load, every, (next) => setResult({ key, ...next }))), [key, every])
  return result.key === key ? result : {}
}

// useTrail returns the last few values of polled data, oldest first, each as { time, ...sample(data) }.
export function useTrail(data, length, sample) {
  const trail = useRef([])
  return useMemo(() => {
    if (data) trail.current = [...trail.current.slice(1 - length), { time: Date.now(), ...sample(data) }]
    return trail.current
  }, [data])
}
