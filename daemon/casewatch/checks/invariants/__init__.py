"""What nearly every case keeps to, over any distance: order, presence, exclusion and counts.

The templates are a part of Declare (M. Pesic et al., EDOC 2007), close to the log skeletons of H. Verbeek. They find
faults among parallel branches, and failures that recur. They miss whatever 2% of cases do, and say little about a
process whose normal cases are themselves full of rare exceptions.
"""
