// The view is named by the address's fragment: #/jobs/ID/TAB.
import { token } from './api.js'
import { shared } from './values.js'

export const route = shared([])

export const href = (...parts) => `#/${parts.map(encodeURIComponent).join('/')}`

function decode(text) {
  try {
    return decodeURIComponent(text)
  } catch {
    return text
  }
}

// redirect leaves no entry in the tab's history.
export function redirect(...parts) {
  history.replaceState(null, '', href(...parts))
  route.set(parts)
}

export function followAddress() {
  const given = /^#token=(.*)/.exec(location.hash)
  if (given) {
    redirect()
    token.set(decode(given[1]))
  } else {
    route.set(location.hash.split('/').slice(1).filter(Boolean).map(decode))
  }
}
