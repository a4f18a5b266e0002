// Writes table.json and NOTICE from the latest @pydantic/genai-prices, or from
// the version given as an argument. It needs Node and npm.
import { execFileSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'

const source = '@pydantic/genai-prices'
const lists = ['anthropic', 'aws', 'azure', 'deepseek', 'google', 'groq', 'mistral', 'openai', 'openrouter', 'x-ai']

const npm = (...args) => execFileSync('npm', args, { encoding: 'utf8' })
const dir = mkdtempSync(join(tmpdir(), 'prices-'))
npm('install', '--prefix', dir, '--ignore-scripts', `${source}@${process.argv[2] ?? 'latest'}`)
const home = join(dir, 'node_modules', source)
const { version } = JSON.parse(readFileSync(join(home, 'package.json')))
const licence = readFileSync(join(home, 'LICENSE'), 'utf8')
const providers = await (await import(pathToFileURL(join(home, 'dist/index.js')))).waitForUpdate()
const date = JSON.parse(npm('view', source, 'time', '--json'))[version].slice(0, 10)
rmSync(dir, { recursive: true })

// pattern returns a regular expression in Go's syntax, which has no lookahead:
// what one rules out is put in the row's except.
function pattern(match, row) {
  const [[kind, value]] = Object.entries(match)
  const text = () => value.toLowerCase().replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
  switch (kind) {
    case 'equals': return `^${text()}$`
    case 'starts_with': return `^${text()}`
    case 'ends_with': return `${text()}$`
    case 'contains': return text()
    case 'regex': return value
    case 'or': return value.map((m) => pattern(m, row)).join('|')
    case 'and':
      row.except = value.length === 2 && value[1].regex?.match(/^\^\(\?!\.\*(.*)\)$/)?.[1]
      if (row.except) return pattern(value[0], row)
  }
  throw new Error(`${row.id}: cannot convert ${JSON.stringify(match)}`)
}

// rates returns one for each long-context tier.
function rates(prices, from) {
  const all = [prices.input_mtok, prices.output_mtok, prices.cache_read_mtok, prices.cache_write_mtok]
  const starts = new Set([0, ...all.flatMap((p) => p?.tiers?.map((t) => t.start) ?? [])])
  return [...starts].sort((a, b) => a - b).map((above) => {
    const at = (p) => p?.tiers?.findLast((t) => t.start <= above)?.price ?? p?.base ?? p
    const [input, output, cache_read, cache_write] = all.map((p) => at(p ?? prices.input_mtok))
    const audio = { audio_in: at(prices.input_audio_mtok), audio_out: at(prices.output_audio_mtok) }
    return { from: from && `${from}T00:00:00Z`, above: above || undefined, input, output, cache_read, cache_write, ...audio }
  })
}

// price returns the rates in force on the package's date and those announced for
// later. Where they change by the hour, it takes the last, which is the peak.
function price(model) {
  const periods = Array.isArray(model.prices) ? model.prices : [{ prices: model.prices }]
  const later = periods.filter((p) => p.constraint?.start_date > date)
  const { prices } = periods.findLast((p) => !later.includes(p))
  if (prices.input_mtok === undefined) return model.id.endsWith(':free') ? [{}] : undefined
  return [...rates(prices), ...later.flatMap((p) => rates(p.prices, p.constraint.start_date))]
}

const body = lists.map((list) => {
  const rows = providers.find((p) => p.id === list).models.map((model) => {
    const row = { id: model.id }
    row.match = pattern(model.match, row)
    return JSON.stringify({ ...row, rates: price(model) })
  })
  return `"${list}":[\n${rows.join(',\n')}\n]`
})
writeFileSync('table.json', `{"source":"${source}","version":"${version}","date":"${date}","lists":{\n${body.join(',\n')}\n}}\n`)
writeFileSync('NOTICE', `table.json is generated from ${source} ${version}, of ${date}.\n\n${licence}`)
