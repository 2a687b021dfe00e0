"""How the process graph is mined."""

from typing import Annotated, Literal

from msgspec import Meta

from casewatch.settings.base import Seconds, Section, Share


class DiscoverySettings(Section):
    miner: Annotated[
        Literal["split", "sa", "csa"],
        Meta(description="Split Miner, simulated annealing, or annealing with temperatures drawn from a cloud."),
    ] = "csa"
    time_limit: Annotated[
        Seconds, Meta(description="After this long, annealing returns its best so far and Split Miner is replaced.")
    ] = Seconds(30)
    seed: Annotated[int, Meta(ge=0, le=2**62, description="Annealing's random seed.")] = 0
    effort: Annotated[
        Annotated[float, Meta(gt=0, le=1e6)] | None,
        Meta(description="Annealing's work, in about CPU-seconds at most. Unset: 0.5, or 14 for `discover`."),
    ] = None
    generations: Annotated[
        int, Meta(ge=1, le=100_000, description="The number of temperatures over which annealing spreads its work.")
    ] = 400
    start: Annotated[
        Literal["auto", "frequent", "random", "split"],
        Meta(description="Where annealing starts. `auto` is the model in use, or else the log's own blocks."),
    ] = "auto"
    objective: Annotated[
        Literal["balanced", "paper"],
        Meta(description="Allow the cases and refuse corrupted copies; or the annealing paper's own objective."),
    ] = "balanced"
    arc_cost: Annotated[
        Share, Meta(description="The share of cases that an arc must let in. Higher gives smaller models.")
    ] = 0.0002
    split_epsilon: Annotated[Share, Meta(description="Split Miner's concurrency threshold.")] = 0.1
    split_eta: Annotated[Share, Meta(description="Split Miner's filtering percentile.")] = 0.4

    def __post_init__(self) -> None:
        if self.time_limit <= 0:
            raise ValueError("time_limit must be above 0")
