"""What a job's logs and metrics show."""

from __future__ import annotations

from ..cause import FleetCause

CAUSES = [
    FleetCause(
        "out_of_memory", "Out of GPU memory", "application",
        "Lower the batch size or shard more, on the rank that is named. If nvidia-smi shows another process "
        "on its GPU, end or move that first. The ranks that timed out only waited for it.",
    ),
    FleetCause(
        "host_out_of_memory", "Out of host memory", "application",
        "Ask for more memory, or use fewer data-loader workers. The other ranks only waited.",
    ),
    FleetCause(
        "collective_mismatch", "Ranks disagree on a collective", "application",
        "Look for a branch that only some ranks take: TORCH_DISTRIBUTED_DEBUG=DETAIL names the first call "
        "that differs. If none does, the nodes' environments may differ: compare env | grep NCCL, "
        "/etc/nccl.conf, pip freeze and the job's code and arguments on each.",
    ),
    FleetCause(
        "process_exit", "A rank ended first", "application",
        "Read that rank's own output from before the error. The other ranks only waited for it.",
        confidence="medium",
    ),
    FleetCause(
        "ended_by_scheduler", "Ended by the scheduler", "application",
        "Submit the job again, with a longer time limit if that was the reason.",
    ),
    FleetCause(
        "periodic_dips", "Regular dips", "application",
        "This pattern comes from checkpoints or waits for input, not from the fabric. Write checkpoints in "
        "the background, or read further ahead.",
        confidence="medium",
    ),
    FleetCause(
        "slow_outside_collectives", "Steps are slower while collectives are not", "application",
        "Profile the input pipeline, the storage and the kernels.",
        confidence="medium", of_fabric=False,
    ),
    FleetCause(
        "cuda_error", "CUDA error", "gpu",
        "It could be the GPU, its driver or the job's own kernels. An Xid in the node's kernel log, or dcgmi "
        "diag -r 3 once it is idle, tells them apart.",
        confidence="medium",
    ),
    FleetCause(
        "hip_error", "HIP error", "gpu",
        "It could be the GPU, a ROCm that does not fit it, or the job's own kernels. Read amdgpu's lines in "
        "the node's kernel log. If there are none, AMD_SERIALIZE_KERNEL=3 shows which call fails.",
        confidence="low", shared=True,
    ),
    FleetCause(
        "slow_inside_nodes", "Collectives inside nodes slowed too", "gpu",
        "These collectives do not use the network. Look at the GPUs' clocks, power and heat, and at what "
        "else runs on the nodes.",
        confidence="low", shared=True,
    ),
    FleetCause(
        "hardware_event", "The BMC logged a fault", "host",
        "Keep jobs off the node, and have the part that the BMC names checked.",
        confidence="medium",
    ),
    FleetCause(
        "node_restarted", "A node restarted or was lost", "host",
        "Its links dropped because of that, and are not at fault. Read its BMC's log and the end of its "
        "previous boot.",
        confidence="medium",
    ),
    FleetCause(
        "gpudirect_blocked", "The NIC cannot reach GPU memory", "config",
        "On bare metal, turn ACS off on the node's PCIe bridges. If the job runs with "
        "NCCL_NET_GDR_LEVEL=0, that confirms it.",
        confidence="medium",
    ),
    FleetCause(
        "unroutable_gid", "The RoCE GID does not reach the peer", "config",
        "Select the RoCE v2 GID that carries the routed address. show_gids lists them, and it is not "
        "always 3. From NCCL 2.21, unset NCCL_IB_GID_INDEX. If the GID is right, check the routes and "
        "partition keys.",
        confidence="medium",
    ),
    FleetCause(
        "nccl_setup_failed", "NCCL could not start", "config",
        "Fix what the message names.",
        of_fabric=False,
    ),
    FleetCause(
        "job_environment", "The job's environment does not fit", "config",
        "Fix what the message names.",
        confidence="medium", of_fabric=False,
    ),
    FleetCause(
        "shared_memory_full", "Too little shared memory", "config",
        "Give the job's container a larger /dev/shm, with --shm-size, --ipc=host or an emptyDir in memory, "
        "or use fewer data-loader workers. df /dev/shm inside it shows the size.",
        of_fabric=False,
    ),
    FleetCause(
        "bus_error", "Shared or mapped memory failed a rank", "config",
        "SIGBUS usually means that /dev/shm is full, or that a mapped file went away. Check df /dev/shm "
        "inside the job. If it has room, look for a memory error in that node's dmesg.",
        confidence="medium", of_fabric=False,
    ),
    FleetCause(
        "ranks_cannot_connect", "Ranks cannot connect over TCP", "config",
        "Check the interface that the job uses between nodes, and the firewall on it.",
        confidence="low", shared=True,
    ),
    FleetCause(
        "connection_failed", "A connection to another process failed", "unknown",
        "The other process ended first or never started, or the network between them failed. Read its log.",
        confidence="low", shared=True,
    ),
    FleetCause(
        "ranks_differ", "Ranks disagree on a message's size", "application",
        "They pass tensors of different sizes, or have different NCCL versions or variables. "
        "TORCH_DISTRIBUTED_DEBUG=DETAIL names the first call that differs. If it finds none, compare the "
        "nodes' NCCL settings.",
        confidence="medium",
    ),
    FleetCause(
        "rank_absent", "A rank did not take part", "application",
        "Look at that rank and not at those that waited: its stack (py-spy dump), its input, and its "
        "node's kernel log.",
        confidence="medium",
    ),
    FleetCause(
        "rank_not_in_logs", "The ranks in the logs only waited", "application",
        "Compare them with the job's size. Another rank that is silent has hung or was stopped. If there is "
        "none, the ranks called different collectives, or lost the TCP network between them.",
        confidence="low",
    ),
    FleetCause(
        "storage_error", "A file system failed the job", "host",
        "Check the free space, the quota and the mount of the path that the job used, on that node.",
        confidence="medium", shared=True, of_fabric=False,
    ),
    FleetCause(
        "gpu_unavailable", "A GPU cannot be used", "host",
        "Run nvidia-smi on the node. If it fails there too, look for an Xid in dmesg and check the driver. "
        "If it works, check the job's request, its container and CUDA_VISIBLE_DEVICES, that nvidia_uvm is "
        "loaded, and that the job does not fork after it has used the GPU.",
        confidence="medium", shared=True,
    ),
    FleetCause(
        "memory_not_locked", "Memory could not be locked for RDMA", "config",
        "Run ulimit -l inside the job. If it is limited, set LimitMEMLOCK=infinity for the service that "
        "starts jobs, or --ulimit memlock=-1 for the container. If it is not, the node has run out of free "
        "memory, the adapter of resources or the GPU of BAR1 memory.",
        confidence="low", of_fabric=False,
    ),
    FleetCause(
        "rdma_unusable", "The RDMA software does not work", "config",
        "Install and load the adapter's driver and its libraries.",
        confidence="medium", of_fabric=False,
    ),
    FleetCause(
        "cuda_call_refused", "The GPU's driver refused a call", "unknown",
        "The job's libraries do not fit the driver, the container forbids the call, the GPU's memory is "
        "full, or the arguments are wrong. Run nccl-tests in the same image on that node: if it passes, look "
        "at the job.",
        confidence="low", shared=True,
    ),
    FleetCause(
        "result_not_reproduced", "A step gave another result when it was repeated", "unknown",
        "Either that rank's GPU computes wrongly, or the job's kernels are not deterministic. If it is "
        "always the same GPU, run its vendor's longest diagnostic. If it moves, look at the job.",
        confidence="low", shared=True,
    ),
    FleetCause(
        "nccl_kernel_faulted", "One of NCCL's own kernels faulted", "unknown",
        "Try a newer NCCL. If it is always the same GPU, look for an Xid in dmesg.",
        confidence="low", shared=True,
    ),
    FleetCause(
        "nvlink_access_failed", "An access over NVLink failed", "gpu",
        "It could be an NVLink fault, a peer that died first, or a bad address in the job. Look for NVLink "
        "errors: Xids in dmesg on every node, nvidia-smi nvlink -e, and the NVSwitch logs. If there are "
        "none, look at the job.",
        confidence="low", shared=True,
    ),
    FleetCause(
        "nvls_unavailable", "NCCL cannot use NVLink SHARP", "host",
        "If the job runs with NCCL_NVLS_ENABLE=0, read Fabric Manager's log. After Fabric Manager has "
        "restarted, the GPUs need a reset. A virtual machine may not offer multicast at all. "
        "If it says 'out of memory', too many communicators have used up the switches' multicast slots.",
        confidence="medium", shared=True,
    ),
    FleetCause(
        "rails_not_routed", "One rail's address does not answer another's", "network",
        "Ping the remote address from the local adapter's interface. If only the same rail answers, add "
        "routes between the rails or set NCCL_CROSS_NIC=0. If none does, check that port's link, VLAN and "
        "gateway. Without a switch, NCCL pairs the ports of the same number, so those must share a cable.",
        confidence="medium", shared=True,
    ),
    FleetCause(
        "queue_pair_failed", "A queue pair could not be connected", "config",
        "The GID index is wrong, there is no route between the two ports, or NCCL chose a port that is not a "
        "rail. Run ib_write_bw between the two ports with the job's GID index: if it works, set NCCL_IB_HCA "
        "to the rails, and otherwise compare show_gids and the routes.",
        confidence="low", shared=True,
    ),
    FleetCause(
        "sharp_unavailable", "SHARP is not available", "config",
        "The fabric does not offer SHARP, sharp_am is not running or has no resources left, or SHARP refuses "
        "the port, as it may where the subnet manager runs. Test each port with sharp_hello -d DEVICE:1, or "
        "unset NCCL_COLLNET_ENABLE: jobs run without it.",
    ),
    FleetCause(
        "node_differs", "A node differs from the job's others", "unknown",
        "Compare its ports, its NCCL settings and the devices that its container gets with a neighbour's.",
        confidence="medium",
    ),
    FleetCause(
        "path_failure", "Two adapters cannot reach each other", "network",
        "It could be a link on the path, ports that are not connected to each other, an MTU that differs "
        "between hosts and switches, a wrong GID or partition key, or a peer that died first. Run "
        "ib_write_bw with large messages between the two. If it fails, the path is at fault, or NCCL_IB_HCA "
        "and NCCL_IB_GID_INDEX chose the wrong one. If only a loaded fabric fails, packets are dropped: "
        "check PFC and ECN, and raise NCCL_IB_TIMEOUT.",
        confidence="low", shared=True,
    ),
    FleetCause(
        "rdma_error", "RDMA error", "unknown",
        "Read the peer's log and both nodes' kernel logs from that time.",
        confidence="low", shared=True,
    ),
    FleetCause(
        "rank_stalled", "A rank keeps the others waiting", "unknown",
        "Look at that rank and not at those that time out: its stack (py-spy dump), its input, and its "
        "node's kernel log.",
        confidence="medium",
    ),
    FleetCause(
        "lagging_rank", "One node's ranks lag", "unknown",
        "Compare the node's GPU clocks, CPU load and input with a neighbour's.",
        confidence="medium",
    ),
    FleetCause(
        "job_slowed", "The job became slower", "unknown",
        "None of the findings explains it. Run isolate_fault on its nodes, at the job's own message sizes.",
        confidence="low", shared=True,
    ),
    FleetCause(
        "no_known_cause", "No known cause", "unknown",
        "Start from the earliest errors. If every rank timed out together, run isolate_fault on the job's "
        "nodes, and run the job again with NCCL_DEBUG=INFO.",
        confidence="low", shared=True,
    ),
]  # fmt: skip
