/** As much of the syntax of `#pragma wb` as an editor needs. `template/directives.py` has it all. */

export const DIRECTIVE = /^\s*#\s*pragma\s+wb\s+(\w+)(.*)/;

const DECLARES = /^(?:size|option|tune|let|arg|type|in|out|inout|scratch)$/;
const LISTS_VALUES = /^(?:option|tune|type|flags|allow|in|out|inout|scratch)$/;
/** In these, one word after `//` is never a comment: it is refused unless it is declared. */
const STRICT = /^(?:let|require|arg|launch)$/;
/** A bracket, a sign, or a number or name that no prose follows. */
const OPERAND =
  /^\s*(?:[(-]|(?:\d[\w.]*|([A-Za-z_]\w*))(?=\s*(?:$|[-+*/%,([<>&|^@\\]|[=!]=|\.\w|(?:if|else|and|or)\b)))/;

export interface IDeclaration {
  name: string;
  /** The directive, or "macro". */
  kind: string;
}

/** What is known from the lines above. */
export interface IScope {
  names: string[];
  includes: boolean;
}

/** `text` with a `§` for each string and each pair of brackets, and nothing of what they hold. */
export function outermost(text: string): string {
  const rest = text.replace(/"[^"\n]*"|'[^'\n]*'|[([{][^()[\]{}]*[)\]}]/g, '§');
  return rest === text ? text : outermost(rest);
}

export function declarations(line: string): IDeclaration[] {
  const [, kind = '', body = ''] = DIRECTIVE.exec(line) ?? [];
  if (DECLARES.test(kind)) {
    const items = outermost(body).matchAll(/(?:^|,)\s*([A-Za-z_]\w*)\s*(?:=(?!=)|§)/g);
    return [...items].map(([, name]) => ({ name, kind }));
  }
  const macro = /^\s*#\s*define\s+(\w+)/.exec(line);
  return macro ? [{ name: macro[1], kind: 'macro' }] : [];
}

/** Whether a `//` between these two texts is a directive's floor division, and not a comment. */
export function divides(before: string, after: string, scope: IScope): boolean {
  const [, kind, body] = DIRECTIVE.exec(before) ?? [];
  if (!kind) {
    return false;
  }
  const outer = outermost(body);
  if (/[([{]/.test(outer)) {
    return true;
  }
  const operand = OPERAND.exec(after);
  if (!operand || /( {2}|\t)$/.test(before) || (LISTS_VALUES.test(kind) && !/\bif\b/.test(outer))) {
    return false;
  }
  const name = operand[1];
  return (
    !name ||
    scope.names.includes(name) ||
    declarations(before).some(declared => declared.name === name) ||
    /^\s*\w+\s*,\s*\w+\s*=/.test(after) ||
    (STRICT.test(kind) && /^\s*\w+\s*(?:$|\/[/*]|[-+*%<>=!])/.test(after)) ||
    // A function, a device limit or a name from another file is known by its look.
    /^\s*\w+\(/.test(after) ||
    name.includes('_') ||
    (scope.includes && /^(?:[A-Z\d]+|[a-z])$/.test(name))
  );
}
