"""The catalogue's advice names NVIDIA's tools. A job on AMD's GPUs gets AMD's."""

from __future__ import annotations

import re

from .case import JobCase

_OF_AMD = re.compile(
    r"\bHIP\b|\bhip[A-Z]|HSA_|by GPU node|ROCm-capable|ROCR_VISIBLE|\bRCCL\b|/rccl/|amdgpu|rocBLAS|/dev/kfd"
)
# The longer phrase comes first.
_TERMS = {
    "nvidia-smi -L or amd-smi list": "amd-smi list",
    "nvidia-smi -L": "amd-smi list",
    "nvidia-smi topo -p2p r": "amd-smi topology",
    "CUDA version and GPU model in nvidia-smi": "ROCm version and the gfx target in rocminfo",
    "nvidia-smi shows the compute mode and the processes": "amd-smi process shows the processes",
    "nvidia-smi": "amd-smi",
    "an Xid other than 13, 31 and 43": "an error of amdgpu's other than a page fault",
    "an Xid": "amdgpu's errors",
    "Xids": "amdgpu's errors",
    "nvidia_uvm is loaded": "it may open /dev/kfd",
    "CUDA_LAUNCH_BLOCKING=1": "AMD_SERIALIZE_KERNEL=3",
    "CUDA_VISIBLE_DEVICES": "HIP_VISIBLE_DEVICES",
    "CUDA toolkit": "ROCm",
    "nvcc --version with torch.version.cuda": "hipcc --version with torch.version.hip",
    "nccl-tests": "rccl-tests",
    " and NCCL_CUMEM_ENABLE=0": "",
}


def on_amd(case: JobCase) -> bool:
    return any(_OF_AMD.search(each.event["text"]) for each in case.logged)


def in_amds_terms(advice: str) -> str:
    for nvidias, amds in _TERMS.items():
        advice = advice.replace(nvidias, amds)
    return advice
