"""The Python benchmark. From the repository root: python3 -m tools.python.benchmark"""
