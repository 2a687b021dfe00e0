"""`casewatch replay`: a log through the engine in event time, from a cold start."""
