// One job under "weir run", which is named with HTML and has a hot key.
import assert from 'node:assert/strict'
import { existsSync, writeFileSync } from 'node:fs'
import { browse, button, changes, figure, fitsNarrowWindow, given, link, rows, sees } from './browser.mjs'

async function signIn(page, provoking) {
  const enter = async (token) => {
    await page.getByLabel('Token').fill(token)
    await page.keyboard.press('Enter')
  }
  await page.goto(given.URL)
  await provoking(/status of 401/, async () => {
    await enter('a guess')
    await sees(page.getByRole('alert'), 'does not accept that token')
    await enter(given.Token)
    await sees(page.getByRole('status', { name: 'State' }), 'Running')
  })
  assert.equal(await page.locator('h1').textContent(), given.Markup)
  await sees(page.locator('.vertex'), `Count ${given.Markup}`)
}

async function numbersMoveAndLeaveFocusAndSelection(page) {
  await button(page, 'Rescale').focus()
  await page.evaluate(() => getSelection().selectAllChildren(document.querySelector('h1')))
  await changes(figure(page, 'Records read'))
  await sees(figure(page, 'Reading'), /^[1-9][\d.]*K?\/s$/)
  await sees(figure(page, 'Watermark'), /\d\d:\d\d:\d\d/)
  await sees(rows(page, 'Metrics'), /clicks_seen counter[1-9]/)
  assert.deepEqual(await page.evaluate(() => [document.activeElement.textContent, String(getSelection())]), ['Rescale', given.Markup])
  await fitsNarrowWindow(page)
}

async function seeCheckpoints(page) {
  await link(page, 'Checkpoints').click()
  await sees(rows(page, 'Checkpoints'), 'Complete')
  await sees(page.locator('.chart'), /Duration [\d.]+ m?s.*Alignment [\d.]+ m?s/)
  await sees(page.locator('.chart'), /Size [\d.]+ (Ki)?B/)
}

async function seeTheHotKey(page) {
  await link(page, 'State').click()
  const picture = page.getByRole('region', { name: 'Key groups of Count per user' })
  await sees(picture, /A key is hot\. Key group \d+, on subtask \d, has (5\d|6\d)% of the records/)
  await sees(picture.getByRole('listitem').filter({ has: page.locator('.bars .hot') }), /Subtask \d [78]\d%/)
  await sees(rows(page, 'State').filter({ hasText: 'Count per user' }), 'Hot key')
  await rows(page, 'State').filter({ hasText: `Count ${given.Markup}`, hasNotText: 'Hot key' }).waitFor()
}

async function takeASavepoint(page, provoking) {
  const dialog = page.getByRole('dialog')
  await button(page, 'Savepoint').click()
  await provoking(/status of [45]\d\d/, async () => {
    writeFileSync('a-file', '')
    await dialog.getByLabel('Folder').fill('a-file/savepoints')
    await button(dialog, 'Take the savepoint').click()
    await sees(dialog.getByRole('alert'), /That failed\..*a-file/s)
    await dialog.getByLabel('Folder').fill('')
  })
  await button(dialog, 'Take the savepoint').click()
  const path = await dialog.locator('code').textContent()
  assert.ok(existsSync(`${path}/_metadata`), path)
  await button(dialog, 'Close').click()

  await link(page, 'Savepoints').click()
  await link(page, path.split('/').at(-1)).click()
  await sees(rows(page, 'Contents'), /Count per user.*seen/)
  await button(page, 'Verify').click()
  await sees(page.getByRole('status'), 'Every byte matches')
  await link(page, `${given.Markup} v1`).click()
}

async function rescaleByKeyboard(page) {
  const dialog = page.getByRole('dialog')
  const preview = async (parallelism) => {
    await page.keyboard.press('ControlOrMeta+a')
    await page.keyboard.type(`${parallelism}\n`)
  }
  await button(page, 'Rescale').press('Enter')
  await dialog.waitFor()
  await preview(129)
  await sees(dialog.getByRole('alert'), 'more than the 128 key groups')
  await preview(3)
  await sees(rows(dialog, 'Plan'), /parallelism.*2 → 3/)
  await page.keyboard.press('Enter')
  await sees(dialog, 'The job runs at parallelism 3')
  await page.keyboard.press('Escape')
  await dialog.waitFor({ state: 'detached' })
  assert.equal(await page.evaluate(() => document.activeElement.textContent), 'Rescale')
  await sees(page.getByRole('listitem'), /Version 2.*current.*Rescaled/)
}

async function seeARestart(page) {
  await link(page, 'Restarts').click()
  await sees(page.locator('main'), 'No restarts')
  writeFileSync('fail', '')
  await sees(page.getByRole('listitem'), `the cue says ${given.Markup}`)
  await sees(page.locator('.tabs .count'), '1') // a failure is listed just before the job leaves RUNNING
  await link(page, 'Log').click()
  await sees(page.getByRole('log'), `the cue says ${given.Markup}`)
  assert.equal(await page.locator('main img').count(), 0)
  await page.getByRole('log').selectText()
  await page.getByRole('button', { name: /^Follow \(\d+ new\)$/ }).click()
  await button(page, 'Following').waitFor()
}

// Playwright waits for the button to be enabled, which it is once the job runs again.
async function stop(page) {
  await button(page, 'Stop').click()
  await button(page, 'Stop the job').click()
  await sees(page.getByRole('dialog'), 'The job has stopped')
  await button(page, 'Close').click()
  await sees(page.getByRole('status', { name: 'State' }), 'Finished')
  await sees(page.getByRole('status'), 'Its server ends with it')
}

await browse(async (page, provoking) => {
  for (const step of [signIn, numbersMoveAndLeaveFocusAndSelection, seeCheckpoints, seeTheHotKey, takeASavepoint, rescaleByKeyboard, seeARestart, stop]) {
    await step(page, provoking)
  }
})
