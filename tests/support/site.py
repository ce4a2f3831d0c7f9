"""One output folder that is validated day after day, without Ansible's executor."""

from datetime import datetime, timedelta, timezone

from ansible_collections.railcheck.fabric.plugins.plugin_utils._compliance.waivers import read_waivers
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.fabric.evidence import (
    no_intent,
    nothing_yet,
)
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.run_folder import RunFolder
from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports.judge import judge_run

from support.simulation import cluster, collect, sweep_fabric

FIRST_DAY = datetime(2026, 3, 1, 6, tzinfo=timezone.utc)


def waiver(check, **given):
    usual = {"hosts": None, "device": None, "owner": "Ops", "reason": "RMA 7", "expires": "2026-03-31"}
    return {"check": check, **usual, **given}


class Site:
    def __init__(self, folder, **shape):
        self.folder, self.shape, self.day = folder, {"nodes": "su1-n[1-3]", **shape}, 0
        self.warnings = []

    def validate(
        self, *faults, days_later=1, only=None, sweep=False, waivers=(), campaign=None, inventory=None
    ):
        self.day += days_later
        now, simulated = FIRST_DAY + timedelta(days=self.day), cluster(*faults, **self.shape)
        evidence = [item for item in collect(simulated) if not only or item["host"] in only]
        self.run = RunFolder.create(self.folder, {item["host"]: {} for item in evidence})
        self.run.save("run", self.run.plan() | {"started": f"{now:%Y-%m-%dT%H:%M:%SZ}"})
        self.run.save("intent", no_intent() | {"waivers": read_waivers(waivers)})
        for item in evidence:
            self.run.save_evidence(self.run.with_its_past(item, int(now.timestamp()), self.warnings.append))
        self.run.save("fabric", sweep_fabric(simulated, evidence)[0] if sweep else nothing_yet(0))
        if campaign:
            self.run.save("benchmarks", campaign.as_json())
        return judge_run(self.run, {}, inventory=inventory)[0]


def tracked(report):
    """The ids of what is new, open and fixed."""
    return tuple({each["id"] for each in report["history"][kind]} for kind in ("new", "open", "fixed"))
