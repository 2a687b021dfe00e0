"""One module or package a miner. The only importer of pm4py."""
