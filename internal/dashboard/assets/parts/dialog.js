// A modal dialog. The browser keeps focus inside it, and gives focus back when it closes.
import { html, useId, useLayoutEffect, useRef } from '../preact.js'

// While it is busy it stays open, so that the outcome is seen.
export function Dialog({ title, wide, busy, dismiss = 'Close', submit, onSubmit, onClose, children }) {
  const dialog = useRef()
  const heading = useId()
  useLayoutEffect(() => dialog.current.showModal(), [])
  // A control that has gone takes the focus with it.
  useLayoutEffect(() => {
    if (dialog.current.open && !dialog.current.contains(document.activeElement)) dialog.current.focus()
  }, [busy, dismiss])
  function submitted(event) {
    event.preventDefault()
    if (!busy) onSubmit?.()
  }
  return html`
    <dialog ref=${dialog} class=${wide ? 'wide' : ''} tabindex="-1" aria-labelledby=${heading}
      onClose=${() => (busy ? dialog.current.showModal() : onClose())} onCancel=${(event) => busy && event.preventDefault()}>
      <form onSubmit=${submitted}>
        <h2 id=${heading}>${title}</h2>
        ${children}
        <footer><button type="button" disabled=${busy} onClick=${() => dialog.current.close()}>${dismiss}</button>${submit}</footer>
      </form>
    </dialog>`
}
