// Regular expressions that cannot freeze the page. The browser's own engine backtracks, and takes
// years over a pattern such as /(\w+\.?)+get$/. Here it only tests single characters, and Thompson's
// algorithm follows all paths through the pattern at once.

const PATTERN_TOKENS =
  /\[(?:\\.|[^\]\\])*\]|\\(?:x\w\w|u\w{4}|.)|\(\?(?:<?[=!]|[^:>]*[:>])|(?:[*+?]|\{\d+(?:,\d*)?\})\??|./gs;
const MOST_PATTERN_STATES = 1000;

/**
 * @typedef {{test?: RegExp, next: PatternState[], visit: number}} PatternState
 * @typedef {(next: PatternState) => PatternState} Fragment makes the states that lead up to `next`
 */

class Pattern {
  /** Throws an error that says what is wrong with `source`. @param {string} source */
  constructor(source) {
    new RegExp(source);
    /** @type {string[]} */
    this.tokens = source.match(PATTERN_TOKENS) ?? [];
    if (this.tokens.some((token) => /^(\(\?<?[=!]|\\[1-9k])$/.test(token)))
      throw new Error("Lookaround and backreferences are not supported");
    this.stateCount = 0;
    this.visit = 0;
    this.accept = this.state([]);
    this.start = this.alternatives()(this.accept);
  }

  /** @param {PatternState[]} next @param {RegExp} [test] @returns {PatternState} */
  state(next, test) {
    if (++this.stateCount > MOST_PATTERN_STATES) throw new Error("This pattern is too large");
    return { test, next, visit: 0 };
  }

  /** Reads up to the end of a group. @returns {Fragment} */
  alternatives() {
    /** @type {Fragment[][]} */
    const branches = [[]];
    for (let token; (token = this.tokens.shift()) && token !== ")";) {
      if (token === "|") branches.unshift([]);
      else
        branches[0].push(this.repeated(token[0] === "(" ? this.alternatives() : this.atom(token)));
    }
    return (next) =>
      this.state(branches.map((parts) => parts.reduceRight((rest, part) => part(rest), next)));
  }

  /** One character, or an assertion such as `$`. @param {string} token @returns {Fragment} */
  atom(token) {
    const test = new RegExp(token, "iy");
    return (next) => this.state([next], test);
  }

  /** Reads the quantifier that may follow a fragment. @param {Fragment} once @returns {Fragment} */
  repeated(once) {
    const sign = { "*": "{0,}", "+": "{1,}", "?": "{0,1}" }[this.tokens[0]?.[0]];
    const bounds = /^\{(\d+)(,?)(\d*)\}/.exec(sign ?? this.tokens[0] ?? "");
    if (!bounds) return once;
    this.tokens.shift();
    const least = +bounds[1];
    const optional = bounds[3] ? +bounds[3] - least : 0;
    return (next) => {
      let rest = this.state([next]);
      if (bounds[2] && !bounds[3]) rest.next.push(once(rest));
      for (let i = 0; i < optional; i++) rest = this.state([once(rest), next]);
      for (let i = 0; i < least; i++) rest = once(rest);
      return rest;
    };
  }

  /** Whether it matches anywhere, whatever the case. @param {string} text */
  test(text) {
    /** @type {PatternState[][]} The states to visit at this position, and at the next. */
    const pending = [[], []];
    for (let at = 0; at <= text.length; at++, pending.reverse()) {
      this.visit++;
      pending[0].push(this.start);
      for (let state; (state = pending[0].pop());) {
        if (state === this.accept) return true;
        if (state.visit === this.visit) continue;
        state.visit = this.visit;
        const { test, next } = state;
        if (test) test.lastIndex = at;
        if (!test || test.test(text)) pending[test ? test.lastIndex - at : 0].push(...next);
      }
    }
    return false;
  }
}
