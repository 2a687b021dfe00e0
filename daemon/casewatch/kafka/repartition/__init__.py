"""NAME.repartition: getting each event to the owner of its case."""
