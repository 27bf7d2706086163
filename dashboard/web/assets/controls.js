// What an operator can do to a queue's pace: pauses, overrides, slow-downs and breakers.

import {post} from './api.js';
import {act, ask, field} from './dialog.js';
import {h, patch} from './dom.js';
import {duration} from './format.js';

const send = (q, verb, body, done) => post(q.queue, verb, body).then(() => done);

const lengthField = (attributes, hint) => field('For', {name: 'for', ...attributes}, hint);
const lengthIn = form => form.get('for').trim() || undefined;

/** describe names what an override, a slow-down or a breaker applies to. */
export function describe({limit, key = []}) {
  const keys = key.map(value => `“${value}”`).join(', ');
  return [limit && `limit ${limit}`, keys].filter(Boolean).join(' for ') || 'the whole queue';
}

export function pause(q) {
  ask({
    title: `Pause ${q.queue}`, verb: 'Pause',
    text: 'No job starts until you resume. Running jobs go on, and so does enqueueing.',
    submit: () => send(q, 'pause', {}, `Paused ${q.queue}.`),
  });
}

/** pauseKey asks for the key, unless it is given. */
export function pauseKey(q, given) {
  ask({
    title: given ? `Pause “${given}”` : `Pause one ${q.key_field}`, verb: 'Pause',
    text: 'Its jobs keep their places, and the others go on.',
    fields: !given && keyFields([q.key_field]),
    submit(form) {
      const key = given ?? form.get('key');
      return send(q, 'pause', {key}, `Paused “${key}”.`);
    },
  });
}

export const resume = q => act(() => send(q, 'resume', {}, `Resumed ${q.queue}.`));
export const resumeKey = (q, key) => act(() => send(q, 'resume', {key}, `Resumed “${key}”.`));

export function override(q, limit) {
  const period = limit.period_seconds;
  const unit = period ? `Count per ${Number.isInteger(period) ? duration(period) : `${period} s`}` : 'Size';
  ask({
    title: `Override ${limit.name}`, verb: 'Override',
    text: `The config allows ${limit.allows}. An override holds for every worker, and outlives restarts.`,
    fields: [
      keyFields(limit.per),
      field(unit, {name: 'size', type: 'number', min: 0, value: limit.size, required: true}, '0 closes the limit.'),
      lengthField({}, 'Such as 30m, 2h or 7d. If empty, until you clear it.'),
    ],
    submit(form) {
      const target = {limit: limit.name, key: form.getAll('key')};
      return send(q, 'override', {...target, size: Number(form.get('size')), for: lengthIn(form)}, `Overrode ${describe(target)}.`);
    },
  });
}

export function slowDown(q) {
  const targets = [
    {label: 'The whole queue'},
    q.key_field && {label: `One ${q.key_field}`, per: [q.key_field]},
    ...q.limits.map(l => ({label: `Limit ${l.name}`, limit: l.name, per: l.per})),
  ].filter(Boolean);
  const keys = h('div');
  const onchange = event => patch(keys, keyFields(targets[event.target.value].per));
  ask({
    title: `Slow down ${q.queue}`, verb: 'Slow down',
    text: 'Starts stop for a time, as after a provider’s 429. Jobs keep their places and their attempts.',
    fields: [
      h('label.field', h('span', 'Hold'), h('select', {name: 'target', onchange}, targets.map((t, value) => h('option', {value}, t.label)))),
      keys,
      lengthField({value: '1m', required: true}, 'Such as 30s or 10m.'),
    ],
    submit(form) {
      const target = {limit: targets[form.get('target')].limit, key: form.getAll('key')};
      return send(q, 'slow-down', {...target, for: lengthIn(form)}, `Slowed down ${describe(target)}.`);
    },
  });
}

const keyFields = (per = []) => per.map(name => field(name, {name: 'key', required: true}));

const clear = (verb, done) => (q, {limit, key}) => act(() => send(q, verb, {limit, key}, `${done} ${describe({limit, key})}.`));

export const clearOverride = clear('override/clear', 'Cleared the override of');
export const clearSlowDown = clear('slow-down/clear', 'Cleared the slow-down of');
export const resetBreaker = clear('breaker/reset', 'Closed the breaker of');
