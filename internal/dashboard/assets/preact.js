// The page's only way to make elements. A value put in an html`` template becomes a text node or a property, never markup.
import htm from './vendor/htm/htm.js'
import { h } from './vendor/preact/preact.js'

export const html = htm.bind(h)
export { render } from './vendor/preact/preact.js'
export { useEffect, useErrorBoundary, useId, useLayoutEffect, useMemo, useRef, useState } from './vendor/preact/hooks.js'
