"""The end of a repair window: nothing is started that could not finish by then."""

from __future__ import annotations

from typing import TypeVar

from .._benchmarks.perftest_round import stop_servers
from .._node.wording import duration, moment
from .._planning.waves import Plan, Wave, time_now
from .context import Context, Stop

T = TypeVar("T")

_LOADS = ("perftest", "nccl_test", "dcgm_diag", "gemm_test")
# For the tests and the two surveys around a soak.
_AROUND_A_SOAK_SECONDS = 300


def allow(context: Context, what: str, seconds: float) -> Plan[None]:
    """The clock is asked, since `context.now` is the start of a step that may have taken an hour."""
    end = context.options.window_end
    if end is None:
        return
    left = end - (yield from time_now())
    if left > seconds:
        return
    why = f"it needs {duration(seconds)}, and the window ends in {duration(left)}," if left > 0 else ""
    raise Stop("waiting", f"{what} is not started: {why or 'the window ended'} at {moment(end)}.", "window")


def allow_with_a_soak(context: Context, what: str) -> Plan[None]:
    return allow(context, what, 60 * context.options.soak_minutes + _AROUND_A_SOAK_SECONDS)


def allow_a_drain(context: Context) -> Plan[None]:
    """No node is taken out that could not even be verified in time."""
    return allow_with_a_soak(context, f"The repair of {context.node}")


def _is_load(wave: Wave) -> bool:
    return any(call.module in _LOADS and call.options.get("role") != "stop" for call in wave.calls)


def guarded(context: Context, step: Plan[T]) -> Plan[T]:
    """A step that touches no host after the end, and starts no test whose own deadline lies past it.

    Once begun it may go on reading, or a soak that ended in time would be lost.
    """
    serving: set[str] = set()
    try:
        wave = next(step)
        yield from allow(context, f"The next step of {context.node}", 0)
        while True:
            if _is_load(wave):
                yield from _allow_load(context, wave, serving)
                serving |= {call.host for call in wave.calls if call.options.get("role") == "server"}
            wave = step.send((yield wave))
    except StopIteration as ended:
        result: T = ended.value
        return result


def _allow_load(context: Context, wave: Wave, serving: set[str]) -> Plan[None]:
    try:
        yield from allow(context, f"A test of {context.node} ({wave.label})", wave.seconds)
    except Stop:
        yield from stop_servers(sorted(serving), context.site.options)
        raise
