"""A simulated Ethernet switch: its sysfs, and what the tools of Cumulus Linux and SONiC print."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence

from ...module_utils._machine import Command
from . import ethernet_tools, roce, switch_texts
from .cli_switch import CLIS
from .machine import SimulatedClock
from .model import Cluster, Nic, Qos, Switch, SwitchPort, Tally

_TOOLS = {
    "cumulus": ("nv", "lldpctl", "ethtool", "ip", "grep"),
    "sonic": ("sonic-cfggen", "portstat", "pfcstat", "queuestat", "wredstat", "show", "lldpctl", "grep"),
    "eos": ("eos",),
    "onyx": ("onyx",),
}
_LOGS = {"cumulus": "/var/log/switchd.log", "sonic": "/var/log/syslog"}


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(map(str, row)) for row in (headings, *rows)]
    widths = [max(1, *map(len, column)) for column in zip(*cells, strict=True)]
    lines = [cells[0], ["-" * width for width in widths], *cells[1:]]
    return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines) + "\n"


def _listed(numbers: Iterable[int]) -> str:
    return ",".join(map(str, sorted(numbers)))


class SimulatedSwitch(SimulatedClock):
    def __init__(self, cluster: Cluster, switch: Switch) -> None:
        super().__init__()
        self._cluster, self._switch = cluster, switch
        self._ports = {port.name: port for _, port in sorted(switch.ports.items())}

    def _count(self, port: SwitchPort, name: str) -> int:
        far, counters = port.far, port.counters
        if name == "rx_bytes":
            return 4 * (far.counters if far else {}).get("port_xmit_data", Tally(0)).after(self.monotonic())
        if isinstance(far, Nic):
            counters = roce.congested(self._cluster.nodes[far.host], far)[1] | counters
        derived = {"tx_bytes": ("port_xmit_data", 4), "carrier_changes": ("link_downed", 2)}
        ours, scale = derived.get(name, (name, 1))
        tally = counters.get(ours) or (counters.get("symbol_error") if name == "rx_errors" else None)
        return scale * (tally or Tally(0)).after(self.monotonic())

    def read(self, path: str) -> str | None:
        if path.startswith("/sys/class/net/"):
            port, name = self._ports[path.split("/")[4]], path.rpartition("/")[2]
            fixed = {"operstate": "up" if port.up else "down", "speed": _mbps(port), "mtu": port.qos.mtu}
            fixed["proto_down"] = str(int(port.disabled))
            return str(fixed.get(name) or self._count(port, name))
        files = {"/proc/sys/kernel/hostname": self._switch.name, "/proc/self/status": "Uid:\t0\t0\t0\t0"}
        return files.get(path)

    def entries(self, path: str) -> list[str]:
        return ["eth0", *self._ports] if path == "/sys/class/net" else []

    def resolve(self, path: str) -> str | None:
        return path if path == _LOGS.get(self._switch.system or "") else None

    def which(self, program: str) -> str | None:
        installed = (
            program in _TOOLS[self._switch.system or ""] and self._switch.tools.get(program) != "missing"
        )
        return program if installed else None

    def run(self, argv: Sequence[str], seconds: float) -> Command:
        if self._switch.system in CLIS:
            return self._cli(argv[0])
        if not self.which(argv[0]):
            return Command(tuple(argv), "missing")
        text = self._nvue(argv) if argv[0] == "nv" else self._others(argv)
        text = _damaged(text, self._switch.tools.get(argv[0]))
        return Command(tuple(argv), "ran", int(argv[0] == "grep" and not text), text)

    def _cli(self, command: str) -> Command:
        ports, switch = list(self._ports.values()), self._switch
        heard = [port for port in ports if port.far and port.up and self._speaks(port.far)]
        text = CLIS[switch.system or ""](switch.name, ports, heard, self._count, self.now()).answer(command)
        how = next((how for words, how in switch.tools.items() if words in command), None)
        if text is None or how == "missing":
            return Command((command,), "ran", 1, "", "% Invalid input")
        return Command((command,), "ran", 0, _damaged(text, how))

    def _nvue(self, argv: Sequence[str]) -> str:
        def values(*rows: tuple[str, object]) -> str:
            return _table(["", "operational", "applied"], [(*row, "") for row in rows])

        if argv[2] == "qos":
            dscps = [(n, n, _listed(range(8 * n, 8 * n + 8)), n) for n in range(8)]
            classes = [(n, n, n if n in (3, 6) else 0) for n in range(8)]
            tables = _table(["", "pcp", "dscp", "switch-prio"], dscps)
            return (
                values(("mode", "lossless")) + tables + _table(["", "switch-prio", "traffic-class"], classes)
            )
        port = self._ports[argv[3]]
        if argv[-1] == "pfc-watchdog":
            return values(("state", "enabled" if port.qos.watchdog else "disabled"))
        if argv[-1] == "counters":
            rows = [
                ("rx-pfc-stats", "pause-packets", self._count(port, "rx_pause")),
                ("rx-roce-stats", "no-buffer-discard", self._count(port, "discards")),
                ("tx-ecn-stats", "ecn-marked-packets", self._count(port, "ecn_marked")),
                ("tx-pfc-stats", "pause-packets", self._count(port, "tx_pause")),
                ("tx-roce-stats", "unicast-no-buffer-discard", 0),
            ]
            return values(
                ("stats", ""),
                *(row for group, name, n in rows for row in ((f"  {group}", ""), (f"    {name}", n))),
            )
        qos = port.qos
        return values(
            *(("congestion-control", ""), ("  congestion-mode", "ecn, absolute")),
            ("  enabled-tc", _listed(qos.ecn["marks"] & {0, 3})),
            *(
                ("  max-threshold", _in_units(qos.ecn_bytes[1])),
                ("  min-threshold", _in_units(qos.ecn_bytes[0])),
            ),
            *(("pfc", ""), ("  pfc-priority", _listed(qos.pfc) or "-")),
            *((f"  {way}-enabled", "yes") for way in ("rx", "tx") if qos.pfc),
            *(("trust", ""), ("  trust-mode", "pcp,dscp" if qos.trust == "dscp" else "pcp")),
            ("mode", "lossless" if qos.pfc else "lossy"),
        ) + _table(
            ["", "pcp", "dscp", "switch-prio"],
            [("cnp", 6, 48, qos.remapped.get(48, 6)), ("roce", 3, 26, qos.remapped.get(26, 3))],
        )

    def _others(self, argv: Sequence[str]) -> str:
        ports = self._ports.items()

        def rows(counter: str) -> list[list[object]]:
            return [[name, f"{self._count(p, counter):,}"] for name, p in ports]

        match argv[0]:
            case "lldpctl":
                heard = [(name, port.far) for name, port in ports if port.far and port.up]
                return ethernet_tools.lldp((name, far) for name, far in heard if self._speaks(far))
            case "ethtool":
                return switch_texts.ethtool_module(self._ports[argv[-1]])
            case "ip":
                return json.dumps(
                    [{"ifname": argv[-1], "proto_down": True, "proto_down_reason": ["linkflap"]}]
                )
            case "grep":
                return switch_texts.link_log(self._ports.values(), self.now())
            case "show" if "transceiver" in argv:
                return "".join(map(switch_texts.sonic_module, self._ports.values()))
            case "sonic-cfggen":
                return json.dumps(self._configuration()[argv[-1]])
            case "portstat":
                states = [
                    (name, "U" if p.up else "D", "1.2 MB/s", self._count(p, "rx_errors")) for name, p in ports
                ]
                return _table(["IFACE", "STATE", "RX_BPS", "RX_ERR"], states)
            case "pfcstat":
                return "".join(
                    _table([f"Port {w}", "PFC3"], rows(f"{w.lower()}_pause")) for w in ("Rx", "Tx")
                )
            case "queuestat":
                return _table(
                    ["Port", "TxQ", "Counter/bytes", "Drop/pkts"], self._by_queue("tx_bytes", "discards")
                )
            case "wredstat":
                return _table(["Port", "TxQ", "EcnMarked/pkts"], self._by_queue("ecn_marked"))
        return _table(["QUEUE", "STATUS", "STORM DETECTED/RESTORED"], [])

    def _by_queue(self, *counters: str) -> list[list[object]]:
        """All traffic is in queue 3."""
        return [
            [name, f"UC{n}", *(f"{self._count(port, each) * (n == 3):,}" for each in counters)]
            for name, port in self._ports.items()
            for n in sorted({3, *port.qos.pfc})
        ]

    def _speaks(self, far: Nic | SwitchPort) -> bool:
        tools = self._cluster.nodes[far.host].tools if isinstance(far, Nic) else far.switch.tools
        return tools.get("lldpctl") != "missing"

    def _configuration(self) -> dict[str, object]:
        ports = self._ports.items()
        depths = dict.fromkeys([Qos.ecn_bytes, *(port.qos.ecn_bytes for _, port in ports)])
        profiles = {each: f"LOSSLESS{number or ''}" for number, each in enumerate(depths)}
        trusts = {"dscp": "dscp_to_tc_map", "pcp": "dot1p_to_tc_map"}
        return {
            "PORT": {name: {"mtu": str(port.qos.mtu), "speed": str(_mbps(port))} for name, port in ports},
            "PORT_QOS_MAP": {
                name: {
                    trusts[port.qos.trust]: _map_name(port),
                    "pfc_enable": _listed(port.qos.pfc),
                }
                for name, port in ports
            },
            "DSCP_TO_TC_MAP": {
                name: {str(dscp): str(remapped.get(dscp, dscp // 8)) for dscp in range(64)}
                for name, remapped in {_map_name(port): port.qos.remapped for _, port in ports}.items()
            },
            "TC_TO_QUEUE_MAP": {},
            "QUEUE": {
                f"{name}|3": {"wred_profile": profiles[port.qos.ecn_bytes]}
                for name, port in ports
                if 3 in port.qos.ecn["marks"]
            },
            "WRED_PROFILE": {
                name: {"ecn": "ecn_all", "green_min_threshold": str(least), "green_max_threshold": str(most)}
                for (least, most), name in profiles.items()
            },
            "PFC_WD": {name: {"action": "drop"} for name, port in ports if port.qos.watchdog},
        }


def _damaged(text: str, how: str | None) -> str:
    return {"garbled": text[: len(text) // 2], "unexpected": '{"api": 2}\n'}.get(how or "", text)


def _map_name(port: SwitchPort) -> str:
    return "_".join(["OTHER", *map(str, port.qos.remapped)]) if port.qos.remapped else "AZURE"


def _in_units(size: int) -> str:
    return f"{size / 2**20:.2f} MB" if size >= 2**20 else f"{size / 2**10:.2f} KB"


def _mbps(port: SwitchPort) -> int:
    return 1000 * port.link.lanes * port.link.lane_gbps
