"""The parts of `casewatch check`."""
