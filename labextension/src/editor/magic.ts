/** The line that starts a kernel cell. */

/** IPython lets blank lines come before a cell magic. */
export const MAGIC = /^\s*%%gpukernel(?!\S)/;

const WORD = /(?:"[^"]*"|'[^']*'|\\.|[^\s"'\\])+/g;

/** What a cell's magic gives to `flag`, less the values that IPython has yet to fill in. */
export function optionValues(source: string, flag: string): string[] {
  const line = MAGIC.test(source) ? source.trimStart().split('\n', 1)[0] : '';
  const words = line.match(WORD) ?? [];
  const comment = words.findIndex(word => word.startsWith('#'));
  return words
    .slice(0, comment < 0 ? undefined : comment)
    .map(word => word.replace(/"([^"]*)"|'([^']*)'|\\(.)/g, '$1$2$3'))
    .flatMap(word => (word.startsWith(`${flag}=`) ? [flag, word.slice(flag.length + 1)] : [word]))
    .filter((word, index, all) => all[index - 1] === flag && !/[{$]/.test(word));
}
