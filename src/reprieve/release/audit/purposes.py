"""Reading a mark's words for a purpose that no pass here can disprove. A false alarm only keeps a mark."""

import re
from typing import NamedTuple

# Skipped so that it does not run, whether or not it would pass.
_NOT_TO_BE_RUN = r"""
    slow(er|ly|ness)? | expensive | costly | costs? | heavy | (time|memory|resource)\ (consuming|intensive|hungry)
    | too\ (long|big|large|much|many) | long\ running
    | takes?\ (\w+\ ){0,3}(long|forever|ages|time|seconds|minutes|hours)
    | takes?\ \W?\d[\d.]*\ ?(s|sec|m|min|h) | lots?\ of\ (time|memory|ram) | \d+\ ?gi?b
    | stress | benchmarks? | profiling
    | manual(ly)? | by\ hand | interactive(ly)? | on\ demand | (run|enable)\ (\w+\ )?(locally|explicitly) | opt\ in
    | destructive | dangerous | unsafe | production | (do\ not|don't|never|not\ to\ be)\ run | run\ ?slow
    | (skipped|disabled|off)\ by\ default | only\ (run|enable)\w* | run\ (\w+\ )?only | local\ (\w+\ )?only
    | regenerat\w+ | real\ (e\ ?mails?|money|payments?|accounts?|servers?|services?|api) | paid | oom | out\ of\ memory
"""
_ON_PURPOSE = r"""
    abstract | mixin | base\ (test\ )?class | class\ (test\ )?base(\ test)?(\ case)?$ | class\ .*\ base$
    | on\ purpose | by\ design | intention(al|ally) | deliberate(ly)? | not\ (applicable|relevant|meaningful|needed)
    | n/a | irrelevant | does(\ not|n't)\ (apply|make\ sense) | makes\ no\ sense | redundant | duplicates?\ of\ test
    | (covered|tested)\ (by|in|elsewhere) | (for|only\ for)\ (debugging|reference|documentation|illustration|demo\w*)
    | (debug\w*|example|demo|documentation)\ only | not\ a\ (real\ )?test
"""
_ELSEWHERE = r"""
    windows | win(32|64)? | mac\ ?(os)? | os\ ?x | darwin | linux | ubuntu | debian | alpine | musl | \w*bsd | solaris
    | aix | cygwin | android | ios | arm(64)? | aarch64 | ppc\w* | s390x? | i[36]86 | x86 | (32|64)\ ?bits? | endian
    | pypy\d* | jython | graal\w* | wasm | pyodide | emscripten | py(thon)?\ ?[23]\d* | free\ thread\w*
    | ci | travis | appveyor | jenkins | azure | circle\ ?ci | git\ ?hub\ actions? | gha | build\ ?bots?
    | docker | xdist | gpus? | cuda | rocm | tpus? | [abhl]\d{2,3} | network | internet | offline | as\ root
    | credentials? | api\ key
    | (some|certain|other|older|newer|old)\ (\w+\ )?(machines|platforms|systems|versions|environments)
    | (platform|machine|hardware|version|locale|time\ ?zone)\ (dependent|specific) | [a-z]+\ ?[<>]=?\ ?\d+\.\d+
    | (on|with|under)\ (\w+\ )?v?\d+\.\d+ | apple | m[1-4] | git\ ?lab | pipelines? | runners?
    | (needs?|requires?)\ (?!(an?\ |more\ |some\ |further\ )?
        (to|fix\w*|investig\w*|updat\w*|re\w+ing|re\w?(work|write|view)|work)\b)\w+
"""
_PATTERNS = {words: re.compile(rf"(?xm)\b({words})\b") for words in (_NOT_TO_BE_RUN, _ON_PURPOSE, _ELSEWHERE)}
_LINK = re.compile(r"https?://\S+")
_JOINT = re.compile(r"[_-]|(?<=[a-z])(?=[A-Z][a-z]{2})")  # between the words of a name


class Purpose(NamedTuple):
    """Why a pass would not make a mark stale."""

    words: str
    is_lasting: bool  # no fix would end it
    forbids_run: bool

    def __str__(self) -> str:
        meaning = "it is marked on purpose" if self.is_lasting else "it may be marked for another machine"
        return f'{meaning} ("{self.words}")'


def purpose_in(text: str) -> Purpose | None:
    """`text` has the mark's reason, the comments beside it, and the names of its alias and its class."""
    words = _JOINT.sub(" ", _LINK.sub(" ", text)).lower()
    for kind, pattern in _PATTERNS.items():
        if found := pattern.search(words):
            return Purpose(found[0], is_lasting=kind != _ELSEWHERE, forbids_run=kind == _NOT_TO_BE_RUN)
    return None
