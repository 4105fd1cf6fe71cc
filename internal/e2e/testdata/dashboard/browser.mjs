// Runs a script's steps in headless Chromium. Any console error, alert or request to another origin fails it.
import assert from 'node:assert/strict'
import { createRequire } from 'node:module'

// These are the fields of browsing, in dashboard_test.go.
export const given = JSON.parse(process.argv[2])

const { chromium } = createRequire(import.meta.url)(given.Playwright)

export async function browse(steps) {
  const browser = await chromium.launch({ executablePath: given.Chromium, args: ['--disable-gpu', '--disable-quic'], timeout: given.PatienceMS })
  try {
    const page = await browser.newPage({ locale: 'en-US', viewport: { width: 1280, height: 900 } })
    page.setDefaultTimeout(given.PatienceMS)
    await watched(page, steps)
  } finally {
    await browser.close()
  }
}

async function watched(page, steps) {
  const faults = []
  let provoked
  page.on('console', (message) => {
    if (message.type() === 'error' && !provoked?.test(message.text())) faults.push(`${message.text()} at ${message.location().url}`)
  })
  page.on('pageerror', (error) => faults.push(error.stack))
  page.on('dialog', (dialog) => faults.push(`an alert: ${dialog.message()}`) && dialog.dismiss())
  page.on('request', (request) => request.url().startsWith(`${given.URL}/`) || faults.push(`a request for ${request.url()}`))

  // Chromium logs each failed request as an error, so a step that makes one fail must say how.
  async function provoking(pattern, step) {
    provoked = pattern
    await step()
    provoked = undefined
  }

  try {
    await steps(page, provoking)
  } catch (error) {
    console.error(faults, `\nThe page at ${page.url()} says:\n${await page.locator('body').innerText()}`)
    throw error
  }
  assert.deepEqual(faults, [])
}

export const button = (within, name) => within.getByRole('button', { name, exact: true })
export const link = (within, name) => within.getByRole('link', { name, exact: true })
export const figure = (page, name) => page.getByRole('group', { name, exact: true }).locator('.figure')
export const rows = (within, name) => within.getByRole('table', { name, exact: true }).locator('tbody tr')

// sees waits until something that a locator finds has a text.
export const sees = (locator, hasText) => locator.filter({ hasText }).first().waitFor()

// changes waits until an element's text is not what it is now.
export async function changes(locator) {
  const element = await locator.elementHandle()
  await locator.page().waitForFunction(([e, before]) => e.textContent !== before, [element, await element.textContent()], { polling: 100 })
}

export async function fitsNarrowWindow(page) {
  const wide = page.viewportSize()
  await page.setViewportSize({ width: 380, height: 800 })
  await page.waitForFunction(() => innerWidth === 380 && document.documentElement.scrollWidth <= 380, null, { polling: 100 })
  await page.setViewportSize(wide)
}
