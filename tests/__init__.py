"""This file keeps a stray package called `tests`, such as the one that sleap-io installs, from hiding ours."""
