// The progress of one request that the user has asked for.
import { useState } from './preact.js'

// useTask returns { busy, result, error, run(work), reset() }.
export function useTask() {
  const [state, setState] = useState({})
  async function run(work) {
    setState({ busy: true })
    try {
      setState({ result: await work() })
    } catch (error) {
      setState({ error })
    }
  }
  return { ...state, run, reset: () => setState({}) }
}
