"""Where and how a batch runs. None of this changes a result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ovgpu.errors import OvgpuError


@dataclass(frozen=True)
class BatchOptions:
    """The options that every batch command shares."""

    device: Literal["auto", "cpu", "gpu"] = "auto"
    workers: int | None = None
    """Worker processes; None for one an allotted core, or as many on each GPU as keep it fed.
    0 computes in the calling process, for a debugger or a profiler, and so survives no crash."""
    scheduler: str | None = None
    """Address of a running Dask scheduler whose workers do the work."""
    shard: tuple[int, int] | None = None
    """(index, count): only put this share of the cases into the store. Counts from 0."""
    progress: bool = True
    """Report to standard error."""
    case_timeout_s: float = 1800.0
    """A case that takes longer is taken to hang, and fails."""
    tls_ca_file: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None

    def __post_init__(self) -> None:
        if self.device not in ("auto", "cpu", "gpu"):
            raise OvgpuError(f"the device is auto, cpu or gpu, not {self.device!r}")
        if self.workers is not None and self.workers < 0:
            raise OvgpuError(f"--workers {self.workers}: the number cannot be negative")
        if self.workers is not None and self.scheduler:
            raise OvgpuError("--scheduler uses that cluster's workers: leave out --workers")
        if self.shard and not 0 <= self.shard[0] < self.shard[1]:
            index, count = self.shard
            raise OvgpuError(f"--shard {index}/{count}: shards count from 0, so I/N needs I < N")
        if not self.case_timeout_s > 0:
            raise OvgpuError("--case-timeout must be a positive number of seconds")
        files = [path for path in (self.tls_ca_file, self.tls_cert, self.tls_key) if path]
        if files and not (self.scheduler and self.tls_ca_file and self.tls_cert):
            raise OvgpuError("TLS needs --scheduler, --tls-ca-file and --tls-cert together")
        for path in files:
            if not Path(path).is_file():
                raise OvgpuError(f"{path}: no such TLS file; check the path")
