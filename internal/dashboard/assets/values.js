// Values that outlive a view, and redraw whatever uses them.
import { useLayoutEffect, useState } from './preact.js'

export function shared(value) {
  const watchers = new Set()
  const self = {
    get: () => value,
    set(next) {
      if (next === value) return
      value = next
      for (const watcher of [...watchers]) watcher(next)
    },
    watch(watcher) {
      watchers.add(watcher)
      return () => watchers.delete(watcher)
    },
    use() {
      const [, redraw] = useState(value)
      useLayoutEffect(() => {
        redraw(value)
        return self.watch(redraw)
      }, [])
      return value
    },
  }
  return self
}

// A remembered string is kept by the browser for all its tabs. Where storage is forbidden, it lasts until a reload.
export function remembered(key) {
  const self = shared('')
  try {
    self.set(localStorage.getItem(key) ?? '')
  } catch {
    return self
  }
  self.watch((value) => (value ? localStorage.setItem(key, value) : localStorage.removeItem(key)))
  addEventListener('storage', () => self.set(localStorage.getItem(key) ?? ''))
  return self
}
