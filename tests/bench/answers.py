"""Checks a translation, in any format, against what the trace is known to hold."""

from collections import Counter
from dataclasses import dataclass

from support.program import Result


@dataclass(frozen=True)
class Answer:
    samples: int
    busy_samples: int  # Those outside the idle process.
    leaves: dict[str, int] | None = None  # The busy samples by `module!function`, if known.

    def check(self, output_format: str, result: Result) -> None:
        {"text": self._text, "json": self._json, "folded": self._folded}[output_format](result)

    def _text(self, result: Result) -> None:
        assert f"{self.samples:,}" in result.stdout, "the sample count is not in the report"
        if self.leaves:
            hottest, _ = Counter(self.leaves).most_common(1)[0]
            assert hottest.rpartition("::")[2] in result.stdout, f"{hottest} is not in the report"

    def _json(self, result: Result) -> None:
        cpu = result.json()["cpu"]
        assert cpu["samples"] == self.samples, "the sample count is wrong"
        if self.leaves:
            found = Counter({f"{f['module']}!{f['name']}": f["self"] for f in cpu["functions"]})
            assert found >= Counter(self.leaves), "functions lack samples"
            assert found.total() == self.samples, "functions have too many samples"

    def _folded(self, result: Result) -> None:
        leaves: Counter[str] = Counter()
        for stack, count in result.folded().items():
            leaves[stack.rpartition(";")[2]] += count
        assert leaves.total() == self.busy_samples, "the sample count is wrong"
        assert self.leaves is None or leaves == Counter(self.leaves), "the leaves are wrong"
