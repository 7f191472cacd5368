"""The `race` fixture, which times one contender in one case, and the closing table of ratios."""

from collections import defaultdict

import pytest
import torch

from twgq_fast.training.hardware import keep_freed_memory

RATES = pytest.StashKey[dict]()


def pytest_configure(config):
    keep_freed_memory()  # as a training run does, and for every contender alike
    config.stash[RATES] = defaultdict(dict)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return torch.device(request.param)


@pytest.fixture
def race(benchmark, pytestconfig):
    """Time `fn`, one call of which does `work` units. Our contenders' names start with "ours".

    A job of several seconds passes `rounds`, and is then run that often with no warm-up. Where
    it times itself, `rate` turns its result into units per second.
    """

    def run(case, contender, fn, work=1, unit="calls", *, rounds=None, rate=None):
        def finished():
            result = fn()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            return result

        benchmark.group, benchmark.name = case, contender
        if rounds is None:
            finished()
            finished()
            result = benchmark(finished)
        else:
            result = benchmark.pedantic(finished, rounds=rounds)
        if benchmark.stats:
            measured = rate(result) if rate else work / benchmark.stats.stats.median
            benchmark.extra_info.update(contender=contender, rate=measured, unit=unit)
            pytestconfig.stash[RATES][case][contender] = measured, unit
        return result

    return run


def _figure(rate, unit):
    return f"{1000 / rate:,.3f} ms" if unit == "calls" else f"{rate:,.0f} {unit}/s"


@pytest.hookimpl(wrapper=True)
def pytest_terminal_summary(terminalreporter, config):
    result = yield
    if not config.stash[RATES]:
        return result
    terminalreporter.section("ratios: our best rate over each other contender's")
    terminalreporter.line(f"{'case':<34}{'contender':<34}{'median':>30}{'ratio':>9}")
    for case, contenders in sorted(config.stash[RATES].items()):
        ours = [rate for name, (rate, _) in contenders.items() if name.startswith("ours")]
        for name, (rate, unit) in contenders.items():
            ratio = f"{max(ours) / rate:.2f}x" if ours and not name.startswith("ours") else ""
            terminalreporter.line(f"{case:<34}{name:<34}{_figure(rate, unit):>30}{ratio:>9}")
    return result
