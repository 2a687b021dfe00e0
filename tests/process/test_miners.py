"""What every miner must do."""

import math

import pytest

from casewatch.errors import CasewatchError
from casewatch.process.miners.contract import Job
from casewatch.process.mining import MINERS
from casewatch.process.quality import measured
from casewatch.process.soundness import flaw_of
from casewatch.process.variants import variants_of
from casewatch.settings.discovery import DiscoverySettings
from tests.support.cases import traces_from

CASES = traces_from(["abcd", "acbd", "aeed", "aed"] * 10)


@pytest.mark.parametrize("miner", MINERS.values(), ids=MINERS)
def test_a_miner_gives_a_sound_net_that_a_clean_log_fits_and_the_same_one_again(miner):
    job = Job(*variants_of(CASES), DiscoverySettings(effort=0.05, time_limit=200), math.inf)
    net = miner(job).net
    assert flaw_of(net) is None
    assert measured(net, "", CASES).fitting == 1
    assert miner(job).net == net


@pytest.mark.parametrize("miner", MINERS.values(), ids=MINERS)
def test_a_miner_that_has_no_time_says_so(miner):
    try:
        said = miner(Job(*variants_of(CASES), DiscoverySettings(time_limit=0.001), 0)).notes[0]
    except CasewatchError as error:
        said = str(error)
    assert "time" in said
