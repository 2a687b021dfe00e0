"""What the data of nearly every case keeps to.

It finds numbers far outside all others, values that change or repeat where they never do, a value that goes against
another field, a branch that goes against a value, and a missed deadline. It misses whatever 2% of cases do,
conditions on two fields at once, sums, and anything that takes two cases to see.
"""
