"""What an operator is told to paste into a switch, and the switches that are read wrongly with ease."""

import pytest
from ansible_collections.railcheck.fabric.plugins.module_utils._switches import base, cumulus, facts, sonic

HSET = "sudo sonic-db-cli CONFIG_DB HSET"
OTHER_MAP = f"{HSET} 'PORT_QOS_MAP|Ethernet0' dscp_to_tc_map RIGHT"
RULE = "                operational     applied\n--------------  --------------  -------\n"
LOSSY, NO_PFC = "mode            lossy-multi-tc\n", "pfc\n  pfc-priority  -\n"


def port(number, dscp_map=None):
    priorities = dscp_map and [3 if dscp_map == "RIGHT" else 0] * 64
    blank = base.blank_port(f"Ethernet{number}", True, None, None)
    return blank | {"dscp_map": dscp_map, "dscp_priorities": priorities}


@pytest.mark.parametrize(
    ("setting", "maps", "widespread", "line"),
    [
        ("trust", [None, "WRONG", "RIGHT"], False, OTHER_MAP),
        ("trust", [None, "WRONG"], True, "# No port has a map that puts DSCP 26 on priority 3."),
        (
            "dscp_map",
            ["WRONG", "WRONG", "RIGHT"],
            False,
            OTHER_MAP,
        ),
        ("dscp_map", ["WRONG", "WRONG"], False, "# No port has a map that puts DSCP 26 on priority 3."),
        ("dscp_map", ["WRONG", "WRONG"], True, f"{HSET} 'DSCP_TO_TC_MAP|WRONG' 26 3"),
        ("dscp_map", ["WRONG", "RIGHT"], False, f"{HSET} 'DSCP_TO_TC_MAP|WRONG' 26 3"),
        ("ecn", ["RIGHT"], False, "# No WRED_PROFILE has ecn_all."),
    ],
)
def test_sonic_sets_only_the_field_at_fault(setting, maps, widespread, line):
    ports = [port(*each) for each in enumerate(maps)]
    [told] = sonic.Sonic().commands(ports[0], base.Need(setting, 26, 3, 0, widespread), ports)
    assert told.startswith(line)


@pytest.mark.parametrize(
    ("whole", "own", "expected"),
    [(NO_PFC, LOSSY + NO_PFC, []), (LOSSY, NO_PFC, []), ("mode            lossless\n", NO_PFC, None)],
)
def test_every_lossy_mode_of_cumulus_has_no_pfc(whole, own, expected):
    found = base.blank_port("swp1", True, None, None)
    cumulus._apply(found, cumulus.parse(RULE + whole), cumulus.parse(RULE + own))
    assert found["pfc_priorities"] == expected


def test_replacing_a_lossy_profile_comes_with_a_warning():
    lossy = base.blank_port("swp1", True, None, None) | {"pfc_priorities": []}
    lines = cumulus.Cumulus().commands(lossy, base.Need("pfc", 26, 3, 0, True), [lossy])
    assert lines[0].startswith("# The mode lossless replaces") and "nv set qos roce mode lossless" in lines


@pytest.mark.parametrize(
    ("said", "too_old"),
    [
        ("Ansible requires Python 3.8 or newer on the target. Current version: 3.7.3", True),
        ("SyntaxError: invalid syntax", True),
        ("Permission denied (publickey)", False),
    ],
)
def test_a_switch_with_an_old_python_is_told_which_release_it_needs(said, too_old):
    assert ("5.9 or newer" in facts.explained({"failed": True, "msg": said})["msg"]) == too_old
