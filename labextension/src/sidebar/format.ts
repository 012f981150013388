import { Values } from '../server';

/** A time in the unit that suits it. */
export function duration(ms: number | null): string {
  if (ms === null) {
    return 'not timed';
  }
  const [value, unit] = ms < 1 ? [ms * 1000, 'µs'] : ms < 1000 ? [ms, 'ms'] : [ms / 1000, 's'];
  return `${value.toFixed(value < 10 ? 2 : 1)}\u00a0${unit}`;
}

export function describe(values: Values): string {
  return Object.entries(values)
    .map(([name, value]) => `${name}=${value}`)
    .join(', ');
}

/** The database keeps times in UTC. */
export function moment(stored: string): string {
  return new Date(stored).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' });
}
