"""What follows from the steps that were really done: the next test, the part, and a cable's way back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._node.ends import short_name
from .._node.finding import End
from .._node.wording import listed
from .journal import Event, Fault, Repair, actions_of, ordered_in
from .ladder import ACTIONS, Action, clues, ladder, tried, with_included

# These begin on a link that is good again, so they can only show whether its fault comes back.
ON_A_GOOD_LINK = ("test_switch_optic", "move_back")
# The orders that cannot be reported by name, and what a technician would call them.
_IN_OTHER_WORDS = {
    "test_switch_optic": {"replace_switch_optic", "move_port"},
    "leave_port": {"move_port"},
    "move_back": {"move_port"},
}
_DISTURBING_CONNECTORS = (
    "move_port",
    "test_switch_optic",
    "replace_host_optic",
    "replace_switch_optic",
    "replace_cable",
)


def changes_made(begun: Event, instead: Sequence[str]) -> list[Action]:
    """Without those that are part of another, as a power cycle is of replacing a card."""
    ordered, said = begun["action"], {*instead}
    is_the_order = ordered in _IN_OTHER_WORDS and said >= _IN_OTHER_WORDS[ordered]
    names = (
        [ordered, *(name for name in instead if name not in _IN_OTHER_WORDS[ordered])]
        if is_the_order
        else instead or [ordered]
    )
    included = {other for name in names for other in ACTIONS[name].includes}
    return [ACTIONS[name] for name in names if name not in included]


def fitting(begun: Event, done: Sequence[Action]) -> list[Action]:
    """Those that could have fixed this fault."""
    known = {begun["action"], *ladder(begun["fault"], begun["copper"])}
    return [action for action in done if action.name in known]


def _in_vain(repair: Repair, begun: Event) -> set[str]:
    """What has not helped in this repair, or did not last after an earlier one."""
    return tried(repair.steps(begun["key"])) | with_included(begun.get("did_not_last", ()))


def why_not_for_sure(repair: Repair, begun: Event, done: Sequence[Action]) -> str | None:
    """Why what was done, after which the fault was gone, does not single out a part."""
    titles = [f"'{action.title}'" for action in done]
    if not fitting(begun, done):
        return f"the fault went away after {listed(titles)}, which does not explain it"
    if len(done) > 1:
        return f"{listed(titles)} were done at once"
    cheaper = {*done[0].includes} - _in_vain(repair, begun)
    untried = [
        f"'{ACTIONS[name].title}'" for name in ladder(begun["fault"], begun["copper"]) if name in cheaper
    ]
    return f"{listed(untried)} might have been enough" if untried else None


def follow_up(repair: Repair, step: Event) -> tuple[str, End | None] | None:
    """The order that has to come next, and its switch port.

    Another port also means another optic, so a move that helped has two suspects left.
    """
    begun = repair.begun(step["step"])
    if step["action"] == "move_port" and step["result"] == "fixed" and not step["copper"]:
        return ("test_switch_optic", begun["switch_end"]) if begun["switch_end"] else None
    if step["gone"]:
        return None
    if "test_switch_optic" in actions_of(step) and step["result"] != "came_back":
        return "leave_port", begun["switch_end"]
    is_still_due = (
        ordered_in(step) == "leave_port" and "leave_port" not in actions_of(step) and not step["declined"]
    )
    return ("leave_port", begun["target"]) if is_still_due else None


def deciding_step(repair: Repair, step: Event) -> Event | None:
    """The step that fixed a fault which is gone after `step`. None if its part was named before."""
    if ordered_in(step) == "move_back":
        return None
    # The old port was not tried with a new optic, so the move is all that there is to go by.
    if step["result"] in ("still_good", "not_run"):
        return next(each for each in reversed(repair.steps(step["key"])) if each["result"] == "fixed")
    return step


def part_of(repair: Repair, step: Event) -> str:
    begun, last = repair.begun(step["step"]), repair.steps(step["key"])[-1]
    if last is not step and last["identities"]["switch_port"] == short_name(begun["switch_end"]):
        return "not known: the link is good again on its old port, so perhaps dirt or a loose connector"
    parts = [
        "the switch port" if action.name == "move_port" and step["copper"] else action.part
        for action in fitting(begun, [ACTIONS[name] for name in actions_of(step)])
    ]
    if step["result"] != "inconclusive":
        return parts[0]
    return (
        f"not known: perhaps {' or '.join(parts)}, but {step['doubt']}"
        if parts
        else f"not known: {step['doubt']}"
    )


def not_ruled_out(repair: Repair, step: Event) -> str | None:
    """Changing any part of a link also plugs its connectors in again."""
    is_at_its_word = step["action"].removeprefix("replace_") in clues(step["fault"])
    is_cleaned = "clean_and_reseat" in _in_vain(repair, repair.begun(step["step"]))
    may_be_dirt = step["action"] in _DISTURBING_CONNECTORS and not (is_cleaned or is_at_its_word)
    return ACTIONS["clean_and_reseat"].part if may_be_dirt and step["result"] == "fixed" else None


def _first_port(repair: Repair, key: str) -> End | None:
    begun = (each for each in repair.of("step_begun") if each["key"] == key)
    return next((each["switch_end"] for each in begun if each["switch_end"]), None)


def moved_cables(repair: Repair) -> Iterator[tuple[Event, End]]:
    """The last step of each link that has left the switch port where its repair found it, and that port."""
    for key, last in {step["key"]: step for step in repair.of("step_measured")}.items():
        home, now = _first_port(repair, key), last["identities"]["switch_port"]
        if home and now and now != short_name(home):
            yield last, home


def ways_back(repair: Repair) -> Iterator[tuple[Fault, End]]:
    """The cables that were moved to no avail, each with its own port. None is asked for twice."""
    for last, home in moved_cables(repair):
        steps = repair.steps(last["key"])
        moves = [step for step in steps if "move_port" in actions_of(step) and step["result"] != "not_run"]
        is_asked = any(ordered_in(step) == "move_back" for step in steps)
        is_taken = any(event["key"] == last["key"] for event in repair.of("not_moved_back"))
        if moves and not is_asked and not is_taken and not any(step["gone"] for step in moves):
            yield last["fault"], home
