"""Laying a circuit out on a device, and compiling it to that device's gates."""
