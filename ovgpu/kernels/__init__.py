"""Hot loops, one pair each: NAME.cu, and NAME.py with its launcher and CPU body."""
