"""What a run is to do. The seed fixes each client's scenarios and the faults, but not how they interleave."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    seed: int
    # The run goes on until it has had both. The faults are spread over the instances.
    instances: int
    faults: int
    # Instances a second, at most.
    rate: int = 500
    clients: int = 64
    # Seconds for load and faults. A run that needs more fails.
    time_limit: int = 900
    # Seconds without progress after which the work that is left at the end counts as stuck.
    patience: int = 60
