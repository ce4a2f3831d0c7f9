"""A run's files, and the counters that outlive a run. docs/reference/formats.md describes them."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, TypedDict, TypeVar
from urllib.parse import quote, unquote

from ...module_utils._history.folder import link
from ...module_utils._lock import locked
from ...module_utils._probe import Gap
from .._node.evidence import Evidence, Failure, Observation, moved_on, observations, unmeasured
from .._node.light import Light, with_todays
from .._node.norms import Norms, no_norms
from .._node.wording import stamp
from .errors import InputError
from .fabric.evidence import FabricEvidence, Intent, Memory, SwitchEvidence, no_intent, no_memory, nothing_yet
from .fabric.memory import remember
from .files import FORMAT, read_record, write_file, write_record
from .load.analysis import Analysis
from .load.grading import Standard
from .load.reading import Reading
from .load.trial import Campaign, SavedCampaign
from .sharing import sharing

_FABRIC_MEMORY = "last-seen/@fabric.json"  # No host's file name has a bare @.

R = TypeVar("R")


class Plan(TypedDict):
    """run.json: the hosts that the run set out to measure, each with the values declared for it."""

    format: int
    started: str
    slice_set: str | None
    hosts: dict[str, dict[str, Any]]


class _ByRun(TypedDict, total=False):
    started: str


class _LastSeen(_ByRun):
    parts: dict[str, Observation]


class _Hosts(TypedDict):
    hosts: list[str]


class _Light(TypedDict):
    optics: Light


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(
        cls, output_dir: Path, hosts: dict[str, dict[str, Any]], slice_set: str | None = None
    ) -> RunFolder:
        now, prefix = _now(), f"slice-{slice_set}-" if slice_set else ""
        run = cls(output_dir / f"{prefix}{now:%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}")
        (run.path / "evidence").mkdir(parents=True)
        # Moved now rather than at the end, so that a run that dies cannot leave an older pass as the latest.
        if not slice_set:
            link(run.path, "latest")
        run.save("run", Plan(format=FORMAT, started=stamp(now.timestamp()), slice_set=slice_set, hosts=hosts))
        return run

    @classmethod
    def for_repair(cls, output_dir: Path) -> RunFolder:
        """It does not become the latest, which stays the validation that a repair starts from."""
        run = cls(output_dir / f"repair-{_now():%Y%m%dT%H%M%SZ}-{secrets.token_hex(4)}")
        run.path.mkdir(parents=True)
        link(run.path, "latest-repair")
        return run

    @property
    def is_slice(self) -> bool:
        return self.path.name.startswith("slice-")

    @property
    def is_latest(self) -> bool:
        return self.path.with_name("latest").resolve() == self.path.resolve()

    @property
    def is_in_its_output_folder(self) -> bool:
        return self.path.with_name("latest").is_symlink()

    def plan(self) -> Plan:
        plan = self.load("run", Plan)
        if plan is None:
            raise InputError(f"{self.path} holds no run: run collect_evidence first, or set fabric_run_dir")
        return plan

    def save_evidence(self, evidence: Evidence, raw_output: bytes | None = None) -> None:
        name = _file_name(evidence["host"])
        if raw_output:
            write_file(self.path / "evidence" / f"{name}.raw.json.gz", raw_output)
        write_record(self.path / "evidence" / f"{name}.json", evidence)

    def move_baselines(self, evidence: Iterable[Evidence], started: str) -> None:
        """With the verdict, and no sooner: a run that is never judged must not use up a counter's rise."""
        for item in evidence:
            seen = self._remembered(item["host"]) or _LastSeen(parts={})
            was_overtaken = seen.get("started", "") > started and seen["parts"] != item["last_seen"]
            if not item["facts"] or was_overtaken:
                continue
            if item["light"]:
                write_record(self._light_file(item["host"]), _Light(optics=item["light"]))
            parts = moved_on(seen["parts"] or item["last_seen"], observations(item["facts"]))
            self.save_last_seen(item["host"], parts, started)

    def _remembered(self, host: str) -> _LastSeen | None:
        with suppress(InputError):  # The run has said so, and replaces it.
            return read_record(self._last_seen_file(host), _LastSeen)
        return None

    def save_switch(self, switch: SwitchEvidence, raw_output: bytes | None = None) -> None:
        name = f"switches/{_file_name(switch['host'])}"
        if raw_output:
            write_file(self.path / f"{name}.raw.json.gz", raw_output)
        self.save(name, switch)

    def switches(self) -> list[SwitchEvidence]:
        files = sorted((self.path / "switches").glob("*.json"))
        return [switch for file in files if (switch := _switch_in(file))]

    def save_fabric(self, evidence: FabricEvidence) -> None:
        """The switches have files of their own. One that is lost then shows as a switch that was not read."""
        lost = "its file is missing from the run's folder"
        names = [SwitchEvidence(host=each["host"], facts=None, problem=lost) for each in evidence["switches"]]
        self.save("fabric", {**evidence, "switches": names})

    def save_last_seen(self, host: str, parts: dict[str, Observation], started: str) -> None:
        write_record(self._last_seen_file(host), _LastSeen(parts=parts, started=started))

    def evidence(self, host: str) -> Evidence:
        """A host's evidence. One lost file must not keep the rest of the fleet from being judged."""
        detail = "it left no evidence: its task timed out, was interrupted or could not write the file"
        try:
            evidence = self.load(f"evidence/{_file_name(host)}", Evidence)
        except InputError as error:
            evidence, detail = None, str(error)
        return evidence or unmeasured(host, Failure(reason="missing", detail=detail))

    def all_evidence(self, hosts: Iterable[str] | None = None) -> list[Evidence]:
        """Of these hosts, or of all that the run set out to measure. None of it may be changed."""
        return list(sharing(map(self.evidence, self.plan()["hosts"] if hosts is None else hosts)))

    def reading(self, hosts: Iterable[str] | None = None) -> Reading:
        fabric = self.fabric()  # First, since the nodes then reuse the memory that decoding it has taken.
        return Reading({item["host"]: item for item in self.all_evidence(hosts)}, fabric)

    def last_seen(self, host: str) -> dict[str, Observation]:
        seen = self._remembered(host)
        return seen["parts"] if seen else {}

    def with_its_past(self, evidence: Evidence, now: int, warn: Callable[[str], None]) -> Evidence:
        """With the counters and the light that earlier runs saw, so that the run is complete by itself."""
        host, facts = evidence["host"], evidence["facts"]

        def remembered(what: str, path: Path, record: type[R]) -> R | None:
            try:
                return read_record(path, record)
            except InputError as error:
                warn(f"{host}'s {what} are not compared with its last run: {error}")
                return None

        seen = remembered("counters", self._last_seen_file(host), _LastSeen)
        saved = remembered("optics", self._light_file(host), _Light)
        light = with_todays(saved["optics"] if saved else {}, facts, now) if facts else {}
        return {**evidence, "last_seen": seen["parts"] if seen else {}, "light": light}

    def raw_output(self, host: str, folder: str = "evidence") -> bytes | None:
        file = self.path / folder / f"{_file_name(host)}.raw.json.gz"
        return file.read_bytes() if file.exists() else None

    def save(self, name: str, record: Mapping[str, object]) -> None:
        write_record(self.path / f"{name}.json", record)

    def load(self, name: str, record: type[R]) -> R | None:
        return read_record(self.path / f"{name}.json", record)

    def intent(self) -> Intent:
        return self.load("intent", Intent) or no_intent()

    def fabric(self) -> FabricEvidence:
        """Without it the nodes are still judged, and the report says what was not."""
        try:
            evidence = self.load("fabric", FabricEvidence) or self._never_swept()
        except InputError as error:
            gap = Gap(source="evidence", device=None, reason="garbled", detail=str(error))
            return {**nothing_yet(0), "gaps": [gap]}
        for subnet in evidence["subnets"]:
            subnet["ports"] = list(sharing(subnet["ports"]))
            seen = evidence["last_seen"]["nodes"]
            seen |= {node["guid"]: node for node in subnet["nodes"] if seen.get(node["guid"]) == node}
        evidence["switches"] = [
            each
            if each["facts"]
            else _switch_in(self.path / f"switches/{_file_name(each['host'])}.json") or each
            for each in evidence["switches"]
        ]
        return evidence

    def _never_swept(self) -> FabricEvidence:
        """Every run that has collected from a node goes on to save its fabric."""
        return {**nothing_yet(0), "unfinished": any((self.path / "evidence").glob("*.json"))}

    def campaign(self) -> Campaign | None:
        """None for a passive run."""
        try:
            saved = self.load("benchmarks", SavedCampaign)
            return Campaign.from_json(saved) if saved else None
        except (InputError, KeyError, TypeError) as error:
            return Campaign(required=[], unfinished=f"benchmarks.json cannot be used: {error}")

    def analysis(self, standard: Standard) -> Analysis | None:
        campaign = self.campaign()
        return Analysis(campaign, standard) if campaign else None

    @property
    def _after_load(self) -> RunFolder:
        return RunFolder(self.path / "after-load")

    @property
    def was_read_after_load(self) -> bool:
        return (self._after_load.path / "hosts.json").exists()

    def save_after_load(self, reading: Reading, earlier: Iterable[str] = ()) -> None:
        """The `earlier` hosts keep the reading that they have."""
        for evidence in reading.evidence.values():
            self._after_load.save_evidence(evidence)
        self._after_load.save("fabric", reading.fabric)
        self._after_load.save("hosts", _Hosts(hosts=list(dict.fromkeys([*earlier, *reading.evidence]))))

    def after_load(self) -> Reading | None:
        """Of the hosts that had load. A file that is damaged shows as something that was not read."""
        folder = self._after_load
        try:
            saved = folder.load("hosts", _Hosts)
        except InputError:
            saved = _Hosts(hosts=list(self.plan()["hosts"]))
        return folder.reading(saved["hosts"]) if saved else None

    def norms(self) -> Norms:
        return self.load("norms", Norms) or no_norms()

    def fabric_last_seen(self) -> Memory:
        return read_record(self.path.parent / _FABRIC_MEMORY, Memory) or no_memory()

    def move_fabric_baseline(
        self, evidence: FabricEvidence, rails: dict[str, dict[str, str]], uplinks: bool = True
    ) -> None:
        with locked(self.path.parent / ".history.lock"):
            now = evidence["last_seen"]
            with suppress(InputError):  # An overlapping run may have gone on with it.
                now = read_record(self.path.parent / _FABRIC_MEMORY, Memory) or now
            now = evidence["last_seen"] if now == evidence["last_seen"] else now  # So that it is held once.
            write_record(self.path.parent / _FABRIC_MEMORY, remember(evidence, rails, now, uplinks))

    def light(self, host: str) -> Light:
        saved = read_record(self._light_file(host), _Light)
        return saved["optics"] if saved else {}

    def _light_file(self, host: str) -> Path:
        return self.path.parent / "last-seen" / "light" / f"{_file_name(host)}.json"

    def _last_seen_file(self, host: str) -> Path:
        return self.path.parent / "last-seen" / f"{_file_name(host)}.json"


def _switch_in(file: Path) -> SwitchEvidence | None:
    try:
        switch = read_record(file, SwitchEvidence)
    except InputError as error:
        return SwitchEvidence(host=unquote(file.stem), facts=None, problem=str(error))
    if switch and switch["facts"]:
        switch["facts"]["ports"] = list(sharing(switch["facts"]["ports"]))
    return switch


def _now() -> datetime:
    return datetime.fromtimestamp(time.time(), timezone.utc)


def _file_name(host: str) -> str:
    return quote(host, safe="")
