/** Highlighting for Triton templates: Python, with the workbench's directives. */

import { LanguageSupport, StreamLanguage } from '@codemirror/language';
import { python } from '@codemirror/legacy-modes/mode/python';

import { DIRECTIVE } from './directives';
import { MAGIC } from './magic';

/** As the reader tells it, and already from its import, before a kernel is typed. */
export const TRITON =
  /^[ \t]*(?:@(?:triton\.)?jit\b|(?:import|from) triton\b|#[ \t]*pragma[ \t]+wb[ \t]+use\b)/m;

export const tritonLanguage = new LanguageSupport(
  StreamLanguage.define({
    ...python,
    name: 'triton',
    token(stream, state) {
      if (stream.sol() && MAGIC.test(stream.string)) {
        stream.skipToEnd();
        return 'meta';
      }
      if (!DIRECTIVE.test(stream.string)) {
        return python.token(stream, state);
      }
      // Python's own state must not see a directive, whose brackets may still be open.
      if (stream.sol() && stream.match(/^\s*#\s*pragma\s+wb\s+\w+/)) {
        return 'keyword';
      }
      if (stream.match(/^#.*/)) {
        return 'comment';
      }
      if (stream.match(/^\d[\w.]*/)) {
        return 'number';
      }
      if (!stream.match(/^\w+/)) {
        stream.next();
      }
      return null;
    }
  })
);
