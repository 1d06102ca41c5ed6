"""Benchmarks. Each bench_NAME.py has a function `rows`; scripts/bench finds and runs them."""
