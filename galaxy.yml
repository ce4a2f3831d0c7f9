---
namespace: railcheck
name: fabric
version: 0.1.0
readme: README.md
authors:
  - The railcheck maintainers
description: Find what slows a GPU training fabric, and name the faulty part.
license:
  - GPL-3.0-or-later
tags: [infrastructure, networking, monitoring, linux, infiniband, gpu]
build_ignore:
  - .*
  - "*.tar.gz"
  - "*/__pycache__"
  - bin
  - collections
  - context
  - dist
  - examples
  - extensions
  - fabric-repairs
  - fabric-runs
  - railcheck
  - rehearsal
  - roce-demo
  - tests
  - Makefile
  - hatch_build.py
  - collect_evidence.yml
  - configure_fabric.yml
  - discover_fabric.yml
  - drill_step.yml
  - execution-environment.yml
  - install_gate.yml
  - accept_fabric.yml
  - isolate_fault.yml
  - judge_evidence.yml
  - repair_node.yml
  - triage_job.yml
  - validate_fabric.yml
