# Accepted and pinned performance levels, written by `reprieve accept`. Later entries outrank earlier ones.
- test: tests/test_core.py::test_speed
  metric: throughput
  platform: H100
  value: 800.0
  since: '2025-01-01T12:00:00+00:00'
  reason: Bigger batches
- test: tests/test_core.py::test_speed
  metric: goodput
  platform: H100
  since: '2026-12-26T09:45:33+00:00'
  retired: true
  reason: Replaced by throughput
- test: tests/test_unsteady.py::test_slow
  metric: throughput
  platform: CPU
  value: 500.0
  since: '2026-12-26T09:45:33+00:00'
  unit: tok/s
  better: higher
  pinned: true
  reason: The SLA
