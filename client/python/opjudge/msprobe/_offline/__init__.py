"""Calls the APIs of a dump on the device. `opjudge run_ut` starts this, and reads the verdicts."""
