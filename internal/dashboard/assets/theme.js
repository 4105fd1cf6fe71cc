// Light or dark: the system's choice, unless the user has made one.
import { remembered, shared } from './values.js'

const system = matchMedia('(prefers-color-scheme: dark)')

const chosenTheme = remembered('weir.theme')

// theme is the one in force.
export const theme = shared('')

function apply() {
  const name = chosenTheme.get() || (system.matches ? 'dark' : 'light')
  document.documentElement.style.colorScheme = name
  theme.set(name)
}

// Going back to the system's theme forgets the choice.
export function switchTheme() {
  const next = theme.get() === 'dark' ? 'light' : 'dark'
  chosenTheme.set((next === 'dark') === system.matches ? '' : next)
}

chosenTheme.watch(apply)
system.addEventListener('change', apply)
apply()
