"""The generator, which draws errands from a seed. It starts in `twins.py`.

The order of its random draws decides every task, so it changes only with the suite's behaviour version.
"""
