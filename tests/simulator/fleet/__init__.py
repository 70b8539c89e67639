"""Stories on the real Runtime: two workers and a person's commands, as simulated processes on one journal.

cluster.py runs the processes in virtual time and injures them, disk.py and store.py are their journal,
flows.py adds the calls that need a runtime, operator.py is the person, auditor.py watches the disk and the
bodies, and story.py puts one seed together.
"""
