"""What the user declared: rules, Declare constraints and drawn models. It finds all that they say, and nothing else.

Rules become clauses (`clauses`), then tables (`program`), which one kernel follows an event at a time (`stepping`).
The templates and their conditions are those of multi-perspective Declare (A. Burattin, F. M. Maggi and A. Sperduti).
"""
