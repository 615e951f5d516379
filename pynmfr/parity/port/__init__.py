"""Porting a whole R script to Python, and checking each statement against R.

R parses and runs the script, and records what each statement did (statements.R, syntax.py). Each
call is then looked up in a table of idioms (idioms.txt, idioms.py). The idiom depends on the kinds
of the operands, which are known from running the port alongside (terms.py), but never on R's
answer: that is only the judge (script.py, checking.py). So to teach the port a function, add a line
to idioms.txt.
"""
