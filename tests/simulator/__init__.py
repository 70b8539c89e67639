"""Random programs, run on the real code through crashes and edits, and judged by an oracle.

    python -m tests.simulator --seeds 10000 --jobs 2    # many seeds
    python -m tests.simulator --seed 17                 # one seed, with its programs and all that happened

programs.py grows and edits them, interpreter.py runs one as a workflow, person.py answers pauses, and oracle.py
judges. story.py puts a seed together on the replay layer alone, with machine.py as its clock, disk and executor.
fleet/ does so on the whole runtime. kinds.py says which seed gets which.
"""
