"""Faults of one node, each with the status, cause and device of its diagnosis."""

from support.simulation import fault

ONE_FAULT = [
    (fault("degraded_optic", rail=5), "fail", "degraded_optical_path", "mlx5_5"),
    (fault("weak_lane", rail=1), "warn", "degraded_optical_path", "mlx5_1"),
    (fault("weak_lane", rail=1, dbm=-15), "fail", "degraded_optical_path", "mlx5_1"),
    (fault("hot_optic", rail=2), "fail", "module_environment", "mlx5_2"),
    (fault("hot_optic", rail=2, celsius=77), "warn", "module_environment", "mlx5_2"),
    (fault("slow_link", rail=0), "fail", "degraded_link", "mlx5_0"),
    (fault("narrow_link", rail=7), "fail", "degraded_link", "mlx5_7"),
    (fault("link_down", rail=3), "fail", "link_down", "mlx5_3"),
    (fault("port_in_init", rail=3), "fail", "port_not_configured", "mlx5_3"),
    (fault("flapping_link", rail=4), "fail", "flapping_link", "mlx5_4"),
    (fault("counter", rail=4, name="symbol_error", per_second=20), "fail", "link_errors", "mlx5_4"),
    (fault("counter", rail=4, name="port_xmit_discards", total=65535), "warn", "saturated_counter", "mlx5_4"),
    (fault("counter", rail=4, name="packet_seq_err", per_second=900), "warn", "transport_retries", "mlx5_4"),
    (fault("missing_nic", rail=6), "fail", "rail_missing", None),
    (fault("ethernet_mode", rail=6), "fail", "wrong_link_layer", "mlx5_6"),
    (fault("old_firmware", rail=6), "warn", "version_drift", "mlx5_6"),
    (fault("nic_pcie", rail=2, width=8), "fail", "pcie_link_degraded", "mlx5_2"),
    (fault("nic_pcie", rail=2, speed=16), "fail", "pcie_link_degraded", "mlx5_2"),
    (fault("nic_pcie", rail=2, width=4, uplink=True), "fail", "pcie_link_degraded", "mlx5_2"),
    (fault("gpu_pcie", gpu=2, width=8), "fail", "pcie_link_degraded", "GPU2"),
    (fault("gpu_pcie", gpu=2, speed=8), "fail", "pcie_link_degraded", "GPU2"),
    (fault("acs_on"), "fail", "acs_enabled", None),
    (fault("iommu_on"), "warn", "iommu_translating", None),
    (fault("low_memlock"), "warn", "memlock_limit", None),
    (fault("gpu_lost", gpu=3), "fail", "gpu_lost", "GPU3"),
    (fault("missing_gpu", gpu=3), "fail", "gpu_lost", None),
    (fault("gpu_memory_error", gpu=6), "fail", "gpu_memory_error", "GPU6"),
    (fault("gpu_slowdown", gpu=1), "fail", "gpu_overheating", "GPU1"),
    (fault("gpu_slowdown", gpu=1, reason="power_brake"), "fail", "gpu_power_brake", "GPU1"),
    (fault("nvlink_down", gpu=0), "fail", "nvlink_down", "GPU0"),
    (fault("nvlink_errors", gpu=0), "fail", "nvlink_errors", "GPU0"),
    (fault("fabric_manager_stopped"), "fail", "fabric_manager_stopped", None),
    (fault("xid", gpu=5, code=119), "fail", "gpu_needs_reset", "GPU5"),
    (fault("xid", gpu=5, code=119, minutes_ago=3000), "fail", "gpu_needs_reset", "GPU5"),
    (fault("xid", gpu=5, code=149, text="NETIR Fatal XC0"), "fail", "nvlink_errors", "GPU5"),
    (fault("xid", gpu=5, code=145, text="RLW Nonfatal XC0"), "warn", "nvlink_errors", "GPU5"),
    (fault("xid", gpu=5, code=31), "warn", "application_error", "GPU5"),
    (fault("xid", gpu=5, code=999), "warn", "gpu_unclassified_error", "GPU5"),
]
NEEDS_PEERS = [
    (fault("old_driver"), "warn", "version_drift", None),
    (fault("wrong_partition", rail=1), "warn", "partition_mismatch", "mlx5_1"),
    (fault("no_gpudirect"), "fail", "gpudirect_missing", None),
]


def name(value):
    return "-".join(map(str, value.values())) if isinstance(value, dict) else ""
