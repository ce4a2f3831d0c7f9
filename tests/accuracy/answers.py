"""The cause that each kind of fault must be given, and whether it must fail the run."""

_KINDS_BY_CAUSE = {
    "degraded_optical_path": "weak_lane degraded_optic weak_host_optic",
    "weak_switch_optic": "weak_switch_optic weak_ethernet_optic weak_uplink_optic",
    "switch_optic_range": "hot_switch_optic",
    "port_disabled": "port_disabled uplink_disabled",
    "module_environment": "hot_optic",
    "degraded_link": "slow_link narrow_link narrow_uplink",
    "link_down": "link_down",
    "flapping_link": "flapping_link logged_flaps uplink_flaps",
    "link_errors": "symbol_errors crc_errors errors_at_the_switch uplink_errors plane_errors",
    "port_not_configured": "port_in_init",
    "port_configured_slow": "port_configured_slow",
    "fec_setting": "fec_mismatch",
    "wrong_link_layer": "ethernet_mode",
    "partition_mismatch": "wrong_partition",
    "swapped_cables": "swapped_cables",
    "moved_cable": "moved_cable",
    "rail_missing": "efa_device_missing missing_nic half_the_nics",
    "node_wide_links": "every_link_slow",
    "silent_adapter": "silent_adapter",
    "pcie_link_degraded": "nic_pcie_narrow nic_pcie_slow pcie_switch_uplink gpu_pcie_narrow gpu_pcie_slow",
    "fabric_manager_stopped": "fabric_manager_stopped",
    "node_down": "powered_off unit_powered_off",
    "management_path": "management_path",
    "acs_enabled": "acs_on acs_on_several",
    "iommu_translating": "iommu_on",
    "gpudirect_missing": "no_gpudirect no_peer_memory",
    "memlock_limit": "low_memlock",
    "version_drift": "old_driver old_firmware",
    "hca_selection": "nccl_leaves_out_a_rail",
    "nccl_debugging": "nccl_debugging",
    "gpu_lost": "gpu_lost missing_gpu half_the_gpus",
    "gpu_memory_error": "gpu_memory_error",
    "gpu_overheating": "gpu_overheating",
    "gpu_power_brake": "gpu_power_brake",
    "gpu_needs_reset": "gpu_firmware_hang amdgpu_reset_failed",
    "application_error": "application_xid application_page_fault",
    **{name: name for name in ("xgmi_down", "xgmi_errors", "slow_xgmi", "numa_balancing")},
    "gpu_memory_worn": "too_many_bad_pages",
    "gpu_memory_wearing": "deferred_errors",
    "nvlink_down": "nvlink_down",
    "nvswitch_error": "nvswitch_error",
    "imex_not_ready": "imex_stopped imex_outdated no_imex_channel",
    "outside_nvlink_domain": "other_clique",
    "data_direct_acs": "data_direct_acs",
    "nvlink_errors": "nvlink_errors",
    **{f"nic_{what}": f"nic_{what}" for what in ("trust", "dscp_map", "pfc", "ecn", "mtu")},
    **{f"switch_{what}": f"switch_{what}" for what in ("trust", "dscp_map", "ecn", "mtu")},
    "switch_pfc": "switch_pfc uplink_pfc",
    "nic_dcqcn": "nic_dcqcn pensando_dcqcn broadcom_dcqcn",
    "cnp_priority": "cnp_priority pensando_cnp_priority",
    **{name: name for name in ("nic_buffer", "nic_extra_pfc")},
    **{name: name for name in ("switch_cnp_priority", "switch_ecn_thresholds")},
    "pfc_watchdog": "pfc_watchdog_off",
    "bond_degraded": "bond_member",
    "roce_gid": "no_address",
    "traffic_class": "no_traffic_class",
    "gid_index": "wrong_gid_index",
    "pause_storm": "pause_storm",
    "slow_rail": "slow_rail slow_one_way slow_now_and_then",
    "slow_gpu_path": "slow_gpu_path",
    "slow_host_memory": "slow_host_memory",
    "slow_nvlink": "slow_nvlink",
    "slow_gpu": "slow_gpu",
    "gpu_diagnostic_failed": "failing_gpu",
    "slow_collective": "efa_device_slow slow_collectives",
    "data_corruption": "wrong_values",
    "socket_transport": "efa_plugin_off no_verbs_library",
    "uplink_missing": "uplink_down",
    "adapter_errors": "adapter_errors",
    "transport_retries": "efa_unresponsive",
    "uneven_load": "uneven_uplinks uneven_spines",
    "slow_route": "one_slow_uplink slow_uplinks",
    "rack_nvlink_fault": "slow_nvlink_rack",
    "bandwidth_limit": "congestion",
    "switch_lost": "leaf_off",
    "switch_fault": "leaf_restarted leaf_errors",
    "no_subnet_manager": "no_subnet_manager",
    "subnet_managers_disagree": "second_master",
}
CAUSE = {kind: cause for cause, kinds in _KINDS_BY_CAUSE.items() for kind in kinds.split()}

# Without this trait nothing shows the cause itself, and the right answer is what the rest shows.
_WITHOUT = {
    "degraded_optic": ("mlxlink", {"degraded_link"}),
    "port_configured_slow": ("sweep", {"degraded_link"}),
    "leaf_off": ("cabling", {"switch_fault"}),
    "leaf_restarted": ("cabling", {"simultaneous_drops"}),
}
# The cause for many nodes of one rack is as right as that for each.
_IN_ONE_RACK = {"unit_powered_off": {"rack_fault"}}

# docs/reference/checks.md has these warn. Every other kind must fail.
_ONLY_WARN = (
    *("iommu_on", "low_memlock", "old_driver", "old_firmware", "nccl_debugging", "application_xid"),
    *("pfc_watchdog_off", "uneven_uplinks", "uneven_spines", "leaf_restarted", "other_clique"),
    *("application_page_fault", "deferred_errors", "numa_balancing"),
    *("nic_extra_pfc", "switch_cnp_priority", "pensando_dcqcn", "broadcom_dcqcn", "adapter_errors"),
    "efa_unresponsive",
)
_SAMPLE_SECONDS = 5
_LEAST_DBM, _MOST_CELSIUS = -10.41, 80  # The simulated module's alarm limits.


def right_causes(kind, traits):
    trait, coarser = _WITHOUT.get(kind, (None, set()))
    return {CAUSE[kind]} | _IN_ONE_RACK.get(kind, set()) | (set() if trait in traits else coarser)


def must_fail(kind, faults, traits):
    """By the limits in docs/reference/checks.md."""
    fault = faults[-1]
    if "per_second" in fault and kind not in _ONLY_WARN:
        least = 1000 if kind == "nvlink_errors" else 50 if "roce" in traits else 10
        return max(each["per_second"] for each in faults) * _SAMPLE_SECONDS >= least
    by_its_keys = {
        "weak_lane": fault.get("dbm", 0) < _LEAST_DBM,
        "hot_optic": round(fault.get("celsius", 0)) > _MOST_CELSIUS,
        "hot_switch_optic": fault.get("celsius", 0) > _MOST_CELSIUS,
        **dict.fromkeys(("logged_flaps", "uplink_flaps"), fault.get("drops", 0) >= 5),
        "nic_mtu": fault.get("mtu") == 1500,
        "switch_mtu": fault.get("mtu") == 1500,
        "wrong_partition": "idle" in traits,
        "gpu_overheating": "amd" not in traits,
        "acs_on": "board" in traits or {"idle", "perftest_cuda"} <= traits,
    }
    return by_its_keys.get(kind.replace("_several", ""), kind not in _ONLY_WARN)
