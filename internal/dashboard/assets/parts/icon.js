// Icons. Each tone has a shape of its own, so that none depends on colour.
import { html } from '../preact.js'

const ring = 'M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5'

const outlines = {
  good: 'M5 3.2v9.6L12.5 8z',
  done: 'M3 8.5l3.2 3.2L13 4.8',
  warn: 'M8 2.2L14.3 13.3H1.7zM8 6.6v3M8 11.4v.1',
  bad: `${ring}M5.8 5.8l4.4 4.4M10.2 5.8l-4.4 4.4`,
  quiet: 'M4 4h8v8H4z',
  info: `${ring}M8 7.4v3.6M8 5v.1`,
  working: 'M13.5 8a5.5 5.5 0 1 1-2-4.2M12 1.5v2.8H9.2',
  lock: 'M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2',
  copy: 'M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3',
  theme: `${ring}v12.5M8 5h5M8 8h6M8 11h5`,
}

export const Icon = ({ name }) => html`<svg class="icon icon-${name}" viewBox="0 0 16 16" aria-hidden="true"><path d=${outlines[name]} /></svg>`
