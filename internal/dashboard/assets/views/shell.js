// What surrounds every view: navigation, and the state of the connection.
import { refusal, token } from '../api.js'
import { clock } from '../format.js'
import { Icon } from '../parts/icon.js'
import { Notice } from '../parts/states.js'
import { Badge } from '../parts/values.js'
import { outage, paused } from '../poll.js'
import { html, useErrorBoundary, useLayoutEffect, useRef } from '../preact.js'
import { href } from '../router.js'
import { shared } from '../values.js'
import { switchTheme, theme } from '../theme.js'

// farewell is the state that this page has put the job of "weir run" in, which takes the server with it.
export const farewell = shared('')

const sections = { jobs: 'Jobs', savepoints: 'Savepoints', nodes: 'Nodes' }

function signOut() {
  refusal.set('')
  token.set('')
  farewell.set('')
  paused.set(false)
}

function Connection({ server, lost, ended }) {
  if (ended) {
    const reconnect = html`<button type="button" onClick=${() => location.reload()}>Reload</button>`
    return html`<${Notice} tone="info" title="The job has ended." action=${reconnect}>Its server ends with it, so this page no longer changes.<//>`
  }
  const hint = server?.cluster === false ? ' “weir run” stops serving when its job ends.' : ''
  return lost && html`<${Notice} tone="warn" title="Disconnected since ${clock(lost.since)}.">${lost.message}${hint} What is shown is old. Trying again.<//>`
}

// Guard keeps a fault in one view from taking the navigation with it.
function Guard({ children }) {
  const [error] = useErrorBoundary((thrown) => console.error(thrown))
  return error ? html`<${Notice} tone="bad" role="alert" title="This view could not be drawn.">${error.message}<//>` : children
}

export function Shell({ server, path: [section = 'jobs', item], children }) {
  const [lost, ended, scheme] = [outage.use(), farewell.use(), theme.use()]
  const main = useRef()
  const page = `${section}/${item}`
  useLayoutEffect(() => {
    scrollTo(0, 0)
    // The link that was followed has gone, and the keyboard needs somewhere to go on from.
    if (document.activeElement === document.body) main.current.focus({ preventScroll: true })
  }, [page])
  return html`
    <header class="bar">
      <button type="button" class="skip" onClick=${() => main.current.focus()}>Skip to the content</button>
      <a class="brand" href=${href()} aria-label="weir"><img src="assets/icon.svg" alt="" width="22" height="22" /><span>weir</span></a>
      <nav aria-label="Sections">
        ${Object.entries(sections).map(([name, title]) => html`<a href=${href(name)} aria-current=${name === section ? 'page' : null}>${title}</a>`)}
      </nav>
      <div class="tools">
        ${server?.read_only && html`<${Badge} tone="quiet" icon="lock">Read-only<//>`}
        <button type="button" class="bare" aria-label="Use the ${scheme === 'dark' ? 'light' : 'dark'} theme" onClick=${switchTheme}><${Icon} name="theme" /></button>
        <button type="button" class="bare" onClick=${signOut}>Sign out</button>
      </div>
    </header>
    <div class="connection" role="status"><${Connection} server=${server} lost=${lost} ended=${ended} /></div>
    <main ref=${main} tabindex="-1" class=${lost ? 'stale' : ''}><${Guard} key=${page}>${children}<//></main>`
}
